"""Print each of the package's dependencies pinned to its lower bound, as pip constraints."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
for requirement in [*project["dependencies"], *extras["dask"], *extras["gym"]]:
    print(requirement.replace(">=", "==", 1))
