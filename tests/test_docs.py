"""The examples in the README and the docs run, and their links lead somewhere.

A page's `python` and `sh` blocks run in order, in one empty folder, and the Python ones share
their names. A comment on the line above a block changes that:

    <!-- file: name.ext -->     the block is written to that file
    <!-- no test: reason -->    the block is left out
    <!-- output -->             the examples must print the block's text, but for its spacing
"""

import os
import re
import subprocess
import sys
import sysconfig
from urllib.parse import unquote

import pandas as pd
import pytest

from tests.helpers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(
    r"^(?:<!-- (?:file: (?P<file>\S+)|(?P<skipped>no test: [^\n]+)|(?P<output>output)) -->\n)?"
    r"```(?P<language>\w*)\n(?P<text>.*?)^```$",
    re.MULTILINE | re.DOTALL,
)


def statements(page):
    """A line of Python for each block that is to be run or written."""
    markdown = page.read_text(encoding="utf-8")
    for block in BLOCK.finditer(markdown):
        text = block["text"]
        if block["skipped"]:
            continue
        if block["file"]:
            yield f"__import__('pathlib').Path({block['file']!a}).write_text({text!a}, 'utf-8')"
        elif block["language"] == "python":
            # Blank lines in front make a traceback name the page's own line.
            source = "\n" * markdown.count("\n", 0, block.start("text")) + text
            yield f"exec(compile({source!a}, {str(page)!a}, 'exec'))"
        elif block["language"] == "sh":
            yield f"__import__('subprocess').run(['sh', '-ec', {text!a}], check=True)"


def run_examples(page, folder):
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    return subprocess.run(
        [sys.executable, "-c", "exec(open(0).read())"],
        input="\n".join(statements(page)),
        cwd=folder,
        env={**os.environ, "PATH": path, "PYTHONUTF8": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        timeout=600,
    )


def outputs_not_printed(page, printed):
    blocks = BLOCK.finditer(page.read_text(encoding="utf-8"))
    shown = [" ".join(block["text"].split()) for block in blocks if block["output"]]
    return [text for text in shown if text not in " ".join(printed.split())]


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    """The headings, formatted as GitHub formats them in links."""
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    for link in re.findall(r"\]\(([^)\s]+)[^)]*\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        if re.match(r"[a-z]+:", link):
            continue
        file, _, anchor = unquote(link).partition("#")
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield link


@pytest.mark.parametrize("page", [p for p in PAGES if any(statements(p))], ids=lambda p: p.name)
def test_the_examples_run(page, tmp_path):
    done = run_examples(page, tmp_path)
    assert done.returncode == 0, done.stdout[-4000:]
    assert outputs_not_printed(page, done.stdout) == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    assert list(broken_links(page)) == []


@pytest.mark.parametrize("block", ["```python\n1 / 0\n```", "```sh\nfalse\ntrue\n```"])
def test_a_broken_example_is_noticed_unless_it_is_left_out(block, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(block)
    assert run_examples(page, tmp_path).returncode != 0
    page.write_text(f"<!-- no test: it is broken -->\n{block}")
    assert run_examples(page, tmp_path).returncode == 0


def test_an_output_that_is_out_of_date_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("<!-- output -->\n```text\ncost  0.5\n```")
    assert outputs_not_printed(page, "before\ncost 0.5\n") == []
    assert outputs_not_printed(page, "cost 0.6\n") == ["cost 0.5"]


def test_the_readme_gives_the_savings_in_the_results():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `([\w-]+)` \|.+\| \**([\d.]+)%\** \| \**([\d.]+)%\** \|$", readme, re.M)
    table = pd.read_csv(ROOT / "results" / "savings.csv").query("reference == 'none'")
    saved = -table.set_index(["policy", "period"])["mean"]
    assert {"cmab", "ascending", "descending"} <= {policy for policy, _, _ in rows}
    for policy, *shown in rows:
        periods = ("whole run", "last quarter")
        assert shown == [f"{saved[policy, period]:.1f}" for period in periods]


def test_a_broken_link_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# The `cost` (2)\n[a](#the-cost-2) [b](page.md#cost) [`c`](gone.md)")
    assert list(broken_links(page)) == ["page.md#cost", "gone.md"]
