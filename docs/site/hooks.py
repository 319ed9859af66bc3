"""Make the site of `make docs` from the files that GitHub shows, so that there is one manual.

The site has the repository's layout, which keeps every relative link as it is. Source files and the
notebook become pages, and the equations become MathML, which needs no script in the browser.
"""

import html
import json
import logging
import posixpath
import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from latex2mathml.converter import convert
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

ROOT = Path(__file__).parents[2]
_LOG = logging.getLogger("mkdocs.hooks")  # its warnings fail the build
_PAGES = ("README.md", "CHANGELOG.md", "docs/*.md", "results/README.md")
_ASSETS = ("docs/images/*", "results/*.png", "results/*.pdf", "results/*.csv")
_TOUR = "examples/tour"
_LINK_TO_SOURCE = re.compile(r"(?<=\]\()[\w./-]*(?:\.py|\.toml|\.cff|LICENSE)(?=\))")
_REFERENCE = {
    "formulations": ("cases", "Cases and solvers"),
    "cran_opt": ("experiments", "Runs, sweeps and data"),
    "bandit": ("policies", "The policy interface"),
}
"""For each package: the file and the title of the page that has its public names."""
_PUBLIC_MEMBERS = {"Simulation": "setting, slot, done, due, commit, known, step, result"}
"""For a class that has further members, which only the package's own loops use."""


def on_files(files: Files, config: MkDocsConfig) -> Files:
    pages = {name: _read(name) for name in _matching(_PAGES)}
    pages[f"{_TOUR}.md"] = _notebook(f"{_TOUR}.ipynb")
    for name, text in (pages | dict(_reference_pages())).items():
        text = _LINK_TO_SOURCE.sub(r"\g<0>.html", text).replace(f"{_TOUR}.ipynb)", f"{_TOUR}.md)")
        files.append(File.generated(config, name, content=text))
    sources = {
        posixpath.normpath(posixpath.join(posixpath.dirname(name), link))
        for name, text in pages.items()
        for link in _LINK_TO_SOURCE.findall(text)
    }
    for name in sorted(sources):
        if (ROOT / name).is_file():  # otherwise MkDocs reports the link as broken
            files.append(File.generated(config, f"{name}.html", content=_listing(name)))
    for name in _matching(_ASSETS):
        files.append(File.generated(config, name, abs_src_path=str(ROOT / name)))
    return files


def on_page_content(content: str, **_: Any) -> str:
    """Typeset GitHub's two forms of mathematics: a block of `math`, and code between dollars."""
    block, inline = r'(?s)(?<=<div class="equation">).*?(?=</div>)', r"\$<code>(.*?)</code>\$"
    content = re.sub(block, lambda found: _mathml(found[0], "block"), content)
    return re.sub(inline, lambda found: _mathml(found[1], "inline"), content)


def _mathml(escaped: str, display: str) -> str:
    """The converter prints a command that it does not know, and can drop a row, with no error."""
    latex = html.unescape(escaped)
    mathml = convert(latex, display=display)
    rows = latex.count(r"\\") + latex.count(r"\begin")
    if "\\" in mathml or mathml.count("<mtr>") != rows:
        _LOG.warning("This equation is not typeset whole: %s", latex)
    return mathml


def _matching(patterns: tuple[str, ...]) -> list[str]:
    paths = [path for pattern in patterns for path in sorted(ROOT.glob(pattern))]
    return [path.relative_to(ROOT).as_posix() for path in paths]


def _read(name: str) -> str:
    return (ROOT / name).read_text(encoding="utf-8")


def _listing(name: str) -> str:
    """A source file as a page, since a browser would only offer to download it."""
    lexer = get_lexer_by_name("python" if name.endswith(".py") else "text")
    return highlight(
        _read(name), lexer, HtmlFormatter(full=True, title=name, encoding="utf-8")
    ).decode()


def _notebook(name: str) -> str:
    """Its cells, with the outputs that were stored."""
    parts = []
    for cell in json.loads(_read(name))["cells"]:
        source = "".join(cell["source"])
        parts.append(source if cell["cell_type"] == "markdown" else f"```python\n{source}\n```")
        parts += map(_output, cell.get("outputs", []))
    return "\n\n".join(parts)


def _output(output: dict[str, Any]) -> str:
    data = {kind: "".join(lines) for kind, lines in output.get("data", {}).items()}
    if "image/png" in data:
        image = f"data:image/png;base64,{data['image/png'].strip()}"
        return f'<div class="output"><img alt="The figure that this draws" src="{image}"></div>'
    if "text/html" in data:
        return f'<div class="output">{data["text/html"]}</div>'
    return f"```text\n{data.get('text/plain') or ''.join(output['text'])}\n```"


def _reference_pages() -> Iterator[tuple[str, str]]:
    """Every public name, for mkdocstrings to fill in from its docstring."""
    package = import_module("cran_opt")
    for home, (file, title) in _REFERENCE.items():
        parts = [f"# {title}", "After `import cran_opt as co`, each of these is `co.name`."]
        for name in sorted(package._HOMES, key=str.lower):
            if package._HOMES[name].startswith(home):
                parts.append(f"::: cran_opt.{name}")
                if name in _PUBLIC_MEMBERS:
                    parts[-1] += f"\n    options:\n      members: [{_PUBLIC_MEMBERS[name]}]"
        yield f"reference/{file}.md", "\n\n".join(parts)
    heading = "\n    options:\n      show_root_heading: false\n      show_root_toc_entry: false"
    yield "reference/figures.md", f"# The figures' functions\n\n::: cran_opt.figures{heading}"
