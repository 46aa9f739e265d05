"""What knowing the arguments, and seeing what a launch changed, adds to hazards."""

from tests.debug.running import SCALE, program, serve
from tests.hazards.found import hazards

RACES = """
kernel void writes(global float *a, global float *b) { b[get_global_id(0)] = a[0] + 1; }
kernel void reads(global float *a, global float *b) { a[get_global_id(0)] = b[0] + 1; }
kernel void is_const(global float *a, global const float *b) { a[get_global_id(0)] = b[0] + 1; }
kernel void first_half(global float *a, global float *b) { b[get_global_id(0) / 2] = 2; }
kernel void even(global float *a, global float *b) { b[get_global_id(0) & ~1] = 2; }
kernel void odd(global float *a, global float *b) { b[get_global_id(0) | 1] = 2; }
kernel void every(global float *a, global float *b) { b[get_global_id(0)] = 2; }
"""
ON_TWO_QUEUES = """
other, host = cl.CommandQueue(context), np.empty(512, np.float32)

def first(kernel):
    queue.finish(), other.finish()
    shared = ones(1024)
    kernel(queue, (1024,), None, ones(1024), shared)
    return shared

for kernel in (writes, reads, is_const):
    cl.enqueue_copy(other, host, first(kernel))
cl.enqueue_copy(other, host, first(first_half), src_offset=2048)
odd(other, (1024,), None, ones(1024), first(even))
is_const(other, (1024,), None, ones(1024), first(every))
queue.finish(), other.finish()  # PoCL can crash an exit while it compiles
"""


def races(lab):
    return {" ".join(each["kernels"]): each["confidence"] for each in hazards(lab)}


def test_without_it_these_races_are_all_in_doubt(lab):
    lab.run(program(RACES, ON_TWO_QUEUES), prelude=False)
    assert list(races(lab).values()) == ["possible"] * 6


def test_a_race_is_confirmed_only_where_the_change_is_seen_to_reach_the_other_command(lab):
    serve(lab, RACES, ON_TWO_QUEUES)
    assert races(lab) == {
        "writes": "confirmed",
        "every is_const": "confirmed",
        "even odd": "likely",
        "first_half": "possible",
    }


TAKERS = (
    "".join(
        f"kernel void {name}(global {kind} *data) {{}}"
        for name, kind in {
            **dict.fromkeys(("doubles", "array", "copied", "output", "integers"), "float"),
            **dict.fromkeys(("fits", "pairs", "viewed", "meant", "pooled"), "float"),
            "longs": "unsigned int",
            "bits": "uint",
            "vectors": "int4",
        }.items()
    )
    + "kernel void number(float by) {} kernel void right_number(float by, uint count) {}"
)


def test_an_array_of_another_type_than_the_kernel_takes(lab):
    body = """
        def run(kernel, buffer):
            kernel(queue, (1,), None, buffer)
            return buffer
        run(doubles, ones(8, np.float64))
        run(array, cl.array.empty(queue, 8, np.float64).data)
        blank = cl.Buffer(context, 0, 64)
        cl.enqueue_copy(queue, blank, np.ones(32, np.uint16))
        run(copied, blank)
        read(run(output, cl.Buffer(context, 0, 64)), np.float64)
        run(integers, ones(8, np.int32))
        run(longs, ones(8, np.int64))
        run(number, np.int32(2))

        run(bits, ones(8))
        right_number(queue, (1,), None, np.float32(2), np.int32(2))
        run(fits, ones(8))
        run(pairs, ones(8, np.complex64))
        run(vectors, ones(8, np.uint32))
        run(viewed, cl.array.empty(queue, 8, np.float64).view(np.float32).data)
        with cltrace.expected_errors():
            run(meant, ones(8, np.float64))
        pool = cl.tools.MemoryPool(cl.tools.ImmediateAllocator(queue))
        cl.array.empty(queue, 4, np.float64, allocator=pool)
        run(pooled, cl.array.empty(queue, 8, np.float32, allocator=pool).data)
    """
    serve(lab, TAKERS, body)
    found = {each["kernels"][0]: each for each in hazards(lab) if each["cause"] == "argument_type"}
    assert {kernel: each["confidence"] for kernel, each in found.items()} == {
        **dict.fromkeys(("doubles", "array", "copied", "output", "integers", "longs"), "likely"),
        "number": "likely",
        "bits": "possible",
    }
    assert "`data`" in found["doubles"]["summary"]
    assert "has the type float*, and is given an array of float64" in found["doubles"]["summary"]


def test_zeros_are_of_every_type(lab):
    body = """
        def run(kernel, buffer):
            kernel(queue, (1,), None, buffer)
            return buffer
        def fill(pattern):
            buffer = cl.Buffer(context, 0, 64)
            cl.enqueue_fill_buffer(queue, buffer, pattern, 0, 64)
            return buffer
        def write(array):
            buffer = cl.Buffer(context, 0, 64)
            cl.enqueue_copy(queue, buffer, array)
            return buffer
        for zeros in (fill(np.int32(0)), write(np.zeros(16, np.int32)), filled(np.zeros(8))):
            read(run(fits, zeros))
        right_number(queue, (1,), None, np.int32(0), np.float32(0))

        run(integers, fill(np.int32(1 << 24)))
        run(copied, write(np.arange(16, dtype=np.int32) // 15))
        read(run(output, filled(np.zeros(8))), np.float64)
        run(doubles, cl.Buffer(context, F.USE_HOST_PTR, hostbuf=np.zeros(8)))
    """
    serve(lab, TAKERS, body)

    found = {each["kernels"][0] for each in hazards(lab) if each["cause"] == "argument_type"}
    assert found == {"integers", "copied", "output", "doubles"}


def test_a_host_array_that_changes_before_its_write_is_known_to_have_ended(lab):
    body = """
        host, data, other = np.ones((32, 32), np.float32), ones(1024), ones(1024)
        def write(source=host, **options):
            return cl.enqueue_copy(queue, data, source, is_blocking=False, **options)

        # Each of these is correct.
        write().wait(); host += 1
        pending = write(); queue.finish(); host += 1
        pending = write(); cl.enqueue_copy(queue, host, other)
        pending = [cl.enqueue_copy(queue, host, ones(1024), is_blocking=False), write()]
        queue.finish()
        gate = cl.UserEvent(context)
        pending = write(wait_for=[gate]); host += 1; gate.set_status(0); queue.finish()
        square = dict(buffer_origin=(0, 0), host_origin=(16, 2), region=(16, 4))
        square |= dict(buffer_pitches=(128,), host_pitches=(128,))
        pending = write(**square); host[2:6, 8:] += 1; queue.finish()
        for _ in range(5):
            pending, ended = write(), threading.Event()
            pending.set_callback(0, lambda _: ended.set())
            queue.flush(); ended.wait(); host += 1; queue.finish()

        pending = cl.enqueue_copy(queue, data, host, is_blocking=False)  # wrong
        host[31, 31] = 0; pending.wait()
        pending = cl.enqueue_copy(queue, data, host, is_blocking=False, **square)  # wrong
        host[5, 7] = 0; queue.finish()
        pending = cl.enqueue_copy(queue, data, host, is_blocking=False)  # wrong
        host += 1; queue.flush()
        while pending.command_execution_status: pass
    """
    serve(lab, SCALE, body)

    lines = program(SCALE, body).splitlines()
    found = [each for each in hazards(lab) if each["cause"] == "host_array_changed"]
    assert sorted(int(each["sites"][0].rpartition(":")[2]) for each in found) == [
        number for number, line in enumerate(lines, 1) if line.endswith("# wrong")
    ]
    assert {each["confidence"] for each in found} == {"confirmed"}
