"""`os._exit` and `os.exec*`, which end a process past every exit handler.

Only Python can note them: a hook in the C library would also run in a vfork child, and mark its
living parent.
"""

import os
import sys
from functools import update_wrapper
from typing import Any

from cltrace.attach import patches

_UNKNOWN, _OS_EXIT, _EXEC = 0, 2, 3  # as in cltrace/native/file/format.h


class _Noted:
    """Like the built-in function, and unlike one in Python, it is no method when a class has it."""

    def __init__(self, native: Any, original: Any) -> None:
        self._native, self._original = native, original
        update_wrapper(self, original)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._original.__name__ == "_exit":
            status = args[0] if len(args) == 1 and not kwargs else None
            if isinstance(status, int) and abs(status) < 2**31:  # else it may raise
                self._native.ending(_OS_EXIT, status & 0xFF)
            return self._original(*args, **kwargs)
        try:
            self._native.ending(_EXEC, 0)
            return self._original(*args, **kwargs)
        finally:
            self._native.ending(_UNKNOWN, 0)

    def __reduce__(self) -> str:
        return str(self._original.__name__)


def patch(native: Any) -> None:
    posix = sys.modules["posix"]
    for name in ("_exit", "execv", "execve"):
        original = getattr(posix, name)
        noted = _Noted(native, original)
        if original in os.supports_fd:
            os.supports_fd.add(noted)
        for module in (os, posix):
            if getattr(module, name) is original:
                patches.put(module, name, noted)
