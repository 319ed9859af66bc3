"""The lock with which a writer keeps other processes away from a file or a folder."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from filelock import BaseFileLock

# How a file system says that it has no locks. filelock gets round only the first by itself, and
# NFS without its lock service gives the second.
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP)


@contextmanager
def locked(path: Path, wait_s: float = 0) -> Iterator[None]:
    """Hold a lock on the file `path`, which is made for the purpose and removed afterwards.

    If another writer still holds it after `wait_s` seconds, this raises `TimeoutError`. The
    system releases the lock of a process that is killed. Where the file system has no locks, as
    on some clusters, the file's existence is the lock, and a killed process leaves it behind.
    """
    lock = _acquire(path, wait_s)
    try:
        yield
    finally:
        with suppress(OSError):  # Windows cannot remove an open file, and does so on release
            path.unlink()
        lock.release()


def _acquire(path: Path, wait_s: float) -> "BaseFileLock":
    from filelock import FileLock, SoftFileLock

    was_there = path.exists()
    try:
        return FileLock(path).acquire(timeout=wait_s).lock
    except NotImplementedError:  # older releases of filelock raise this for ENOSYS
        pass
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
    if not was_there:
        path.unlink(missing_ok=True)  # the failed attempt made it
    return SoftFileLock(path).acquire(timeout=wait_s).lock
