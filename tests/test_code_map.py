"""The contributors' page names only code and formats that exist."""

import re

from tests.helpers import ROOT

PAGE = (ROOT / "docs" / "contributing.md").read_text(encoding="utf-8")


def test_each_linked_name_is_defined_in_its_file():
    links = re.findall(r"\[`(\w+)`\]\(\.\./(\S+?\.py)\)", PAGE)
    assert links
    for name, file in links:
        definition = rf"^\s*(def|class) {name}\b|^{name}(:.*)? ="
        assert re.search(definition, (ROOT / file).read_text("utf-8"), re.MULTILINE), (name, file)


def test_every_stored_format_is_listed_with_its_version():
    sources = "".join(file.read_text("utf-8") for file in (ROOT / "cran_opt").rglob("*.py"))
    named = re.findall(r'^FORMAT = Format\("(\w+)"\)$', sources, re.MULTILINE)
    formats = [f"cran-opt-{name}/1" for name in named]
    assert sorted(formats) == sorted(re.findall(r"`(cran-opt-\w+/\d+)`", PAGE))
