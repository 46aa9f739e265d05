"""`cltrace debug`, from a program's mistake to its line, through the real Oclgrind."""

import json
import re
import stat

import pytest

from tests.debug.running import SCALE, capsules, debug, launch_in, program, serve
from tests.hazards.found import hazards, source_at
from tests.support.programs import Lab, cltrace

pytestmark = pytest.mark.usefixtures("simulator")

MISTAKES = """\
kernel void scale(global float *data, float by) {
    data[get_global_id(0)] *= by;
}
kernel void blur(global const float *in, global float *out, int width) {
    size_t at = get_global_id(1) * width + get_global_id(0);
    out[at] = in[at] + in[at + 1];
}
kernel void shift(global float *out) {
    out[(int)get_global_id(0) - 1] = 0;
}
kernel void scatter(global const int *index, global float *out) {
    out[index[get_global_id(0)]] = 0;
}
kernel void crooked(global uchar *bytes) {
    *(global int *)(bytes + 1) = 7;
}
kernel void tile(global float *out, local float *scratch) {
    scratch[get_local_id(0)] = 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = scratch[0];
}
kernel void sample(read_only image2d_t image, global float *out) {
    int2 at = (int2)(get_global_id(0) + 1, get_global_id(1));
    out[0] = read_imagef(image, at).x;
}
kernel void pooled(global float *data) {
    data[get_global_id(0)] = 0;
}
kernel void tally(global int *sum) {
    sum[0] = get_global_id(0);
}
kernel void healthy(global const float *in, global float *out, int count) {
    if (get_global_id(0) < count) out[get_global_id(0)] = in[get_global_id(0)];
}
"""
ALL_AT_ONCE = """
healthy(queue, (1024,), (64,), ones(1000), ones(1000), np.int32(1000))
scale(queue, (1024,), (64,), ones(1000), np.float32(2))
image = np.ones((512, 512), np.float32)
pixels = filled(image)
blur(queue, image.shape, None, pixels, filled(image), np.int32(512))
shift(queue, (256,), None, ones(256))
index = np.arange(4096, dtype=np.int32)
index[2000] = 4100
scatter(queue, (4096,), (64,), filled(index), ones(4096))
crooked(queue, (1,), None, ones(16, np.uint8))
tile(queue, (64,), (64,), ones(64), cl.LocalMemory(248))
sample(queue, (8, 8), (1, 1), cl.image_from_array(context, image[:8, :8].copy()), ones(1))
pool = cl.tools.MemoryPool(cl.tools.ImmediateAllocator(queue))
pooled(queue, (1002,), None, cl.array.empty(queue, 1001, np.float32, allocator=pool).data)
tally(queue, (64,), (64,), ones(1, np.int32))
array = cl.array.zeros(queue, 64, np.float32)
cl.elementwise.ElementwiseKernel(context, "float *x", "x[i + 1] = 2", "each")(array)
print("the program's own end")
"""


@pytest.fixture(scope="module")
def mistakes(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("mistakes"))
    done = debug(lab, MISTAKES, ALL_AT_ONCE)
    return lab, done, {each["source"]["kernel"]: each for each in lab.explain()}


@pytest.mark.parametrize(
    ("kernel", "argument", "line", "words"),
    [
        ("scale", "data", 2, "writes 96 bytes past the end"),
        ("blur", "in", 6, "reads 4 bytes past the end"),
        ("shift", "out", 9, "writes 4 bytes before the start"),
        ("scatter", "out", 12, "writes 20 bytes past the end"),
        ("crooked", "bytes", 15, "not aligned"),
        ("tile", "scratch", 18, "writes 8 bytes past the end"),
        ("sample", "image", 24, "reads"),
        ("pooled", "data", 27, "writes 4 bytes past the end"),
    ],
)
def test_each_mistake_ends_at_its_line(mistakes, kernel, argument, line, words):
    incident = mistakes[2][kernel]
    cause = "misaligned_access" if kernel == "crooked" else "buffer_overrun"
    assert (incident["cause"], incident["confidence"]) == (cause, "confirmed")
    source = incident["source"]
    assert (source["argument"], source["line"]) == (argument, line)
    assert source["text"] == MISTAKES.splitlines()[line - 1].strip()
    assert words in incident["summary"]


def test_so_does_one_in_generated_source(mistakes):
    incident = mistakes[2]["each"]
    assert "x[i + 1] = 2" in incident["source"]["text"]
    assert "ElementwiseKernel" in source_at(incident["suspects"][0]["user_site"])


def test_the_verdict_has_the_line_the_work_item_and_the_way_to_run_it_again(mistakes):
    lab, done, incidents = mistakes
    assert done.stdout.startswith("the program's own end\n")
    lines = [line.strip() for line in done.stdout.splitlines()]
    at = lines.index(incidents["blur"]["summary"])
    made = lines[at].partition("`in` (1 MiB, made at ")[2].partition("): index")[0]
    assert lines[at].endswith("index 262,144 of 262,144 elements.")
    assert "cl.Buffer(" in source_at(made)
    assert lines[at + 1] == "line 6, in blur:  out[at] = in[at] + in[at + 1];"
    item, launched = lines[at + 2].split("; launched at ")
    assert (item, source_at(launched)[:5]) == ("work-item (511, 511)", "blur(")
    assert lines[at + 3] == f"to run it again: cltrace replay {lab.folder}/blur-1.capsule"


def test_only_bad_launches_leave_a_capsule_and_only_their_owner_reads_it(mistakes):
    lab, _, incidents = mistakes
    assert capsules(lab.folder) == sorted(f"{name}-1.capsule" for name in [*incidents, "tally"])
    assert "healthy" not in incidents
    assert {stat.S_IMODE(path.stat().st_mode) for path in lab.folder.glob("*.capsule")} == {0o600}
    assert not (lab.folder / "unexamined").exists()


def test_a_race_within_a_kernel_is_a_hazard(mistakes):
    (race,) = (each for each in hazards(mistakes[0]) if each["confidence"] != "possible")
    assert (race["cause"], race["kernels"]) == ("data_race", ["tally"])
    assert "line 30, in tally:  sum[0] = get_global_id(0);" in race["evidence"]
    assert [race["source"][key] for key in ("function", "line")] == ["tally", 30]


def test_what_was_not_checked_is_listed(mistakes):
    said = re.search(r"every access of (\d+) of (\d+) launches\n(.*)", mistakes[1].stderr)
    assert int(said[2]) - int(said[1]) == 1
    assert said[3] == "cltrace: 1 launch of sample checked, but for images"


@pytest.mark.parametrize(
    ("kernel", "words"),
    [
        ("scale", "1,024 work-items for 1,000 elements. If the global size is rounded up"),
        ("blur", "one too high"),
        ("shift", "The index is negative"),
        ("scatter", "probably comes from the data"),
        ("crooked", "Use vloadn"),
        ("tile", "given in bytes"),
    ],
)
def test_the_advice_fits_the_case(mistakes, kernel, words):
    assert words in mistakes[2][kernel]["advice"][0]


def test_a_far_write_in_a_program_that_pyopencl_had_cached_ends_at_its_line_in_a_header(lab):
    (lab.place / "far.h").write_text("void put(global int *a) {\n  a[1L << 44] = 1;\n}\n")
    body = f"""
        import pyopencl.characterize
        pyopencl.characterize.has_src_build_cache = lambda device: False
        source = '#include "far.h"\\nkernel void crash(global int *a) {{ put(a); }}'
        place = {str(lab.place)!r}
        built = cl.Program(context, source).build(["-I", place], cache_dir=place)
        print(built._build_duration_info[1], flush=True)
        if "CLTRACE_DEBUG" in os.environ:
            built.crash(queue, (1,), None, ones(4, np.int32))
    """
    twice = f"{program(SCALE, body)}\n{program(SCALE, body)}"
    assert lab.run(twice, prelude=False, traced=False).stdout.split() == ["False", "True"]
    debug(lab, SCALE, body)
    (incident,) = lab.explain()
    assert (incident["kind"], incident["cause"]) == ("violation", "buffer_overrun")
    assert [incident["source"][key] for key in ("file", "line", "argument")] == ["far.h", 2, "a"]


def test_a_healthy_run_passes_on_its_status_and_says_what_was_covered(lab):
    serve(lab, SCALE, "scale(queue, (9,), None, ones(8), np.float32(2))")  # another run's
    body = """
        for count in (8, 8, 16):
            scale(queue, (count,), None, ones(count), np.float32(2))
        gate = cl.UserEvent(context)
        scale(queue, (8,), None, ones(8), np.float32(2), wait_for=[gate])
        gate.set_status(0)
        print(read(ones(1)))
        sys.exit(7)
    """
    done = debug(lab, SCALE, body, "--kernel", "scale,typo", exit_code=7)
    assert done.stdout == "[1.]\n"
    checked, held, typo, replayed, *_, last = done.stderr.splitlines()
    assert checked == "cltrace: checked every access of 3 of 4 launches"
    assert (
        replayed
        == "cltrace: replayed the first and last work-group of 2 first launches on Oclgrind"
    )
    assert "while a user event held work back" in held
    assert typo == "cltrace: the command has no kernel typo; it has scale"
    assert last == "cltrace: found nothing"
    assert launch_in(lab.folder / "scale-1.capsule").examination is None


def test_it_finishes_what_a_service_has_left_and_says_why_a_binary_has_no_line(lab):
    body = """
        source = "kernel void built(global float *a) { a[8] = 0; }"
        binaries = cl.Program(context, source).build().binaries
        cl.Program(context, context.devices, binaries).build().built(queue, (1,), None, ones(8))
        peek(queue, (1,), None, ones(8))
    """
    serve(lab, "kernel void peek(global float *a) {\n a[0] = a[8]; }", body)
    assert [each["source"]["line"] for each in lab.explain()] == [None, 2]
    cltrace("debug", "--dir", lab.folder, exit_code=3)
    binary, peek = lab.explain()
    assert (peek["source"]["line"], peek["capsule"]) == (2, str(lab.folder / "peek-1.capsule"))
    assert (binary["source"]["kernel"], binary["source"]["line"]) == ("built", None)
    assert binary["capsule"] == str(lab.folder / "built-1.capsule")
    assert "binary" in binary["unseen"][0]
    found = json.loads(cltrace("replay", peek["capsule"], "--json", exit_code=3).stdout)
    assert found["findings"][0]["text"] == "a[0] = a[8]; }"


def test_a_command_that_cannot_run(lab):
    result = cltrace("debug", "--dir", lab.folder, "--", "none.py", exit_code=127)
    assert "try: cltrace debug -- python none.py" in result.stderr
    assert "give a command" in cltrace("debug", exit_code=2).stderr


def test_it_never_advises_itself(lab):
    kernel = "kernel void wild(global int *a) { a[1L << 42] = 1; }"
    body = """
        gate = cl.UserEvent(context)  # a launch behind one is not saved
        wild(queue, (1,), None, ones(8, np.int32), wait_for=[gate])
        gate.set_status(cl.command_execution_status.COMPLETE)
        queue.finish()
    """
    done = debug(lab, kernel, body, exit_code=None)

    assert "wild" in done.stdout
    assert "no check of launches while a user event held work back" in done.stderr
    assert "cltrace debug" not in done.stdout
