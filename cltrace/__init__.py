"""Always-on tracing for pyopencl. The names in `__all__` are the whole public Python interface."""

# Every Python under `cltrace run` imports this file, so it imports nothing that takes time.
from __future__ import annotations

from cltrace._version import __version__

TYPE_CHECKING = False
if TYPE_CHECKING:
    from contextlib import AbstractContextManager

__all__ = ["__version__", "expected_errors", "install", "job", "uninstall"]


def install() -> None:
    """Trace pyopencl from now on, or from when the application imports it."""
    from cltrace.shim import startup

    startup.install()


def uninstall() -> None:
    """Give pyopencl its own functions back. `install()` carries on in the same recording."""
    from cltrace.shim import startup

    startup.uninstall()


def job(name: str, size: float | None = None) -> AbstractContextManager[None]:
    """Name the work done in a `with` block, and give its size in the caller's own unit."""
    from cltrace.shim import scopes

    return scopes.job(name, size)


def expected_errors() -> AbstractContextManager[None]:
    """Mark errors in a `with` block as deliberate: recorded, but never an incident or an alert."""
    from cltrace.shim import scopes

    return scopes.expected_errors()
