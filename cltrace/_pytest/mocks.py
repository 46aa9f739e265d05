"""Keeps the plugin's work out of a test's mocks, which are still in place when it reports."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

# pyfakefs and freezegun also replace the names that each module has imported.
_PACKAGES = {"builtins", "io", "os", "posixpath", "genericpath", "pathlib", "glob", "stat", "mmap"}
_PACKAGES |= {"fcntl", "shutil", "tempfile", "zipfile", "json", "socket", "platform", "pwd"}
_PACKAGES |= {"time", "datetime", "subprocess", "selectors", "select", "signal", "cltrace"}
_CLASSES = {"Path", "PurePath", "Popen"}
_FUNCTIONS = (FunctionType, BuiltinFunctionType)
_CODE = (*_FUNCTIONS, classmethod, type, ModuleType)


class Originals:
    """The functions, classes and modules that cltrace relies on, as they are before any test."""

    def __init__(self) -> None:
        self._modules = {
            name: module
            for name, module in [*sys.modules.items()]
            # The recorder's hooks come and go.
            if name.partition(".")[0] in _PACKAGES and not name.startswith("cltrace.attach")
        }
        owners: set[Any] = {*self._modules.values()}
        owners |= {vars(each)[name] for each in owners for name in _CLASSES & vars(each).keys()}
        self._code = [(owner, vars(owner), _code_of(owner)) for owner in owners]

    @contextmanager
    def restored(self) -> Iterator[None]:
        undoing: list[tuple[Callable[..., object], tuple[object, ...]]] = []
        try:
            for name, module in self._modules.items():
                if (fake := sys.modules.get(name, module)) is not module:
                    undoing.append((sys.modules.__setitem__, (name, fake)))
                    sys.modules[name] = module
            for owner, names, code in self._code:
                for name, original in code:
                    if (mock := names.get(name, original)) is not original:
                        undoing.append((setattr, (owner, name, mock)))
                        setattr(owner, name, _for_this_thread(original, mock, owner))
            yield
        finally:
            for undo, arguments in undoing:
                undo(*arguments)


def _code_of(owner: object) -> list[tuple[str, object]]:
    lineage = reversed(owner.__mro__) if isinstance(owner, type) else [owner]
    known = {name: value for each in lineage for name, value in vars(each).items()}
    return [(name, value) for name, value in known.items() if isinstance(value, _CODE)]


def _for_this_thread(original: Any, mock: Any, owner: object) -> object:
    """A thread that the test has left running goes on calling the mock."""
    if not isinstance(original, _FUNCTIONS):
        return original
    thread = threading.get_ident()
    # A mock in a class is not given the instance, unless it binds as a function does.
    skipped = int(isinstance(owner, type) and not hasattr(type(mock), "__get__"))

    def choose(*args: Any, **kwargs: Any) -> Any:
        if threading.get_ident() == thread:
            return original(*args, **kwargs)
        return mock(*args[skipped:], **kwargs)

    return choose
