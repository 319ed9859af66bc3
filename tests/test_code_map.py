"""The contributors' page names only code and formats that exist."""

import re
from importlib import import_module

from tests.helpers import ROOT

PAGE = (ROOT / "docs" / "contributing.md").read_text(encoding="utf-8")


def test_each_linked_name_is_defined_in_its_file():
    links = re.findall(r"\[`(\w+)`\]\(\.\./(\S+?\.py)\)", PAGE)
    assert links
    for name, file in links:
        definition = rf"^\s*(def|class) {name}\b|^{name}(:.*)? ="
        assert re.search(definition, (ROOT / file).read_text("utf-8"), re.MULTILINE), (name, file)


def test_every_stored_format_is_listed_with_its_version():
    formats = [
        str(import_module(".".join(file.relative_to(ROOT).with_suffix("").parts)).FORMAT)
        for file in (ROOT / "cran_opt").rglob("*.py")
        if re.search("^FORMAT = ", file.read_text("utf-8"), re.MULTILINE)
    ]
    assert sorted(formats) == sorted(re.findall(r"`(cran-opt-\w+/\d+)`", PAGE))
