"""The hook on kernel launches: the hot path, written out flat because every call here costs."""

import sys
from functools import partial
from time import monotonic_ns
from typing import Any

from cltrace.recording import apis, layout
from cltrace.recording.layout import END, RECORD_SIZE
from cltrace.recording.writer import RING_AT
from cltrace.shim import dropped, failures, gates, kernels, lanes, records, session, sites, trouble
from cltrace.shim.lanes import NOWHERE, Lane
from cltrace.shim.opencl import cl, code_of
from cltrace.shim.scopes import current
from cltrace.shim.state import forget_oldest, open_calls, thread, writer
from cltrace.shim.traced import as_called_from, failed_unrecorded, unrecorded

_NAME = "clEnqueueNDRangeKernel"
_LAUNCH, _MARKER = apis.NUMBERS[_NAME], apis.NUMBERS["clEnqueueMarkerWithWaitList"]
_HEAD = layout.HEAD.pack(layout.BEGIN, _LAUNCH, 0, 0)
_NO_GEOMETRY = bytes(layout.GEOMETRY.size)

_geometries: dict[tuple[Any, Any, Any], bytes] = {}
_wait = cl.Event.wait


def _measure(global_size: Any, local_size: Any, in_groups: Any) -> tuple[bytes, bool]:
    """The packed sizes, and whether the range is empty. One-shot iterables are left unread."""
    if not hasattr(global_size, "__len__"):
        return _NO_GEOMETRY, False
    sizes = tuple([int(size) for size in global_size])
    groups = tuple([int(size) for size in local_size]) if hasattr(local_size, "__len__") else None
    key = (sizes, groups, bool(in_groups))
    if key in _geometries:
        return _geometries[key], False
    dimensions = max(len(sizes), len(groups or ()))
    local = (*groups, 1, 1, 1)[:3] if groups is not None else (0, 0, 0)
    total = (*sizes, 1, 1, 1)[:3]
    if in_groups and groups:
        total = tuple([size * group for size, group in zip(total, local, strict=True)])
    packed = layout.GEOMETRY.pack(
        dimensions,
        *[min(max(size, 0), 2**64 - 1) for size in total],
        *[min(max(size, 0), 2**32 - 1) for size in local],
    )
    if 0 in total or 0 in (groups or ()):
        return packed, True
    forget_oldest(_geometries, 4096)
    _geometries[key] = packed
    return packed, False


def _pinpoint(lane: Lane, event: Any, site: int) -> None:
    """Wait for the launch. Its error is kept from the application, which meets its own later."""
    if gates.unset or lane.context.dead:  # the event it waits for may be set by the next line
        return
    claimed, api = [0], apis.NUMBERS["clWaitForEvents"]
    code = 0
    try:
        flags = layout.BLOCKING | layout.BY_SHIM
        records.begin(claimed, api, flags, lane, site, 0, [event.int_ptr])
        _wait(event)
    except cl.Error as error:
        code = code_of(error) or 0
    finally:
        records.end(claimed[0], layout.FAILED if code else layout.RETURNED, code)
    failures.poll(lane, layout.WAITED)


def make_hook(original: Any, depth: int, pinpoint: bool) -> Any:
    """`depth` is how far up the stack the application's frame usually is."""
    getframe, by_code, geometries = sys._getframe, sites.by_code, _geometries
    by_event, active, ended_waits = lanes.by_event, lanes.active, dropped.ended
    pack_begin, pack_end = layout.BEGIN_RECORD.pack_into, layout.SUCCESS_RECORD.pack_into

    def enqueue_nd_range_kernel(
        queue: Any,
        kernel: Any,
        global_work_size: Any,
        local_work_size: Any,
        global_work_offset: Any = None,
        wait_for: Any = None,
        g_times_l: Any = False,
        allow_empty_ndrange: Any = False,
    ) -> Any:
        call, problem, run = 0, None, original
        try:
            try:
                if writer.head < writer.chore_at or session.ready():
                    if ended_waits:
                        dropped.record_ended()
                    lane, arguments, head, handles = queue._cltrace, kernel._cltrace, _HEAD, None
                    try:
                        geometry = geometries[global_work_size, local_work_size, g_times_l]
                    except (KeyError, TypeError) as error:
                        if trouble.is_applications(error):
                            raise
                        geometry, is_empty = _measure(global_work_size, local_work_size, g_times_l)
                        if is_empty and allow_empty_ndrange:  # pyopencl enqueues a marker instead
                            head = layout.HEAD.pack(layout.BEGIN, _MARKER, 0, 0)
                    try:
                        frame = getframe(depth)
                        site = by_code[id(frame.f_code)][frame.f_lasti]  # type: ignore[index]
                    except (KeyError, TypeError, ValueError) as error:
                        if trouble.is_applications(error):
                            raise
                        site = sites.site_of(getframe())
                    if wait_for is not None:
                        wait_for = gates.as_sequence(wait_for)
                        handles = gates.handles_of(wait_for)
                        head = head[:3] + bytes((min(len(handles), 255),))
                        if gates.unset:
                            gates.enter(lane, handles, writer.head + 1, True)
                    if lane.closed:
                        run = as_called_from(getframe().f_back, original)
                    scope, thread_id, time = current.get().packed, thread.id, monotonic_ns()
                    call = writer.head = writer.head + 1
                    open_calls[call] = None
                    pack_begin(
                        writer.map, RING_AT + call % writer.slots * RECORD_SIZE, call, time, call,
                        head, thread_id, lane.packed, site, scope, geometry, arguments.packed, call,
                    )  # fmt: skip
                    if arguments.many:
                        writer.append_list(layout.ARGS, call, arguments.many, layout.INLINE_VALUES)
                    if handles:
                        writer.append_list(layout.WAITS, call, handles, 0)
            except Exception as error:
                if trouble.is_applications(error):
                    raise
                problem = trouble.describe(error)
            event = run(
                queue, kernel, global_work_size, local_work_size, global_work_offset,
                wait_for, g_times_l, allow_empty_ndrange,
            )  # fmt: skip
            if call:
                handle, time = event.int_ptr, monotonic_ns()
                # One step, from here to the record: no poll can come between them.
                del open_calls[call]
                lane.pending += ((call, event),)
                by_event[handle] = lane
                active[lane] = None
                seq = writer.head = writer.head + 1
                pack_end(
                    writer.map, RING_AT + seq % writer.slots * RECORD_SIZE,
                    seq, time, call, END, handle, seq,
                )  # fmt: skip
                if pinpoint:
                    with trouble.contained("cannot wait after a launch"):
                        _pinpoint(lane, event, site)
            if problem is not None:
                unrecorded(call, _NAME, problem)
            return event
        except BaseException as error:
            if call in open_calls:
                limits = partial(kernels.limits, kernel, queue)
                failures.call_raised(call, _LAUNCH, lane, site, error, arguments.number, limits)
            elif problem is not None:
                failed_unrecorded(_LAUNCH, error, NOWHERE)
            raise

    return enqueue_nd_range_kernel
