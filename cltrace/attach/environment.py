"""The variables that turn tracing on and off, and the paths that go into them."""

import os
import sys

PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
RECORDER = os.path.join(PACKAGE, "native", "libcltrace.so")
BOOT_FOLDER = os.path.join(PACKAGE, "shim", "boot")
PYTHON_VARIABLE = "_CLTRACE_PYTHON"  # the interpreter of cltrace's own installation
# Of an exception. It holds a plain tuple, so that one which a worker pickles opens in any parent.
FAILURE_ATTRIBUTE = "_cltrace_failure"


def is_set(variable: str) -> bool:
    return os.environ.get(variable, "").strip().lower() not in ("", "0", "false", "no", "off")


def can_trace() -> bool:
    return sys.platform == "linux" and not is_set("CLTRACE_DISABLE")


def with_own_layer(layers: str) -> str:
    """For OPENCL_LAYERS. The last layer is the outermost; two recorders would count twice."""
    name = os.path.basename(RECORDER)
    others = [each for each in layers.split(":") if each and os.path.basename(each) != name]
    return ":".join([*others, RECORDER] if os.path.exists(RECORDER) else others)
