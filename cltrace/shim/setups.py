"""Hooks on making contexts and queues, and on building programs."""

from typing import Any

from cltrace.shim import devices, lanes, memory, patches, records, session, trouble
from cltrace.shim.enqueues import Described
from cltrace.shim.lanes import Lane
from cltrace.shim.opencl import ask, cl
from cltrace.shim.state import OnFirstUse
from cltrace.shim.traced import traced


def _hook_get_platforms(original: Any) -> Any:
    def get_platforms() -> Any:
        session.State.opencl_used = True  # from here on, OpenCL does not survive a fork
        return original()

    return get_platforms


def _new_context(context: Any, devices: Any = None, *_: Any, **__: Any) -> Described:
    return _lane_for(devices), 0, None, 0


def _lane_for(chosen: Any) -> Lane:
    if type(chosen) in (list, tuple) and chosen:
        return lanes.Context(0, devices.number_of(chosen[0])).lane
    return lanes.Context(0, lanes.newest_context().lane.device).lane


def _after_context(call: int, lane: Lane, site: int, *rest: Any) -> None:
    context = rest[2][0]
    memory.add(context, memory.Allocation(lanes.new_context(context).lane, 0, site, 0))
    records.succeed(call)


def _new_queue(queue: Any, context: Any, *_: Any, **__: Any) -> Described:
    return context._cltrace.lane, 0, None, 0


def _after_queue(call: int, *rest: Any) -> None:
    lanes.new_lane(rest[4][0])
    records.succeed(call)


def _with_profiling(properties: Any) -> Any:
    profiling = cl.command_queue_properties.PROFILING_ENABLE
    if properties is None or isinstance(properties, int):
        return (properties or 0) | profiling
    if type(properties) not in (list, tuple) or len(properties) % 2:
        return properties
    pairs = dict(zip(properties[::2], properties[1::2], strict=True))
    pairs[cl.queue_properties.PROPERTIES] = pairs.get(cl.queue_properties.PROPERTIES, 0) | profiling
    return [item for pair in pairs.items() for item in pair]


def _hook_queue(original: Any) -> Any:
    def timed(queue: Any, /, context: Any, device: Any = None, properties: Any = 0) -> None:
        original(queue, context, device, _with_profiling(properties))

    make_hook = traced("clCreateCommandQueue", _new_queue, _after_queue)
    return make_hook(timed if lanes.Options.device_timing else original)


def _hook_finalize(original: Any) -> Any:
    def _finalize(queue: Any) -> None:
        with trouble.contained("cannot follow a queue"):
            queue._cltrace.closed, queue._cltrace.state = True, object()
        original(queue)

    return _finalize


def _build(program: Any, *_: Any, **__: Any) -> Described:
    return lanes.context_of(program.get_info(cl.program_info.CONTEXT)).lane, 0, None, 0


def _link(context: Any, *_: Any, **__: Any) -> Described:
    return context._cltrace.lane, 0, None, 0


def _first_compiler_error(program: Any, *_: Any, **__: Any) -> dict[str, Any]:
    """Only the message: the lines after it quote the kernel's source."""
    for device in ask(program.get_info, cl.program_info.DEVICES) or ():
        lines = (ask(program.get_build_info, device, cl.program_build_info.LOG) or "").splitlines()
        errors = [line for line in lines if "error" in line.lower() and line[:1].strip()]
        if errors:
            return {"compiler_error": errors[0][:500]}
    return {}


def apply() -> bool:
    """Returns whether constructors could be hooked."""
    patches.put(cl.Context, "_cltrace", OnFirstUse("_cltrace", lanes.context_of))
    patches.put(cl.CommandQueue, "_cltrace", OnFirstUse("_cltrace", lanes.lane_of))
    patches.wrap(cl, "get_platforms", _hook_get_platforms)
    patches.wrap(cl.CommandQueue, "_finalize", _hook_finalize)
    for name, api in (("_build", "clBuildProgram"), ("compile", "clCompileProgram")):
        patches.wrap(cl._Program, name, traced(api, _build, details=_first_compiler_error))
    patches.wrap(cl._Program, "link", traced("clLinkProgram", _link), static=True)
    make_hook = traced("clCreateContext", _new_context, _after_context)
    hooked = patches.wrap_constructor(cl.Context, make_hook)
    return patches.wrap_constructor(cl.CommandQueue, _hook_queue) and hooked
