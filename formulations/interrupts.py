"""Let Ctrl-C reach searches in other threads. Python raises it only in the main one."""

import threading

_this_thread = threading.local()


def watch(stop: threading.Event) -> None:
    """Make this thread's solves end once `stop` is set."""
    _this_thread.stop = stop


def stop_if_asked() -> None:
    """Raise `KeyboardInterrupt` if this thread should stop. Long work calls it between steps."""
    stop = getattr(_this_thread, "stop", None)
    if stop is not None and stop.is_set():
        raise KeyboardInterrupt
