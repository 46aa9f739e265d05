"""Puts all hooks on pyopencl, and takes them off again."""

import sys
from functools import partial

from cltrace.shim import (
    allocations,
    enqueues,
    imports,
    kernels,
    lanes,
    launches,
    patches,
    scopes,
    session,
    setups,
    startup,
    trouble,
    unhooked,
    waits,
)
from cltrace.shim.opencl import VERSION, VERSION_TEXT, cl

_OLDEST = (2025, 1)


def apply(rebind_imported_names: bool) -> None:
    if session.State.hooked:
        return
    if VERSION < _OLDEST:
        trouble.say(f"pyopencl {VERSION_TEXT} is older than 2025.1; this runs untraced")
        return
    try:
        _patch(rebind_imported_names)
    except BaseException:
        patches.undo_all()
        raise
    session.State.hooked = True
    # Whoever imported pyopencl earlier may have used it.
    session.State.opencl_used |= rebind_imported_names
    imports.when_imported("opentelemetry.trace", _follow_spans)


def _patch(rebind_imported_names: bool) -> None:
    package = sys.modules["pyopencl"]
    lanes.Options.device_timing = startup.is_set("CLTRACE_DEVICE_TIMING")
    launch = partial(launches.make_hook, pinpoint=startup.is_set("CLTRACE_PINPOINT"))
    # `kernel(...)` comes through pyopencl's generated code and the first name; direct callers use
    # the second, which `rebind` then also gives to modules that had imported it.
    patches.wrap(cl, "enqueue_nd_range_kernel", partial(launch, depth=2))
    patches.wrap(package, "enqueue_nd_range_kernel", partial(launch, depth=1))
    kernels.apply()
    enqueues.apply()
    waits.apply()
    unhooked.apply()
    if not all([setups.apply(), allocations.apply()]):
        trouble.say("cannot hook constructors on this Python; buffers count from their first use")
    patches.rebind(list(sys.modules.values()) if rebind_imported_names else [package])


def _follow_spans() -> None:
    with trouble.contained("cannot follow OpenTelemetry spans"):
        scopes.follow_spans()


def remove() -> None:
    if session.State.hooked:
        session.State.hooked = False
        patches.undo_all()
        scopes.stop_following_spans()
        session.stop()
