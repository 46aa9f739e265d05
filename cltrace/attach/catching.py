"""Tells the recorder of an error that an installed library caught, and that the user never saw.

Only the exception knows how far it got, so it is looked at as it is freed. Nothing is kept alive.
What a signal handler raises within a finalizer cannot reach the program, so pyopencl's errors have
one only while an error that was raised under an installed library lives.
"""

import opcode
import sys
from collections.abc import Callable, Iterator
from types import FrameType, TracebackType
from typing import Any

from cltrace.attach import patches, trouble

_MAX_WATCHED = 1024
_FOLDERS = ("/site-packages/", "/dist-packages/")


def watcher(native: Any, cl: Any) -> Callable[[BaseException, int, FrameType | None], None]:
    """Gives the function that takes a new error, the recorder's token, and the frame at fault."""
    if hasattr(cl.Error, "__del__"):  # the application's own
        return lambda *_: None
    tokens: dict[int, int] = {}  # by the id of a live exception
    is_finalizing = sys.is_finalizing

    def watch(error: BaseException, token: int, caller: FrameType | None) -> None:
        if token and len(tokens) < _MAX_WATCHED and _is_under_library(caller):
            tokens[id(error)] = token
            cl.Error.__del__ = __del__

    def __del__(error: BaseException) -> None:
        try:
            token = tokens.pop(id(error), 0)
            if not tokens:
                remove_finalizer()
            if token and _stayed_in_library(error.__traceback__, sys._getframe().f_back):
                native.error_caught(token)
        except Exception as raised:
            # Late in the exit, even the names that are used here are gone.
            if not is_finalizing() and trouble.is_applications(raised):
                raise

    def remove_finalizer() -> None:
        if vars(cl.Error).get("__del__") is __del__:
            del cl.Error.__del__
        if tokens:  # another thread has just raised one
            cl.Error.__del__ = __del__

    patches.on_undo(remove_finalizer)
    patches.on_undo(tokens.clear)
    return watch


def _is_under_library(caller: FrameType | None) -> bool:
    for frame in _outwards(caller):
        if _is_user_code(frame):
            break
        if _package_of(frame) not in (None, "pyopencl", "cltrace"):
            return True
    return False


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
