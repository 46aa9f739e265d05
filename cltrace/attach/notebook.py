"""IPython runs each cell from a temporary file. The recorder names the cell in its place."""

import sys
from typing import Any

from cltrace.attach import patches, trouble


def follow_cells(native: Any) -> None:
    get_shell = getattr(sys.modules.get("IPython"), "get_ipython", None)
    compiler = getattr(get_shell and get_shell(), "compile", None)
    numbers = getattr(compiler, "_filename_map", None)
    if numbers is None:
        return
    for file, number in numbers.items():
        native.cell_compiled(file, number or 0)

    def hook(original: Any) -> Any:
        def cache(*args: Any, **kwargs: Any) -> Any:
            file = original(*args, **kwargs)
            with trouble.contained("cannot name IPython's cells"):
                native.cell_compiled(file, numbers.get(file) or 0)
            return file

        return cache

    patches.wrap(type(compiler), "cache", hook)
