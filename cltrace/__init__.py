"""Always-on tracing for OpenCL. The names in `__all__` are the whole public Python interface.

PYTEST_DONT_REWRITE: or pytest warns, under `cltrace run`, that its plugin was imported before it.
"""

# Every Python under `cltrace run` imports this file, so it imports nothing that takes time.
from __future__ import annotations

from cltrace._version import __version__
from cltrace.errors import CltraceError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from contextlib import AbstractContextManager
    from os import PathLike

    from cltrace._trace import (
        BufferUse,
        Call,
        DriverEvent,
        Hazard,
        Incident,
        JobItem,
        Owner,
        ProfileEntry,
        Readings,
        Source,
        Suspect,
        Trace,
    )
    from cltrace.attach.verdicts import Verdict

__all__ = [
    "BufferUse",
    "Call",
    "CltraceError",
    "DriverEvent",
    "Hazard",
    "Incident",
    "JobItem",
    "Owner",
    "ProfileEntry",
    "Readings",
    "Source",
    "Suspect",
    "Trace",
    "Verdict",
    "__version__",
    "expected_errors",
    "install",
    "job",
    "read",
    "uninstall",
    "why",
]

if not TYPE_CHECKING:  # to a type checker, it would make every misspelled name valid

    def __getattr__(name):
        """The types of `read` need NumPy, so they are imported when first asked for."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        if name == "Verdict":
            from cltrace.attach import verdicts

            return verdicts.Verdict
        from cltrace import _trace

        return getattr(_trace, name)

    def __dir__():
        return sorted({*globals(), *__all__})


def install() -> None:
    """Trace this process's OpenCL calls from now on."""
    from cltrace.attach import startup

    startup.install()


def uninstall() -> None:
    """Stop tracing, and undo every patch. `install()` carries on in the same recording."""
    from cltrace.attach import startup

    startup.uninstall()


def job(
    name: str,
    size: float | None = None,
    *,
    item: object = None,
    stall_seconds: float | None = None,
) -> AbstractContextManager[None]:
    """Name the work done in a `with` block, and give its size in the caller's own unit.

    `item` says which input it is, such as a path or an id; jobs within it have the same.
    `stall_seconds` is how long one of its commands may run before that is a stall.
    """
    from cltrace.attach import blocks

    return blocks.job(name, size, item, stall_seconds)


def expected_errors() -> AbstractContextManager[None]:
    """Mark refused calls and hazards in a `with` block as deliberate: recorded, but no incident or
    alert. A fault or a timeout on the device still is one."""
    from cltrace.attach import blocks

    return blocks.expected_errors()


def why(error: BaseException) -> Verdict | None:
    """The verdict on an OpenCL error of this process, with an `action` to branch on.

    None without tracing, and for any other error. It takes at most a second, and never raises.
    """
    import time

    from cltrace.attach import startup

    began = time.monotonic()  # the imports count too
    if not startup.attach_to_explain(error):
        return None
    from cltrace.attach import verdicts

    return verdicts.why(error, began)


def read(path: str | PathLike[str] | None = None) -> Trace:
    """The `calls`, `incidents`, `hazards` and `profile` of a recording, a folder of them, a state
    folder or a bundle. By default, of the folder that is recorded to.

    Raises CltraceError, which names the cause, if nothing there can be read.
    """
    from pathlib import Path

    try:
        from cltrace._trace import Trace
    except ModuleNotFoundError as error:
        raise CltraceError(f"cltrace.read needs {error.name} in this environment") from error
    from cltrace.recording.folder import default_folder

    return Trace(Path(default_folder() if path is None else path).expanduser())


def load_ipython_extension(shell: object) -> None:
    """What `%load_ext cltrace` calls."""
    from cltrace import _magic

    install()
    _magic.register(shell)


def unload_ipython_extension(shell: object) -> None:
    uninstall()
