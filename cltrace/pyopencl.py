"""`import cltrace.pyopencl as cl`: pyopencl itself, traced. Its submodules are pyopencl's own."""

import importlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import TYPE_CHECKING

import cltrace

if TYPE_CHECKING:
    from pyopencl import *  # noqa: F403


class _SubmoduleAliases:
    """Without it, Python would run `pyopencl/array.py` a second time under the other name."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if not name.startswith("cltrace.pyopencl."):
            return None
        if importlib.util.find_spec(name.removeprefix("cltrace.")) is None:
            return None
        return ModuleSpec(name, self)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        real_name = module.__name__.removeprefix("cltrace.")
        sys.modules[module.__name__] = importlib.import_module(real_name)


cltrace.install()
sys.modules[__name__] = importlib.import_module("pyopencl")
sys.meta_path.insert(0, _SubmoduleAliases())
