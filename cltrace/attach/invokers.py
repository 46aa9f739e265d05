"""Times the Python function that pyopencl fetches or writes for each new kernel object."""

import sys
from time import monotonic_ns
from typing import Any

from cltrace.attach import patches, trouble


def patch(native: Any) -> None:
    def timed(original: Any) -> Any:
        def prepare(*args: Any, **kwargs: Any) -> Any:
            began = monotonic_ns()
            prepared = original(*args, **kwargs)
            native.kernel_prepared(monotonic_ns() - began)
            return prepared

        return prepare

    # Not the function that calls these two: its warning names its caller's line.
    with trouble.contained("cannot time the making of kernels"):
        invoker = sys.modules["pyopencl.invoker"]
        patches.wrap(invoker, "_generate_enqueue_and_set_args_module", timed)
        if (cache := getattr(invoker, "invoker_cache", None)) is not None:
            patches.put(cache, "fetch", timed(cache.fetch))
