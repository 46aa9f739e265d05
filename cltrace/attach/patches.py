"""Sets attributes on other packages' modules and classes, each with its undo."""

from collections.abc import Callable
from typing import Any

_MISSING = object()

_undo: list[Callable[[], None]] = []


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


def wrap(owner: Any, name: str, make_hook: Callable[[Any], Any]) -> None:
    """Replace a method, if this version of the package has it."""
    original = getattr(owner, name, None)
    if owner is None or original is None:
        return
    hook = make_hook(original)
    hook.__name__, hook.__doc__, hook.__wrapped__ = name, original.__doc__, original
    hook.__qualname__, hook.__module__ = (
        f"{owner.__name__}.{name}",
        getattr(owner, "__module__", owner.__name__),
    )
    put(owner, name, hook)


def on_undo(undo: Callable[[], None]) -> None:
    _undo.append(undo)


def undo_all() -> None:
    while _undo:
        _undo.pop()()
