"""A digest of cran-opt's own source files, since people edit them in their clones.

When it changes, stored runs are solved again before they are used. Every file counts unless it is
listed here. So a new or a moved file can cost a needless check, but can never hide a change.
"""

import hashlib
from functools import cache
from pathlib import Path

_ROOT = Path(__file__).parents[2]
_PATTERNS = (
    "formulations/**/*.py",
    "cran_opt/**/*.py",
    # The security linter of that name may share this folder. Its files are `__init__.py`,
    # `__main__.py` and subfolders.
    "bandit/[!_]*.py",
)
_NOT_PART_OF_A_RUN = (
    # These ask for runs or solves, or open stored ones.
    "cran_opt/cli/",
    "cran_opt/studies/",
    "cran_opt/comparisons/",
    "cran_opt/sweeps/",
    "cran_opt/datasets/",
    "cran_opt/many_cases.py",
    "cran_opt/gym.py",
    "cran_opt/saved.py",
    # These show tables that are finished.
    "cran_opt/figures.py",
    "cran_opt/plots/",
    "cran_opt/stats.py",
)


@cache
def source_digest() -> str:
    """The digest of the source files, as they were when this process first asked for it."""
    return digest_of_source(_ROOT)


def digest_of_source(root: Path) -> str:
    """The digest of the files that `files_behind_a_run` finds under `root`."""
    digest = hashlib.sha256()
    for name in files_behind_a_run(root):
        # Git may give a clone on Windows other line endings.
        digest.update((root / name).read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:16]


def files_behind_a_run(root: Path) -> list[str]:
    """The source files that could change a run's tables, as sorted paths from `root`."""
    names = []
    for pattern in _PATTERNS:
        for file in root.glob(pattern):
            name = file.relative_to(root).as_posix()
            is_hidden = "/." in name  # an editor's lock, or a copy in `.ipynb_checkpoints`
            if not is_hidden and not name.startswith(_NOT_PART_OF_A_RUN):
                names.append(name)
    return sorted(names)
