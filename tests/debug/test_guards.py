"""Guard zones: what they catch, and that a program cannot tell that they are there."""

import pytest

from tests.debug.running import SCALE, UNCHECKED, capsules, program, serve
from tests.support.exporter import running_exporter
from tests.support.layer import layer_env

OBSERVE = """
def attempt(make):
    try:
        return make()
    except cl.Error as error:
        return error.code

def facts(buffer, known=()):
    if isinstance(buffer, int):
        return buffer
    parent = buffer.get_info(cl.mem_info.ASSOCIATED_MEMOBJECT)
    return buffer.size, buffer.flags, buffer.offset, parent and parent in known

host = np.arange(1024, dtype=np.float32)
for flags in (0, F.READ_ONLY, F.WRITE_ONLY, F.ALLOC_HOST_PTR, F.HOST_NO_ACCESS, F.HOST_READ_ONLY):
    whole = filled(host, flags)
    print(flags, facts(whole), attempt(lambda: read(whole).sum()))
    for part_flags in (0, F.READ_ONLY, F.READ_WRITE, F.HOST_WRITE_ONLY, F.HOST_NO_ACCESS):
        part = attempt(lambda: whole.get_sub_region(1024, 512, part_flags))
        print(" ", facts(part, [whole]), isinstance(part, int) or attempt(lambda: read(part).sum()))
for origin, size in ((4096, 4), (2048, 2052), (4, 4), (0, 0), (0, 4096)):
    print(origin, size, facts(attempt(lambda: whole.get_sub_region(origin, size))))
for flags, size in ((0, 0), (0, 2**60), (F.READ_ONLY | F.WRITE_ONLY, 4), (F.COPY_HOST_PTR, 4)):
    print(attempt(lambda: cl.Buffer(context, flags, size).size))
print(cl.Buffer(context, 0, queue.device.max_mem_alloc_size).size)

whole = filled(host)
print(attempt(lambda: cl.enqueue_copy(queue, whole, np.zeros(1025, np.float32)).wait()))
part = whole.get_sub_region(1024, 1024)
print(attempt(lambda: part.get_sub_region(0, 128).size))
scale(queue, (256,), None, part, np.float32(3))
scale(queue, (1024,), None, whole, np.float32(2))
both = cl.map_flags.READ | cl.map_flags.WRITE
mapped, _ = cl.enqueue_map_buffer(queue, whole, both, 0, (1024,), np.float32)
print(mapped[250:262])
mapped[0] = 7
mapped.base.release(queue)
cl.enqueue_fill_buffer(queue, whole, np.float32(5), 4, 8)
cl.enqueue_copy(queue, whole, whole, byte_count=16, src_offset=0, dst_offset=4000)
print(read(whole)[[0, 1, 3, 1000, 1001, 1023]])
del whole, mapped
print(read(part).sum(), part.get_info(cl.mem_info.ASSOCIATED_MEMOBJECT).size)

source, target = filled(host), ones(64)
for rows in (3, 7, 8):
    print(attempt(lambda: cl.enqueue_copy(
        queue, target, source, src_origin=(4, 2), dst_origin=(8, 1), region=(12, rows),
        src_pitches=(64,), dst_pitches=(32,)).wait()), read(target)[8:20])
image = cl.image_from_array(context, np.zeros((4, 4), np.float32))
for offset in (16, 192, 196):
    place = {"offset": offset, "origin": (0, 0), "region": (4, 4)}
    print(attempt(lambda: cl.enqueue_copy(queue, image, target, **place).wait()))
    print(attempt(lambda: cl.enqueue_copy(queue, source, image, **place).wait()))
corner = np.zeros((2, 2), np.float32)
cl.enqueue_copy(queue, corner, source, buffer_origin=(16, 0), host_origin=(0, 0), region=(8, 2),
                buffer_pitches=(32,))
cl.enqueue_migrate_mem_objects(queue, [source, target]).wait()
print(corner, read(source)[:70])

in_place = host.copy()
shared = cl.Buffer(context, F.USE_HOST_PTR, hostbuf=in_place)
scale(queue, (1024,), None, shared, np.float32(2)).wait()
print(read(shared).sum())

gate = cl.UserEvent(context)
held = scale(queue, (256,), None, part, np.float32(1), wait_for=[gate])
gate.set_status(cl.command_execution_status.COMPLETE)
held.wait()

pool = cl.tools.MemoryPool(cl.tools.ImmediateAllocator(queue))
block = pool.allocate(4004)
slack = np.ones(cl.MemoryObjectHolder.get_info(block, cl.mem_info.SIZE) // 4, np.float32)
cl.enqueue_copy(queue, block, slack)
scale(queue, (1001,), None, block, np.float32(2))
cl.enqueue_copy(queue, slack, block)
print(len(slack) > 1001, slack[998:])
"""


def test_a_program_sees_the_same_sizes_flags_parts_maps_errors_and_results(lab):
    plain = lab.run(program(SCALE, OBSERVE), prelude=False, traced=False)
    checked = serve(lab, SCALE, OBSERVE)
    assert checked.stdout == plain.stdout
    assert {each["cause"] for each in lab.explain()} <= {"invalid_call", "buffer_too_large"}
    assert capsules(lab.folder) == []


@pytest.mark.parametrize("code", [0, -13])
def test_the_driver_decides_on_a_sub_buffer_that_the_standard_forbids(lab, code):
    body = """
        whole = filled(np.ones(1024, np.float32), F.HOST_READ_ONLY)
        for region in [(0, 512, F.HOST_WRITE_ONLY), (2048, 2052), (4096, 4), (8192, 4)]:
            try:
                whole.get_sub_region(*region)
                print(0)
            except cl.Error as error:
                print(error.code)
    """
    layer = layer_env(sub_buffer_code=code)

    plain = lab.run(program(SCALE, body), prelude=False, traced=False, env=layer)

    assert serve(lab, SCALE, body, **layer).stdout == plain.stdout == f"{code}\n" * 4


STRAYS = (
    SCALE
    + """
kernel void before(global int *data) { data[(int)get_global_id(0) - 2] = 0; }
kernel void copy(global const uchar *from, global uchar *to) {
    to[get_global_id(0)] = from[get_global_id(0)]; }
kernel void add(global double *sums) { sums[get_global_id(0)] += 1; }
kernel void meant(global int *data) { data[get_global_id(0)] = 0; }
"""
)


def test_small_stray_writes_are_caught_at_their_own_launch_and_reach_the_exporter(lab):
    body = """
        data = ones(1000)
        scale(queue, (1000,), None, data, np.float32(2))
        for _ in range(3):
            scale(queue, (1024,), (64,), data, np.float32(2))
        scale(queue, (1000,), None, data, np.float32(2))
        before(queue, (8,), None, cl.Buffer(context, F.HOST_NO_ACCESS, 32))
        copy(queue, (101,), None, ones(100, np.uint8), ones(100, np.uint8))
        add(queue, (1512,), None, ones(1000, np.float64))
        with cltrace.expected_errors():
            meant(queue, (9,), None, ones(8, np.int32))
    """
    with running_exporter(lab) as exporter:
        serve(lab, STRAYS, body, **UNCHECKED)
        exporter.wait_for("cltrace_incidents_total", 4, cause="buffer_overrun")
        assert exporter.value("cltrace_unreadable_files") == 0  # the capsules lie there too
    from_files, from_store = lab.explain(), lab.explain(path=lab.state)
    assert [each["summary"].partition(" (")[0] for each in from_files] == [
        "scale writes 96 bytes past the end of its argument `data`",
        "before writes 8 bytes before the start of its argument `data`",
        "copy writes 1 byte past the end of its argument `to`",
        "add writes 4,096 bytes past the end of its argument `sums`",
    ]
    assert {(each["kind"], each["confidence"]) for each in from_files} == {
        ("violation", "confirmed")
    }
    assert "3 launches from this line did so." in from_files[0]["evidence"]
    assert "may reach further" in " ".join(from_files[3]["evidence"])
    assert [each["id"] for each in from_store] == [each["id"] for each in from_files]
    assert capsules(lab.folder) == [f"{k}-1.capsule" for k in ("add", "before", "copy", "scale")]
    assert not list(lab.state.rglob("*.capsule"))


def test_the_memory_of_released_buffers_is_given_back(lab):
    body = """
        def resident():
            return int(open("/proc/self/statm").read().split()[1]) * 4096
        for turn in range(60):
            whole = ones(2**20)
            part = whole.get_sub_region(0, 1024)
            del whole
            scale(queue, (256,), None, part, np.float32(2))
            scale(queue, (256,), None, ones(2**20), np.float32(2))
            if turn in (10, 59):
                files = os.scandir(os.environ["CLTRACE_DIR"])
                print(resident(), sum(each.stat().st_size for each in files))
    """
    early, late = (map(int, line.split()) for line in serve(lab, SCALE, body).stdout.splitlines())
    assert all(after - before < 40 * 2**20 for before, after in zip(early, late, strict=True))
