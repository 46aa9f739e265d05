"""A program that makes every kind of call that cltrace hooks, on a few hundred bytes.

Usage: python -m cltrace.doctor.exercise PLATFORM:DEVICE

Each step is a job. It yields every call that it makes, with the bytes that the recording should
give, and the list is printed as a JSON line when the step has ended.
"""

import json
import resource
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyopencl
import pyopencl.tools

import cltrace

# pyopencl's annotations differ between versions, and leave out the private functions.
cl: Any = pyopencl
Calls = Iterator[tuple[str, int]]

SIZE = 256
SOURCE = "kernel void count(global uchar *a) { a[get_global_id(0)] += 1; }"
READ_WRITE = cl.mem_flags.READ_WRITE


class Unsupported(Exception):
    pass


class Fixtures:
    def __init__(self, device: Any) -> None:
        self.device = device
        self.host = np.zeros(SIZE, np.uint8)
        self.context: Any = None
        self.queue: Any = None
        self.a: Any = None
        self.b: Any = None


def set_up(on: Fixtures) -> Calls:
    on.context = cl.Context([on.device])
    yield "clCreateContext", 0
    on.queue = cl.CommandQueue(on.context)
    yield "clCreateCommandQueue", 0
    on.a = cl.Buffer(on.context, READ_WRITE, SIZE)
    yield "clCreateBuffer", SIZE
    on.b = cl.Buffer(on.context, READ_WRITE | cl.mem_flags.COPY_HOST_PTR, hostbuf=on.host)
    yield "clCreateBuffer", SIZE


def transfers(on: Fixtures) -> Calls:
    cl.enqueue_copy(on.queue, on.a, on.host)
    yield "clEnqueueWriteBuffer", SIZE
    cl.enqueue_copy(on.queue, on.host[:100], on.a)
    yield "clEnqueueReadBuffer", 100
    cl.enqueue_copy(on.queue, on.b, on.a)
    yield "clEnqueueCopyBuffer", SIZE
    cl.enqueue_copy(on.queue, on.b, on.a, byte_count=48)
    yield "clEnqueueCopyBuffer", 48
    cl.enqueue_fill_buffer(on.queue, on.a, np.uint32(0), 0, 64)
    yield "clEnqueueFillBuffer", 64
    cl.enqueue_migrate_mem_objects(on.queue, [on.a, on.b])
    yield "clEnqueueMigrateMemObjects", 2 * SIZE
    mapped, _ = cl.enqueue_map_buffer(on.queue, on.a, cl.map_flags.READ, 0, (4, 5), np.int32)
    yield "clEnqueueMapBuffer", 80
    mapped.base.release(on.queue)
    yield "clEnqueueUnmapMemObject", 0


def rectangles(on: Fixtures) -> Calls:
    corners = {"buffer_origin": (0, 0), "host_origin": (0, 0)}
    cl.enqueue_copy(on.queue, on.a, on.host, region=(8, 3), **corners)
    yield "clEnqueueWriteBufferRect", 24
    cl.enqueue_copy(on.queue, on.host, on.a, region=(8, 4), **corners)
    yield "clEnqueueReadBufferRect", 32
    cl.enqueue_copy(on.queue, on.b, on.a, src_origin=(0, 0), dst_origin=(0, 0), region=(8, 5))
    yield "clEnqueueCopyBufferRect", 40


def launches(on: Fixtures) -> Calls:
    kernel = cl.Kernel(cl.Program(on.context, SOURCE).build(cache_dir=False), "count")
    yield "clBuildProgram", 0
    kernel(on.queue, (SIZE,), None, on.a)
    yield "clEnqueueNDRangeKernel", SIZE
    cl.enqueue_nd_range_kernel(on.queue, kernel, (SIZE,), None)
    yield "clEnqueueNDRangeKernel", SIZE


def linking(on: Fixtures) -> Calls:
    if not on.device.linker_available:
        raise Unsupported("the device has no linker")
    compiled = cl.Program(on.context, SOURCE).compile()
    yield "clCompileProgram", 0
    cl.link_program(on.context, [compiled])
    yield "clLinkProgram", 0


def waits(on: Fixtures) -> Calls:
    marker = cl._cl._enqueue_marker_with_wait_list(on.queue)
    yield "clEnqueueMarkerWithWaitList", 0
    barrier = cl._cl._enqueue_barrier_with_wait_list(on.queue, [marker])
    yield "clEnqueueBarrierWithWaitList", 0
    on.queue.flush()
    yield "clFlush", 0
    marker.wait()
    yield "clWaitForEvents", 0
    cl.wait_for_events([marker, barrier])
    yield "clWaitForEvents", 0
    with cl.CommandQueue(on.context):
        yield "clCreateCommandQueue", 0
    yield "clFinish", 0


def user_events(on: Fixtures) -> Calls:
    event = cl.UserEvent(on.context)
    yield "clCreateUserEvent", 0
    event.set_status(cl.command_execution_status.COMPLETE)
    yield "clSetUserEventStatus", 0


def buffers(on: Fixtures) -> Calls:
    whole = cl.Buffer(on.context, READ_WRITE, 128)
    yield "clCreateBuffer", 128
    whole.release()
    yield "clReleaseMemObject", 128
    on.a.get_sub_region(0, 32)
    yield "clCreateSubBuffer", 32
    on.a[:16]
    yield "clCreateSubBuffer", 16


def pools(on: Fixtures) -> Calls:
    pool = cl.tools.MemoryPool(cl.tools.ImmediateAllocator(on.queue))
    block = pool.allocate(SIZE)
    held = pool.managed_bytes
    yield "MemoryPool.allocate", SIZE
    yield from [("clCreateBuffer", held), ("clEnqueueMigrateMemObjects", held)]
    block.release()
    yield "MemoryPool.release", SIZE
    pool.free_held()
    yield "MemoryPool.free_held", held


def images(on: Fixtures) -> Calls:
    if not on.device.image_support:
        raise Unsupported("the device has no images")
    rgba = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.UNSIGNED_INT8)
    create: Any = getattr(cl, "create_image", cl.Image)  # since pyopencl 2024.3
    first, second = (create(on.context, READ_WRITE, rgba, (8, 8)) for _ in range(2))
    yield from [("clCreateImage", 256)] * 2
    queue, corner = on.queue, (0, 0)
    cl.enqueue_copy(queue, first, on.host, origin=corner, region=(8, 8))
    yield "clEnqueueWriteImage", 256
    cl.enqueue_copy(queue, on.host, first, origin=corner, region=(8, 7))
    yield "clEnqueueReadImage", 224
    cl.enqueue_copy(queue, second, first, src_origin=corner, dest_origin=corner, region=(8, 6))
    yield "clEnqueueCopyImage", 192
    cl.enqueue_copy(queue, on.a, first, offset=0, origin=corner, region=(8, 5))
    yield "clEnqueueCopyImageToBuffer", 160
    cl.enqueue_copy(queue, first, on.a, offset=0, origin=corner, region=(8, 4))
    yield "clEnqueueCopyBufferToImage", 128
    cl.enqueue_fill_image(queue, first, np.zeros(4, np.uint32), corner, (8, 3))
    yield "clEnqueueFillImage", 96
    mapped, *_ = cl.enqueue_map_image(
        queue, first, cl.map_flags.READ, corner, (8, 1), (32,), np.uint8
    )
    yield "clEnqueueMapImage", 32
    mapped.base.release(queue)
    yield "clEnqueueUnmapMemObject", 0


def _new_svm(on: Fixtures) -> Any:
    if on.device._get_cl_version() < (2, 0) or not on.device.svm_capabilities:
        raise Unsupported("the device has no shared virtual memory")
    if not hasattr(cl, "SVMPointer"):
        raise Unsupported("this trial of shared virtual memory needs pyopencl 2022.2")
    return cl.SVMAllocation(on.context, SIZE, 0, cl.svm_mem_flags.READ_WRITE)


def shared_memory(on: Fixtures) -> Calls:
    first, second = _new_svm(on), _new_svm(on)
    yield from [("clSVMAlloc", SIZE)] * 2
    cl.enqueue_svm_memfill(on.queue, first, np.uint8(0))
    yield "clEnqueueSVMMemFill", SIZE
    cl.enqueue_copy(on.queue, second, first)
    yield "clEnqueueSVMMemcpy", SIZE
    with first.map_ro(on.queue):
        yield "clEnqueueSVMMap", SIZE
    yield "clEnqueueSVMUnmap", 0
    first.enqueue_release(on.queue)
    yield "clEnqueueSVMFree", SIZE
    on.queue.finish()
    yield "clFinish", 0
    second.release()
    yield "clSVMFree", SIZE


def shared_memory_migration(on: Fixtures) -> Calls:
    memory = _new_svm(on)
    yield "clSVMAlloc", SIZE
    cl._cl._enqueue_svm_migrate_mem(on.queue, [memory], 0).wait()
    yield from [("clEnqueueSVMMigrateMem", SIZE), ("clWaitForEvents", 0)]


def pipes(on: Fixtures) -> Calls:
    if on.device._get_cl_version() < (2, 0) or not on.device.max_pipe_args:
        raise Unsupported("the device has no pipes")
    cl.Pipe(on.context, READ_WRITE, 4, 16, ())
    yield "clCreatePipe", 64


def old_markers(on: Fixtures) -> Calls:
    cl._cl._enqueue_marker(on.queue)
    yield "clEnqueueMarker", 0
    cl._cl._enqueue_barrier(on.queue)
    yield "clEnqueueBarrier", 0


def old_waits(on: Fixtures) -> Calls:
    # PoCL answers this call by ending the process, and other drivers may too.
    if on.device._get_cl_version() >= (1, 2):
        raise Unsupported("pyopencl uses clEnqueueWaitForEvents only before OpenCL 1.2")
    cl._cl._enqueue_wait_for_events(on.queue, [cl._cl._enqueue_marker(on.queue)])
    yield from [("clEnqueueMarker", 0), ("clEnqueueWaitForEvents", 0)]


STEPS: tuple[Callable[[Fixtures], Calls], ...] = (
    *(set_up, transfers, rectangles, launches, linking, waits, user_events, buffers, pools),
    *(images, shared_memory, shared_memory_migration, pipes, old_markers, old_waits),
)


def _say(**fields: object) -> None:
    print(json.dumps(fields), flush=True)


def main(place: str) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    platform, device = map(int, place.split(":"))
    bench = Fixtures(cl.get_platforms()[platform].get_devices()[device])
    _say(pyopencl=cl.VERSION_TEXT)
    for step in STEPS:
        _say(begun=step.__name__)
        try:
            with cltrace.job(step.__name__):
                calls = list(step(bench))
                bench.queue.finish()
        except (Unsupported, cl.Error) as error:
            if step is set_up:
                raise
            refused = isinstance(error, cl.Error)
            _say(step=step.__name__, reason=str(error).partition("\n")[0], refused=refused)
        else:
            _say(step=step.__name__, calls=[*calls, ("clFinish", 0)])


if __name__ == "__main__":
    main(sys.argv[1])
