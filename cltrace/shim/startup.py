"""The one mechanism behind all three ways in. Light, since most Pythons never import pyopencl."""

import os
import sys

from cltrace.shim import imports

_installed = False


def is_set(variable: str) -> bool:
    return os.environ.get(variable, "").strip().lower() not in ("", "0", "false", "no", "off")


def can_trace() -> bool:
    return sys.platform == "linux" and not is_set("CLTRACE_DISABLE")


def install() -> None:
    global _installed
    if not _installed and not is_set("CLTRACE_DISABLE"):
        _installed = True
        already_imported = "pyopencl" in sys.modules
        imports.when_imported("pyopencl", lambda: _hook_pyopencl(already_imported))


def uninstall() -> None:
    global _installed
    _installed = False
    imports.forget_all()
    if "cltrace.shim.hooks" in sys.modules:
        sys.modules["cltrace.shim.hooks"].remove()


def _hook_pyopencl(already_imported: bool) -> None:
    from cltrace.shim import trouble

    if is_set("CLTRACE_DISABLE"):
        return
    if sys.platform != "linux":
        trouble.say(f"tracing needs Linux, not {sys.platform}; this runs untraced")
        return
    with trouble.contained("cannot hook this pyopencl", "this runs untraced"):
        from cltrace.shim import hooks

        hooks.apply(rebind_imported_names=already_imported)
