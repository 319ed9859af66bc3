"""Keep two threads from stepping one run at once."""

import threading
from typing import Any

from formulations.errors import InputError


class OneAtATime:
    """A context that refuses to be entered while another call is in it."""

    def __init__(self, class_name: str) -> None:
        self._class_name = class_name
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        """A lock cannot be copied, so a copy gets a new one."""
        return OneAtATime, (self._class_name,)

    def __enter__(self) -> None:
        if not self._lock.acquire(blocking=False):
            raise InputError(
                f"This {self._class_name} is still in another call, and its slots are played in "
                "order. Give each thread its own."
            )

    def __exit__(self, *error: object) -> None:
        self._lock.release()
