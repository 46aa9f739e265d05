"""Sets attributes on pyopencl's modules and classes, each with its undo."""

import ctypes
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

_MISSING = object()
# Word offsets in CPython's PyTypeObject, the same from 3.8 on.
_BASICSIZE, _FLAGS, _BASE, _BASES, _MRO, _VECTORCALL = 4, 21, 32, 42, 43, 50

_undo: list[Callable[[], None]] = []
_hooks: dict[int, tuple[object, object]] = {}  # id(original) -> original, hook


def put(owner: Any, name: str, value: object) -> None:
    before = vars(owner).get(name, _MISSING)
    setattr(owner, name, value)

    def undo() -> None:
        # A patch of the application's on top of ours stays; ours then only passes calls on.
        if vars(owner).get(name) is not value:
            return
        if before is _MISSING:
            delattr(owner, name)
        else:
            setattr(owner, name, before)

    _undo.append(undo)


def wrap(owner: Any, name: str, make_hook: Callable[[Any], Any], *, static: bool = False) -> None:
    """Replace a function or method, if this build of pyopencl has it."""
    original = getattr(owner, name, None)
    if original is None:
        return
    hook = make_hook(original)
    hook.__name__, hook.__doc__, hook.__wrapped__ = name, original.__doc__, original
    hook.__qualname__ = name if isinstance(owner, ModuleType) else f"{owner.__name__}.{name}"
    hook.__module__ = owner.__name__ if isinstance(owner, ModuleType) else owner.__module__
    hook._cltrace_hook = True
    put(owner, name, staticmethod(hook) if static else hook)
    if isinstance(owner, ModuleType):
        _hooks[id(original)] = (original, hook)


def rebind(modules: list[Any]) -> None:
    """Give the hooks to modules that took the originals with `from ... import`."""
    for module in modules:
        if type(module) is ModuleType:
            for name, value in list(vars(module).items()):
                if id(value) in _hooks:
                    put(module, name, _hooks[id(value)][1])


def wrap_constructor(cls: Any, make_hook: Callable[[Any], Any]) -> bool:
    """Hook `__init__`. Returns whether calling the class will reach the hook.

    Newer nanobind calls the C++ constructor straight from the type's `tp_vectorcall`, past any
    patch. Without that slot Python takes the ordinary way, and the type stays the same object.
    """
    if cls is None:
        return True
    wrap(cls, "__init__", make_hook)
    if sys.implementation.name != "cpython":
        return False
    words = (ctypes.c_size_t * (_VECTORCALL + 1)).from_address(id(cls))
    expected = {
        _BASICSIZE: cls.__basicsize__,
        _FLAGS: cls.__flags__,
        _BASE: id(cls.__base__),
        _BASES: id(cls.__bases__),
        _MRO: id(cls.__mro__),
    }
    if any(words[index] != value for index, value in expected.items()):
        return False
    shortcut, words[_VECTORCALL] = words[_VECTORCALL], 0

    def undo() -> None:
        if getattr(cls.__init__, "_cltrace_hook", False):
            words[_VECTORCALL] = shortcut

    _undo.append(undo)
    return True


def undo_all() -> None:
    while _undo:
        _undo.pop()()
    _hooks.clear()
