"""Prints the verdict after the traceback of an uncaught OpenCL error.

`sys.excepthook` is left alone: libraries replace it, and some behave differently once it is not
Python's own. The main thread's error is found in `sys.last_value` as the exit begins.
"""

import os
import sys
import time
from contextlib import suppress
from typing import Any

from cltrace.attach import failures, imports, patches, trouble
from cltrace.attach.environment import is_set

_PATIENCE_SECONDS = 5  # the thread is ending anyway

_has_explained_main_thread = False


def explain_main_thread() -> None:
    global _has_explained_main_thread
    traceback = getattr(sys, "last_traceback", None)
    if traceback is None or _has_explained_main_thread or hasattr(sys, "ps1"):
        return
    # Test runners and shells leave errors there too, which they have caught.
    outermost = traceback.tb_frame
    if outermost.f_back is None and outermost.f_globals.get("__name__") in ("__main__", "runpy"):
        _has_explained_main_thread = True
        _explain(sys.last_value)


def watch_threads_and_workers() -> None:
    imports.watch("threading", after=_watch_threads)
    imports.watch(
        "multiprocessing.process", after=lambda: imports.watch("traceback", after=_watch_workers)
    )
    imports.watch("multiprocessing.pool", after=_watch_pools)
    imports.watch("concurrent.futures.process", after=_watch_executors)


def _watch_threads() -> None:
    def hook(original: Any) -> Any:
        def excepthook(arguments: Any, /) -> None:
            original(arguments)
            _explain(arguments.exc_value)

        return excepthook

    threading = sys.modules["threading"]
    patches.wrap(threading, "excepthook", hook)
    # `atexit` waits for the other threads, which may never end.
    with suppress(AttributeError, RuntimeError):
        threading._register_atexit(explain_main_thread)


def _watch_workers() -> None:
    """multiprocessing has no hook: it catches what ends a worker, and prints the traceback."""

    def hook(original: Any) -> Any:
        def print_exc(*args: Any, **kwargs: Any) -> None:
            original(*args, **kwargs)
            if sys._getframe(1).f_globals.get("__name__") == "multiprocessing.process":
                _explain(sys.exc_info()[1])

        return print_exc

    patches.wrap(sys.modules["traceback"], "print_exc", hook)


def _watch_pools() -> None:
    """pyopencl's errors cannot be pickled, so the parent gets another in their place."""

    def hook(original: Any) -> Any:
        def __init__(error: Any, /, exc: object, value: object) -> None:
            original(error, exc, value)
            _pass_on(getattr(value, "exc", None), error)

        return __init__

    pool = sys.modules["multiprocessing.pool"]
    patches.wrap(getattr(pool, "MaybeEncodingError", None), "__init__", hook)
    patches.wrap(getattr(pool, "ExceptionWithTraceback", None), "__init__", _hook_sending)


def _watch_executors() -> None:
    executor = sys.modules["concurrent.futures.process"]
    patches.wrap(getattr(executor, "_ExceptionWithTraceback", None), "__init__", _hook_sending)


def _hook_sending(original: Any) -> Any:
    def __init__(sent: Any, /, exc: object, *args: Any, **kwargs: Any) -> None:
        original(sent, exc, *args, **kwargs)
        # There, `exc` says that the worker's own error could not be pickled.
        is_stand_in = sys._getframe(1).f_code.co_name == "_sendback_result"
        _pass_on(getattr(exc, "__context__", None) if is_stand_in else exc, exc)

    return __init__


def _pass_on(error: object, to: object) -> None:
    if isinstance(error, Exception) and isinstance(to, Exception):
        with trouble.contained("cannot note a worker's error"):
            failures.pass_on(error, to)


def _explain(error: BaseException | None) -> None:
    is_turned_off = os.environ.get("CLTRACE_EXPLAIN", "").strip() and not is_set("CLTRACE_EXPLAIN")
    is_told_by_debug = is_set("_CLTRACE_DEBUG_RUN") and is_set("CLTRACE_DEBUG")
    if is_turned_off or is_told_by_debug or not isinstance(error, Exception):
        return
    with trouble.contained("cannot explain an uncaught error", "there is no verdict"):
        from cltrace.attach import verdicts

        if (verdict := verdicts.why(error, time.monotonic(), _PATIENCE_SECONDS)) and sys.stderr:
            with suppress(OSError, ValueError):  # the traceback did not get there either
                sys.stderr.write(f"\ncltrace: {verdict}\n")
                sys.stderr.flush()
