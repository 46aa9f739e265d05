"""An all-clear is given only when nothing that could hide a failure was lost."""

import random
from collections import Counter

import pytest

from cltrace import read
from cltrace.recording import layout
from cltrace.store.store import FILE_NAME, Store
from tests.support.cases import GIB, gpu, said
from tests.support.exporter import running_exporter
from tests.support.hazard_facts import add_race
from tests.support.programs import cltrace
from tests.support.synthetic import FINISH, LAUNCH, Synthetic

ALL_CLEAR = "No incidents."
SMALL_RING = {"CLTRACE_RING_MB": 0.1}
WRAP = "for _ in range(3000): launch('blur')\nqueue.finish()\n"


def last_line(*arguments, exit_code=0):
    return cltrace(*arguments, exit_code=exit_code).stdout.splitlines()[-1]


def wrap(process):
    for _ in range(process.slots // 2):
        process.launch("blur")
    process.finish()


def after_a_wrap(lab, **words):
    process = Synthetic(lab.folder)
    for name, value in words.items():
        process.cells[getattr(layout, name)] = value
    wrap(process)
    process.end()


def test_a_healthy_service_whose_ring_has_wrapped_is_all_clear(lab):
    lab.run(WRAP, env=SMALL_RING)

    assert last_line("explain", lab.folder, "--fail") == ALL_CLEAR


@pytest.mark.parametrize(
    ("gravity", "words"), [("stall", "a stall"), ("device", "a failure on the device")]
)
def test_a_lost_failure_is_said_by_every_command_and_page(lab, gravity, words):
    after_a_wrap(lab, GRAVEST=layout.GRAVITIES.index(gravity))
    lost = f"pp had {words}, whose records have been overwritten"
    with running_exporter(lab) as exporter:
        exporter.wait_until_read(lab)
        assert lost in exporter.get("/incidents")
        assert lost not in exporter.get("/incidents?app=another") + exporter.get("/hazards")
    cltrace("export", lab.folder, "--format", "bundle", "-o", lab.place / "bundle.zip")

    for path in (lab.folder, lab.state, lab.place / "bundle.zip"):
        gated = cltrace("explain", path, "--fail", exit_code=1)
        assert gated.stdout == f"No incidents in what could be read; a{lost}.\n"
        assert f"cannot check for failures, because a{lost}" in gated.stderr
        assert lost in cltrace("explain", path, "--json").stderr
        assert last_line("hazards", path, "--fail") == "No hazards."
        cltrace("report", path, "-o", lab.place / "report.html")
        page = (lab.place / "report.html").read_text()
        assert (lost in page, "verdict healthy" in page) == (True, False)
        with pytest.warns(UserWarning, match=lost):
            assert read(path).incidents == []


@pytest.mark.parametrize(("noted", "limit"), [("stall", 60), ("none", 1)])
def test_a_reader_with_another_limit_for_a_stall_cannot_tell_after_a_wrap(lab, noted, limit):
    after_a_wrap(lab, GRAVEST=layout.GRAVITIES.index(noted))

    line = last_line("explain", lab.folder, "--fail", "--stall-seconds", limit)

    assert line.endswith("older calls of app are no longer kept, and may have held a stall.")


def test_an_overwritten_error_of_a_new_kind_stops_the_gate_beside_a_recovered_one(lab):
    process = Synthetic(lab.folder)
    process.refuse("warp", code=-52)
    wrap(process)
    process.refuse("blur", 8192, code=-54)
    process.launch("blur")
    process.finish()
    process.end()

    assert [each["recovered"] for each in lab.explain()] == [True]
    line = last_line("explain", lab.folder, "--fail", exit_code=1)
    assert line.endswith("the records of 1 error in app have been overwritten.")


@pytest.mark.parametrize("ring_mb", [10, 0.1], ids=["whole", "wrapped"])
def test_counts_and_rates_are_exact_however_often_the_ring_has_wrapped(lab, ring_mb):
    program = """
        for _ in range(300):
            fails(kernels["blur"], queue, (3,), (2,), data)
            [launch("blur") for _ in range(9)]
            queue.finish()
    """
    lab.run(program, env={"CLTRACE_RING_MB": ring_mb})
    with running_exporter(lab) as exporter:
        exporter.wait_until_read(lab)
        exporter.wait_for("cltrace_launch_failures_total", 300, dimension="bytes")

    for path in (lab.folder, lab.state):
        (incident,), blur = lab.explain(path=path), lab.sizes(path=path)["blur"]
        assert (incident["repeats"], blur["failures"], blur["launches"]) == (300, 300, 3000)
        assert last_line("explain", path) == "1 incident."


@pytest.mark.parametrize(
    ("spoil", "words", "status"),
    [
        (lambda p: p.hazard("from_the_future"), "does not understand 1 hazard in app", 1),
        (lambda p: p.hazard("missing_dependency"), "does not understand 1 hazard in app", 1),
        (lambda p: p.define("library", name="libfft.so"), "some calls of app were not seen", 0),
        (lambda p: p.cells.__setitem__(layout.UNNAMED, 7), "no room to name a line", 0),
    ],
    ids=["unknown kind", "damaged entry", "unseen caller", "no room for names"],
)
def test_what_could_hide_a_hazard_is_in_the_last_line(lab, spoil, words, status):
    process = Synthetic(lab.folder)
    spoil(process)
    process.end()

    for command in ("hazards", "explain"):
        assert words in last_line(command, lab.folder, "--fail", exit_code=status)


@pytest.mark.parametrize(("lines", "is_full"), [(255, False), (260, True)])
def test_a_full_table_of_hazards_is_said(lab, lines, is_full):
    read = "cl.enqueue_copy(queue, host, allocate(4096))"
    lab.run(f"{read}\n" * lines)

    line = last_line(
        "hazards", lab.folder, "--fail", "--ignore", "unwritten_buffer", exit_code=is_full
    )

    assert line.endswith("app had no room to note further hazards (4 cases).") == is_full


@pytest.mark.parametrize(("lines", "is_full"), [(160, False), (163, True)])
def test_possible_hazards_beyond_their_share_of_the_table_are_counted(lab, lines, is_full):
    race = "launch('blur', 1, b := allocate(8)); cl.enqueue_fill_buffer(other, b, one, 0, 4)"
    lab.run("other, one = cl.CommandQueue(context), np.int32(1)\n" + f"{race}\n" * lines)

    line = last_line("hazards", lab.folder, "--fail")

    assert ("app had no room to note further possible hazards (3 cases)" in line) == is_full


def test_a_file_that_could_not_be_read_is_remembered_by_a_store_and_a_bundle(lab):
    Synthetic(lab.folder).end()
    (lab.folder / "cut.cltrace").write_bytes(layout.MAGIC)
    unread = "No incidents in what could be read; 1 file could not be."
    cltrace("export", lab.folder, "--format", "bundle", "-o", lab.place / "bundle.zip")
    with running_exporter(lab) as exporter:
        exporter.wait_for("cltrace_unreadable_files", 1)
        assert unread in exporter.get("/incidents")

    for path in (lab.state, lab.place / "bundle.zip"):
        assert last_line("explain", path, "--fail", exit_code=1) == unread


def test_an_unknown_ending_is_one_line_and_passes_the_gate(lab):
    for pid in (41, 42):
        process = Synthetic(lab.folder, pid=pid)
        process.launch("blur")
        process.end(clean=False)
    with running_exporter(lab) as exporter:
        exporter.wait_until_read(lab)

    for path in (lab.folder, lab.state):
        assert cltrace("explain", path, "--fail").stdout == (
            "No incidents. 2 processes ended without a clean exit, as after SIGTERM or SIGKILL "
            "(the latest is app, pid 42).\n"
        )


AUTOTUNER = """
source = "".join(f"kernel void v{n}(global int *a) {{}}" for n in range(130))
for variant in cl.Program(context, source).build().all_kernels():
    fails(variant, queue, (3,), (2,), data)
"""


def test_a_flood_of_refusals_does_not_take_in_a_fatal_error(lab):
    fatal = "big = [allocate(600 * MIB) for _ in range(2)]; launch('blur', 1, big[0])"
    lab.run(AUTOTUNER + fatal, env=gpu(lab, global_memory=GIB), exit_code=1)

    *refusals, last = lab.explain()

    assert (last["cause"], last["repeats"]) == ("memory_exhausted", 1)
    assert {each["cause"] for each in refusals} == {"launch_limits"}
    assert [each["repeats"] for each in refusals] == [1] * 120 + [10]
    assert ["other lines and kernels" in said(each) for each in refusals[-2:]] == [False, True]


def test_a_flood_keeps_the_causes_of_one_error_code_apart(lab):
    flood = AUTOTUNER.replace("*a)", "*a, local int *b)").replace(
        "(3,), (2,), data", "(1,), (1,), data, cl.LocalMemory(2**30)"
    )
    fatal = "big = [allocate(600 * MIB) for _ in range(2)]; launch('blur', 1, big[0])"
    lab.run(flood + fatal, env=gpu(lab, global_memory=GIB, memory_code=-5), exit_code=1)

    found = Counter((each["cause"], each["code"]) for each in lab.explain())

    assert found == {("launch_limits", -5): 121, ("memory_exhausted", -5): 1}


def flood(process, chance):
    for number in range(chance.choice([3, 150])):
        process.refuse(f"variant{number}", 8192, code=-54, note={})
        process.launch(f"variant{number}")
    process.finish()


def fault(process):
    process.launch("warp")
    process.fault()


def timeout(process):
    process.launch("warp")
    wait = process.begin(FINISH, flags=layout.BLOCKING)
    process.retire(status=-5)
    process.fail(wait, FINISH, -5, note={})
    process.context += 1


def out_of_memory(process):
    process.fail(process.begin(LAUNCH, "large"), LAUNCH, -4, note={})


@pytest.mark.parametrize("seed", range(3))
def test_no_grave_failure_among_floods_wraps_and_restarts_gets_an_all_clear(lab, seed):
    chance, labs = random.Random(seed), []
    graves = [fault, timeout, out_of_memory, add_race, lambda process: None]
    for number, grave in enumerate(graves * 2):
        own = type(lab)(lab.place / str(number))
        steps = [grave, *chance.choices([wrap, lambda p: flood(p, chance)], k=3)]
        chance.shuffle(steps)
        for part in (steps[:2], steps[2:]):  # the service restarts between them
            process = Synthetic(own.folder)
            for step in part:
                step(process)
            process.end(clean=chance.random() < 0.5)
        labs.append((own, grave is not graves[-1], steps))

    for own, has_failed, steps in labs:
        gated = cltrace(
            "explain", own.folder, "--fail", "--ignore", "launch_limits", exit_code=None
        )
        if has_failed:
            assert gated.exit_code in (1, 3), (steps, gated.output)
        else:
            assert gated.exit_code != 3, (steps, gated.output)


def test_a_full_store_sheds_a_flood_of_refusals_before_an_older_fault(lab):
    process = Synthetic(lab.folder)
    fault(process)
    for number in range(100):
        process.refuse(f"variant{number}", code=-54)
    process.end()
    with running_exporter(lab) as exporter:
        exporter.wait_until_read(lab)

    with Store(lab.state / FILE_NAME, writable=True) as store:
        assert len(store.prune(0, store.size_bytes() // 2)) > 10

    assert lab.explain(path=lab.state)[0]["cause"] == "kernel_fault"
