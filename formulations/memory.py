"""How much memory this process can still take, and the refusal of work that needs more."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from formulations.errors import InputError

_UNCHECKED_BYTES = 2**26  # asking the system would take longer than work as small as this


def require_memory(needed: float, what: str, remedy: str) -> None:
    """Refuse `what` before it starts, if its `needed` bytes are more than is free."""
    if needed <= _UNCHECKED_BYTES:
        return
    free = bytes_free()
    if needed > free:
        raise InputError(
            f"{what} would take {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is "
            f"free. {remedy}"
        )


def bytes_free() -> float:
    """Return the free memory, within the limits of this process, its container and batch job."""
    import psutil

    limits = [float(psutil.virtual_memory().available), *_cgroup_limits()]
    if hasattr(psutil, "RLIMIT_AS"):  # what `ulimit -v` sets
        process = psutil.Process()
        address_space, _ = process.rlimit(psutil.RLIMIT_AS)
        if address_space != psutil.RLIM_INFINITY:
            limits.append(max(address_space - process.memory_info().vms, 0))
    return min(limits)


def _cgroup_limits(root: Path = Path("/")) -> Iterator[float]:
    """Yield the memory limits of the process's Linux control groups, and of their parents."""
    membership = root / "proc/self/cgroup"
    if not membership.exists():
        return
    for line in membership.read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers == "":  # cgroup version 2
            file_name = "memory.max"
        elif controllers == "memory":  # cgroup version 1
            file_name = "memory.limit_in_bytes"
        else:
            continue
        own_group = Path(path.lstrip("/"))
        for group in (own_group, *own_group.parents):
            limit = root / "sys/fs/cgroup" / controllers / group / file_name
            with contextlib.suppress(OSError, ValueError):  # no such file, or it says "max"
                yield float(limit.read_text())
