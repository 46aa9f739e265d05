"""IPython runs each cell from a temporary file. The recorder names the cell in its place."""

import sys

cell_numbers: dict[str, int] = {}  # by file; cltrace/native/frames.c looks this name up


def follow_cells() -> None:
    global cell_numbers
    get_shell = getattr(sys.modules.get("IPython"), "get_ipython", None)
    compiler = getattr(get_shell and get_shell(), "compile", None)
    # IPython's own table, which stays up to date with no hook in the shell.
    cell_numbers = getattr(compiler, "_filename_map", cell_numbers)
