"""The hook on kernel launches: the hot path, written out flat because every call here costs."""

import sys
from functools import partial
from time import monotonic_ns
from types import FrameType
from typing import Any

from cltrace.recording import apis, layout
from cltrace.recording.layout import END, RECORD_SIZE
from cltrace.recording.writer import RING_AT
from cltrace.shim import dropped, failures, gates, kernels, records, session, sites, trouble
from cltrace.shim.dropped import ended as ended_waits
from cltrace.shim.kernels import Arguments
from cltrace.shim.lanes import NOWHERE, Lane, active, by_event
from cltrace.shim.opencl import cl, code_of
from cltrace.shim.scopes import Scope, current
from cltrace.shim.state import forget_oldest, open_calls, thread, writer
from cltrace.shim.traced import as_called_from, failed_unrecorded, unrecorded

_NAME = "clEnqueueNDRangeKernel"
_LAUNCH, _MARKER = apis.NUMBERS[_NAME], apis.NUMBERS["clEnqueueMarkerWithWaitList"]
_HEAD = layout.HEAD.pack(layout.BEGIN, _LAUNCH, 0, 0)
_NO_GEOMETRY = bytes(layout.GEOMETRY.size)

_geometries: dict[tuple[Any, Any, Any], bytes] = {}
_wait, _getframe = cl.Event.wait, sys._getframe
_pack_body, _pack_record = layout.BEGIN_BODY.pack, layout.RECORD.pack_into
_pack_success = layout.SUCCESS_RECORD.pack_into


def _site_in(body: bytes) -> int:
    site: int = layout.BEGIN_BODY.unpack(body)[3]
    return site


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
        try:
            _wait(event)
        except cl.Error as error:
            code = code_of(error) or 0
        records.end(claimed[0], layout.FAILED if code else layout.RETURNED, code)
    finally:
        records.end(claimed[0], layout.RAISED)
    failures.poll(lane, layout.WAITED)


def _describe(
    lane: Lane, arguments: Arguments, frame: FrameType | None, sizes: tuple[Any, ...], scope: Scope
) -> bytes:
    """The body of a launch's BEGIN record. It is kept, since the next launch is often the same."""
    global_size, local_size, in_groups, allow_empty = sizes
    is_plain = type(global_size) is tuple and (local_size is None or type(local_size) is tuple)
    geometry, head = _geometries.get(sizes[:3]) if is_plain else None, _HEAD
    if geometry is None:
        geometry, is_empty = _measure(global_size, local_size, in_groups)
        is_plain = is_plain and not is_empty
        if is_empty and allow_empty:  # pyopencl enqueues a marker instead
            head = layout.HEAD.pack(layout.BEGIN, _MARKER, 0, 0)
    site = sites.site_of(frame)
    body = _pack_body(head, thread.id, lane.packed, site, scope.packed, geometry, arguments.packed)
    # Through a library's frame, the same line of it can serve different lines of the application.
    if is_plain and frame is not None and sites.by_code.get(id(frame.f_code)) is not None:
        origin = (frame.f_code, frame.f_lasti, scope, thread.id)
        arguments.repeat = (lane.packed, global_size, local_size, in_groups, *origin, body)
    return body


def make_hook(original: Any, depth: int, pinpoint: bool) -> Any:
    """`depth` is how far up the stack the application's frame usually is."""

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
        call = 0
        problem = None
        run = original
        try:
            try:
                if writer.head < writer.chore_at or session.ready():
                    if ended_waits:
                        dropped.record_ended()
                    lane, arguments, scope = queue._cltrace, kernel._cltrace, current.get()
                    try:
                        frame: Any = _getframe(depth)
                    except ValueError as error:  # the stack is not that deep
                        if trouble.is_applications(error):
                            raise
                        frame = _getframe().f_back
                    where, sizes, groups, unit, code, line, within, by, body = arguments.repeat
                    if not (
                        where is lane.packed
                        and code is frame.f_code
                        and line == frame.f_lasti
                        and within is scope
                        and by == thread.id
                        and unit is g_times_l
                        and type(global_work_size) is tuple
                        and type(local_work_size) is type(groups)
                        and sizes == global_work_size
                        and groups == local_work_size
                    ):
                        asked = (global_work_size, local_work_size, g_times_l, allow_empty_ndrange)
                        body = _describe(lane, arguments, frame, asked, scope)
                    if wait_for is not None:
                        wait_for = gates.as_sequence(wait_for)
                        handles = gates.handles_of(wait_for)
                        body = b"%b%c%b" % (body[:3], min(len(handles), 255), body[4:])
                        if gates.unset:
                            gates.enter(lane, handles, writer.head + 1, True)
                    if lane.closed:
                        run = as_called_from(_getframe().f_back, original)
                    time = monotonic_ns()
                    call = writer.head = writer.head + 1
                    open_calls[call] = None
                    offset = RING_AT + call % writer.slots * RECORD_SIZE
                    _pack_record(writer.map, offset, call, time, call, body, call)
                    if arguments.many:
                        writer.append_list(layout.ARGS, call, arguments.many, layout.INLINE_VALUES)
                    if wait_for:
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
                lane.pending += (call, event)
                by_event[handle] = lane
                active[lane] = None
                seq = writer.head = writer.head + 1
                offset = RING_AT + seq % writer.slots * RECORD_SIZE
                _pack_success(writer.map, offset, seq, time, call, END, handle, seq)
                if pinpoint:
                    with trouble.contained("cannot wait after a launch"):
                        _pinpoint(lane, event, _site_in(body))
            if problem is not None:
                unrecorded(call, _NAME, problem)
            return event
        except BaseException as error:
            if call in open_calls:
                limits = partial(kernels.limits, kernel, queue)
                site = _site_in(body)
                failures.call_raised(call, _LAUNCH, lane, site, error, arguments.number, limits)
            elif problem is not None:
                failed_unrecorded(_LAUNCH, error, NOWHERE)
            raise

    return enqueue_nd_range_kernel
