"""Print each of the package's dependencies pinned to its lower bound, as pip constraints."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
for requirement in [*project["dependencies"], *project["optional-dependencies"]["dask"]]:
    print(requirement.replace(">=", "==", 1))
