"""Tells the recorder of an error that an installed library caught, and that the user never saw.

Only the exception knows how far it got, so it is looked at as it is freed. Nothing is kept alive.
"""

import opcode
import sys
from collections.abc import Iterator
from types import FrameType, TracebackType
from typing import Any

from cltrace.attach import patches

_MAX_WATCHED = 1024
_FOLDERS = ("/site-packages/", "/dist-packages/")

_failures: dict[int, int] = {}  # the recorder's token, by the id of a live exception


def watch(error: BaseException, token: int) -> None:
    if token and len(_failures) < _MAX_WATCHED:
        _failures[id(error)] = token


def patch(native: Any, cl: Any) -> None:
    def __del__(error: BaseException) -> None:
        try:
            token = _failures.pop(id(error), 0)
            if token and _stayed_in_library(error.__traceback__, sys._getframe().f_back):
                native.error_caught(token)
        except Exception:
            pass  # late in the exit, even the names that could report it are gone

    _failures.clear()
    patches.put(cl.Error, "__del__", __del__)


def _stayed_in_library(traceback: TracebackType | None, current: FrameType | None) -> bool:
    if traceback is None:
        return False
    catcher = traceback.tb_frame
    callers = list(_outwards(catcher))
    application = _installed_application(callers)
    # pyopencl catches some errors only to raise them anew.
    if _package_of(catcher) in (None, application, "pyopencl") or _passed_user_code(traceback):
        return False
    # The library may have raised an exception of its own in turn, until one of its frames went on.
    running = set(_outwards(current))
    for frame in callers:
        if _package_of(frame) in (None, application):
            break
        if frame in running or _has_returned(frame):
            return True
    return False


def _outwards(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def _package_of(frame: FrameType) -> str | None:
    """None unless it is installed."""
    file = frame.f_code.co_filename
    inside = next((file.rpartition(folder)[2] for folder in _FOLDERS if folder in file), None)
    return inside and inside.partition("/")[0]


def _is_user_code(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    is_generated = file.startswith("<") and file not in ("<string>", "<stdin>")
    is_standard = frame.f_globals.get("__name__", "").partition(".")[0] in sys.stdlib_module_names
    return _package_of(frame) is None and not is_generated and not is_standard


def _passed_user_code(traceback: TracebackType | None) -> bool:
    """As a callback's error does, or a test's, before a framework catches it."""
    while traceback is not None:
        if _is_user_code(traceback.tb_frame):
            return True
        traceback = traceback.tb_next
    return False


def _installed_application(callers: list[FrameType]) -> str | None:
    """The package that a console script or `python -m` has started is the user's own code."""
    for frame in reversed(callers):
        if package := _package_of(frame):
            return package
        file = frame.f_code.co_filename
        if _is_user_code(frame) and (file.endswith(".py") or file.startswith("<")):
            break
    return None


def _has_returned(frame: FrameType) -> bool:
    return opcode.opname[frame.f_code.co_code[frame.f_lasti]] in ("RETURN_VALUE", "RETURN_CONST")
