"""Loads the recorder, and puts on and takes off the few patches that tell it what only Python
knows."""

import ctypes
import sys
from ctypes import c_bool, c_char_p, c_int, c_size_t, c_uint64, c_void_p, py_object
from importlib.machinery import ExtensionFileLoader
from typing import Any

from cltrace.attach import (
    debugging,
    endings,
    errors,
    failures,
    imports,
    invokers,
    notebook,
    patches,
    pools,
    scopes,
    spans,
    trouble,
    uncaught,
)
from cltrace.attach.environment import RECORDER, is_set

# The result, then the parameters, of each function in cltrace/native/hooks/bridge.c.
_FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "enable": (None, py_object),
    "disable": (None,),
    "library_loaded": (None, c_void_p),
    "pyopencl_patched": (c_bool, c_bool),
    "buffer_made_earlier": (None, c_void_p),
    "buffer_holds": (None, c_void_p, c_char_p),
    "pci_address": (c_char_p, c_void_p),
    "error_raised": (c_uint64, c_char_p, c_int, c_char_p, c_char_p, c_bool),
    "last_failure": (c_char_p, c_bool, c_void_p),
    "error_caught": (None, c_uint64),
    "queues_at_work": (c_size_t,),
    "kernel_prepared": (None, c_uint64),
    "cell_compiled": (None, py_object, c_int),
    "job_began": (c_bool, c_char_p),
    "job_ended": (None, c_char_p, c_size_t, c_bool),
    "releases_explicitly": (None, c_bool),
    "pool_allocated": (py_object, c_void_p, c_bool, c_uint64, c_uint64),
    "pool_emptied": (None, c_uint64, c_uint64),
    "ending": (None, c_int, c_uint64),
}

_native: Any = None
_is_attached = False


def _load() -> Any:
    global _native
    if sys.platform != "linux":
        trouble.say(f"tracing needs Linux, not {sys.platform}; this runs untraced")
    elif _native is None:
        with trouble.contained("cannot load the recorder", "this runs untraced"):
            library = ctypes.PyDLL(RECORDER)
            for name, (result, *parameters) in _FUNCTIONS.items():
                function = getattr(library, f"cltrace_{name}")
                function.restype, function.argtypes = result, parameters
                setattr(library, name, function)
            _native = library
    return _native


def attach() -> None:
    global _is_attached
    if _is_attached or (native := _load()) is None:
        return
    _is_attached = True
    native.enable(scopes.current)
    scopes.job_began = native.job_began
    scopes.job_ended = native.job_ended
    failures.native = native
    with trouble.contained("cannot watch for libraries and endings"):
        _watch_for_libraries(native)
        endings.patch(native)
        uncaught.watch_threads_and_workers()
    with trouble.contained("cannot name IPython's cells"):
        notebook.follow_cells(native)
    imports.watch("opentelemetry.trace", after=spans.follow)


def detach() -> None:
    global _is_attached
    _is_attached = False
    patches.undo_all()
    scopes.job_began = scopes.job_ended = None
    failures.native = None
    # Loaded even now, or a loader would later take it as a layer, and start it.
    if (native := _load()) is not None:
        native.disable()


def patch_pyopencl(may_have_been_used: bool) -> None:
    if not _is_attached:
        return
    with trouble.contained("cannot patch this pyopencl", "its own errors and pools are not seen"):
        cl = sys.modules["pyopencl._cl"]
        errors.patch(_native, cl)
        if not _native.pyopencl_patched(may_have_been_used):
            trouble.say("cannot rebind pyopencl's imports; it is seen only through the layer")
        pools.patch(_native, cl)
        imports.watch("pyopencl.invoker", after=lambda: invokers.patch(_native))
        if is_set("CLTRACE_DEBUG"):
            debugging.patch(_native, cl)
        if may_have_been_used:
            pools.find_earlier_buffers(_native, cl)


def pci_address(device: int) -> str | None:
    """Of one of pyopencl's devices, as its recordings give it."""
    return (_native.pci_address(device).decode() or None) if _is_attached else None


def queues_at_work() -> int:
    return int(_native.queues_at_work()) if _is_attached else 0


class _AfterLoading:
    """An extension's `exec_module` is looked up just after its library is loaded. A wrapper would
    be on the stack while the module runs, and so change which line its warnings name."""

    def __init__(self, native: Any) -> None:
        self._native, self._original = native, ExtensionFileLoader.exec_module

    def __get__(self, loader: object, owner: type | None = None) -> Any:
        if loader is not None:
            self._native.library_loaded(None)
        return self._original.__get__(loader, owner)


def _watch_for_libraries(native: Any) -> None:
    def hook(original: Any) -> Any:
        def __init__(library: Any, /, *args: Any, **kwargs: Any) -> None:
            original(library, *args, **kwargs)
            # With `handle=`, it is the caller's word that this is one.
            native.library_loaded(None if len(args) > 2 or "handle" in kwargs else library._handle)

        return __init__

    patches.wrap(ctypes.CDLL, "__init__", hook)
    patches.put(ExtensionFileLoader, "exec_module", _AfterLoading(native))
