"""The first NaN or Inf, and programs that mean theirs."""

import json

import pytest

from cltrace.capsule.model import BY_KERNEL, BY_SCALAR, MEANT, OPERATION, STORE, NonFinite
from cltrace.capsule.non_finite import confidence_of
from cltrace.replay.tracing import judge
from tests.debug.running import capsules, debug, launch_in, serve
from tests.hazards.found import hazards
from tests.support.programs import cltrace

KERNELS = """\
#define I get_global_id(0)
kernel void absorb(global const float *raw, global float *img, float dark) {
    float value = log(raw[I] - dark);
    img[I] = 2 * value;
}
kernel void copy(global const float *in, global float *out) { out[I] = in[I]; }
kernel void gain(global float *data, float by) { data[I] *= by; }
kernel void fill(global float *out, float with) { out[I] = with; }
kernel void least(global const float *in, global float *best) { best[0] = fmin(best[0], in[I]); }
kernel void skip(global const float *in, global float *out) { out[I] = isnan(in[I]) ? 0 : in[I]; }
typedef struct { float x; int id; } point;
kernel void by_value(point p, global float *out) { out[I] = p.x; }
kernel void field(global const point *in, global float *out) { out[I] = in[I].x; }
kernel void spare(global const float *unused, global float *data) { data[I] = log(-data[I]); }
"""
ARRAYS = """
n, f4, nan = 64, np.float32, np.float32("nan")
def run(kernel, *arguments, size=n):
    kernel(queue, (size,), (1,), *arguments)
pool = cl.tools.MemoryPool(cl.tools.ImmediateAllocator(queue))
def recycled(holding):
    cl.enqueue_copy(queue, block := pool.allocate(4 * n), np.full(n, holding, f4))
    del block
    return pool.allocate(4 * n)
def blank():
    return cl.Buffer(context, 0, 4 * n)
def spoiled(by=nan):
    return filled(np.where(np.arange(n) == 40, by, 7).astype(f4))
"""
FRAMES = """
for number in range(4):
    with cltrace.job("frame", item=f"img_{number}.cbf"):
        run(absorb, spoiled(1 if number == 2 else 8), img := blank(), f4(5))
        run(copy, img, out := blank())
        run(gain, filled(read(out)), f4(2))
"""


def found_in(lab):
    every = json.loads(cltrace("hazards", lab.folder, "--json").stdout)
    return [each for each in every if each["cause"] == "non_finite"]


def test_the_first_nan_has_its_line_and_those_who_pass_it_on_are_no_finding(lab):
    said = debug(lab, KERNELS, ARRAYS + FRAMES).stdout

    assert "absorb made 1 NaN value in `img`, from finite inputs (item img_2.cbf)" in said
    assert "line 3, in absorb:  float value = log(raw[I] - dark);" in said
    assert "work-item (40)" in said
    ((confidence, kernels),) = [(each["confidence"], each["kernels"]) for each in found_in(lab)]
    assert (confidence, kernels, capsules(lab.folder)) == (
        "likely",
        ["absorb"],
        ["absorb-1.capsule"],
    )


def test_an_inf_that_recycled_memory_held_is_a_finding_only_if_the_launch_made_it_again(lab):
    body = """
run(copy, ones(n), recycled(-np.inf), size=9)
run(absorb, spoiled(5), recycled(-np.inf), f4(5))
"""
    said = debug(lab, KERNELS, ARRAYS + body).stdout

    assert "absorb left 1 Inf value in `img`, and made some from finite operands" in said
    assert capsules(lab.folder) == ["absorb-1.capsule"]


def test_an_overflow_of_what_unwritten_memory_held_is_only_possible(lab):
    debug(lab, KERNELS, ARRAYS + "run(gain, recycled(3e38), f4(2))", exit_code=0)

    (found,) = json.loads(cltrace("hazards", lab.folder, "--json", "--all").stdout)
    assert (found["cause"], found["confidence"]) == ("non_finite", "possible")
    assert "had never been written" in " ".join(found["evidence"])


def test_the_recorder_keeps_no_capsule_of_fills_masks_minima_or_unwritten_memory(lab):
    body = """
        blank = lambda: recycled(0)  # whatever the allocator last had there
        run(fill, mask := blank(), nan)
        run(copy, mask, blank())
        cl.enqueue_fill_buffer(queue, preset := blank(), nan, 0, 4 * n)
        run(copy, ones(n), preset)
        run(skip, spoiled(), blank())
        run(least, ones(n), filled(np.full(1, np.inf, f4)))
        run(least, ones(n), filled(np.array([np.inf, 0, np.inf], f4)))
        run(copy, recycled(nan), blank(), size=9)
        with cltrace.expected_errors():
            run(absorb, ones(n), blank(), f4(5))

        # These may not be meant.
        run(skip, ones(n), blank())
        run(skip, spoiled(), blank())
        run(gain, ones(n), nan)
        run(by_value, (points := np.array([(nan, 1)] * n, "f4,i4"))[0], blank())
        run(field, filled(points), blank())
        run(spare, cl.Buffer(context, 0, 4), ones(n))
    """
    serve(lab, KERNELS, ARRAYS + body.replace("\n        ", "\n"))

    found = {each["kernels"][0]: each for each in found_in(lab)}
    kept = ["by_value", "field", "gain", "skip", "spare"]
    assert capsules(lab.folder) == [f"{each}-1.capsule" for each in kept]
    assert "may have come in with `p`, whose type" in found["by_value"]["summary"]
    assert "may have come in with `in`, whose type" in found["field"]["summary"]
    assert "spare made 64 NaN values in `data`" in found["spare"]["summary"]
    assert {each["confidence"] for each in found.values()} == {"possible"}
    assert "skip was given 1 NaN value in `in`, by the upload at " in found["skip"]["summary"]
    assert "and its scalar `by` is not finite" in found["gain"]["summary"]


@pytest.mark.slow
def test_fast_math_is_blamed_and_what_the_source_spells_out_is_quiet(lab):
    body = '''
        build("""kernel void pull(global const float *x, global float *force) {
            float term = (x[get_global_id(0)] - x[3]) / (x[1] - x[2]);
            force[get_global_id(0)] = term == term ? term : 0.0f; }""", ["-cl-fast-relaxed-math"])
        pull(queue, (8,), (1,), ones(8), ones(8))
        masked(queue, (8,), (1,), ones(8), ones(8))
    '''
    masked = """kernel void masked(global const float *x, global float *out) {
        float ratio = (x[0] - 1) / (x[1] - 1);
        out[get_global_id(0)] = get_global_id(0) % 2 ? NAN : isnan(ratio) ? -INFINITY : ratio; }"""
    said = debug(lab, masked, body).stdout

    assert "They go without -cl-fast-relaxed-math" in said
    assert [each["kernels"] for each in hazards(lab)] == [["pull"]]
    assert launch_in(lab.folder / "pull-1.capsule").non_finite.trace.line == 2
    assert not (lab.folder / "masked-1.capsule").exists()


def note(line):
    return {"file": 0, "line": line, "work_item": [0]}


@pytest.mark.parametrize(
    ("source", "may_be_meant", "notes", "how", "line", "confidence"),
    [
        (BY_KERNEL, True, {"STORED NaN": 4, "MEANT NaN": 5}, OPERATION, 4, "likely"),
        (BY_KERNEL, True, {"MADE NaN": 4, "MEANT NaN": 5}, MEANT, None, None),
        (BY_KERNEL, False, {"SHARED Inf": 4, "UNEXPLAINED NaN": 9}, OPERATION, 4, "likely"),
        (BY_KERNEL, False, {"MADE NaN": 4}, OPERATION, 4, "likely"),
        (BY_KERNEL, False, {"UNEXPLAINED NaN": 9}, STORE, 9, "likely"),
        (BY_KERNEL, True, {"UNEXPLAINED NaN": 9}, STORE, 9, None),
        (BY_KERNEL, False, {}, "", None, "possible"),
        (BY_SCALAR, False, {"UNEXPLAINED NaN": 9}, MEANT, None, None),
        (BY_SCALAR, False, {"UNEXPLAINED NaN": 9, "PASSED_ON NaN": 2}, "", 2, "possible"),
        ("untyped", False, {"UNEXPLAINED NaN": 9}, STORE, 9, "possible"),
        ("untyped", False, {"STORED NaN": 4}, OPERATION, 4, "likely"),
        ("unknown", False, {"UNEXPLAINED NaN": 9}, STORE, 9, None),
        ("unknown", False, {"STORED NaN": 4}, OPERATION, 4, "likely"),
    ],
)
def test_what_a_replays_notes_amount_to(source, may_be_meant, notes, how, line, confidence):
    found = NonFinite(source, 0, 1, 0, may_be_meant=may_be_meant)
    trace = judge(found, {name: note(at) for name, at in notes.items()})
    assert (trace.how, trace.line) == (how, line)
    assert confidence_of(NonFinite(**vars(found) | {"trace": trace})) == confidence
