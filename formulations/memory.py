"""How much memory this process can still take, and the refusal of work that needs more."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from formulations.errors import InputError

_SMALL = 2**26  # bytes; asking the system would take longer than such work


def require_memory(needed: float, what: str, remedy: str) -> None:
    """Refuse `what` before it starts, if its `needed` bytes are more than is free."""
    if needed > _SMALL and needed > (free := bytes_free()):
        raise InputError(
            f"{what} would take {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is "
            f"free. {remedy}"
        )


def bytes_free() -> float:
    """Free memory, within the limits of this process, its container and its batch job."""
    import psutil

    limits = [float(psutil.virtual_memory().available), *_cgroup_limits()]
    if hasattr(psutil, "RLIMIT_AS"):  # what `ulimit -v` sets
        process = psutil.Process()
        address_space, _ = process.rlimit(psutil.RLIMIT_AS)
        if address_space != psutil.RLIM_INFINITY:
            limits.append(max(address_space - process.memory_info().vms, 0))
    return min(limits)


def _cgroup_limits(root: Path = Path("/")) -> Iterator[float]:
    """Those of the process's control groups, of either version, and of the groups above them."""
    groups = root / "proc/self/cgroup"
    for line in groups.read_text().splitlines() if groups.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controllers in ("", "memory"):
            group, name = Path(path.lstrip("/")), "limit_in_bytes" if controllers else "max"
            for each in (group, *group.parents):
                limit = root / "sys/fs/cgroup" / controllers / each / f"memory.{name}"
                with contextlib.suppress(OSError, ValueError):  # no such file, or "max"
                    yield float(limit.read_text())
