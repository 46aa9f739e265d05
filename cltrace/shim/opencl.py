"""pyopencl's extension module. Import this only after the application has imported pyopencl."""

import sys
from collections.abc import Callable
from typing import Any

cl: Any = sys.modules["pyopencl._cl"]
VERSION: tuple[int, ...] = sys.modules["pyopencl"].VERSION
VERSION_TEXT: str = sys.modules["pyopencl"].VERSION_TEXT


def code_of(error: BaseException) -> int | None:
    """The OpenCL code of a pyopencl error; None for any other exception."""
    if isinstance(error, cl.Error) and error.args and isinstance(error.args[0], cl._ErrorRecord):
        return int(error.args[0].code())
    return None


def ask(query: Callable[..., Any], *args: Any) -> Any:
    """The answer to an info query, or None where the driver has none."""
    try:
        return query(*args)
    except cl.Error:
        return None
