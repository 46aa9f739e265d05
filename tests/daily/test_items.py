"""Which input failed?"""

import json

import pytest

from tests.debug.running import SCALE, debug
from tests.hazards.found import hazards
from tests.support.exporter import running_exporter
from tests.support.programs import cltrace
from tests.support.waiting import wait_for

SCANS = """
with cltrace.job("prepare"):
    launch("load").wait()
for name in ("a.tif", "b.tif", "c.tif"):
    with cltrace.job("Denoise", item=f"/scans/{name}"):
        launch("blur").wait()
        if name == "b.tif":
            with cltrace.job("tile"):
                fails(kernels["warp"], queue, (3,), (2**20,), data)
launch("store").wait()
"""


def launches(lab, *options):
    return [(c["kernel"], c["job"], c["item"]) for c in lab.calls(*options) if c["kernel"]]


def test_calls_and_verdicts_name_their_job_and_item_and_can_be_picked_by_them(lab):
    lab.run(SCANS)

    assert launches(lab) == [
        ("load", "prepare", None),
        ("blur", "Denoise", "/scans/a.tif"),
        ("blur", "Denoise", "/scans/b.tif"),
        ("warp", "tile", "/scans/b.tif"),
        ("blur", "Denoise", "/scans/c.tif"),
        ("store", None, None),
    ]
    (incident,) = lab.explain()
    assert (incident["job"], incident["item"]) == ("tile", "/scans/b.tif")
    assert "job tile, item /scans/b.tif" in cltrace("explain", lab.folder).stdout
    assert "[job Denoise, item /scans/c.tif]" in cltrace("calls", lab.folder).stdout

    assert [kernel for kernel, _, _ in launches(lab, "--job", " denoise ")] == ["blur"] * 3
    assert [kernel for kernel, _, _ in launches(lab, "--item", "B.tif")] == ["blur", "warp"]
    assert [call["item"] for call in lab.calls("--item", "a.tif", "--last", 1)] == ["/scans/a.tif"]
    assert lab.explain("--job", "tile") == lab.explain("--item", "b.tif") == [incident]
    assert cltrace("explain", lab.folder, "--job", "prepare").stdout == (
        "No incidents in job 'prepare'.\n"
    )
    assert "it is empty" in cltrace("explain", lab.folder, "--job", "", exit_code=2).stderr


def test_a_crash_is_filed_under_its_kernel_s_item_and_not_under_the_one_that_came_later(lab):
    program = """
        gate = cl.UserEvent(context)
        with cltrace.job("scan", item="bad.tif"):
            launch("crash", wait_for=[gate])
        with cltrace.job("scan", item="next.tif"):
            gate.set_status(cl.command_execution_status.COMPLETE)
            cl.enqueue_copy(queue, host, data)
    """
    lab.run(program, exit_code=-11)

    (death,) = lab.explain()

    assert (death["job"], death["item"]) == ("scan", "bad.tif")
    assert [each["item"] for each in death["suspects"]] == ["bad.tif"]


def test_many_items_take_no_names_and_an_early_failure_keeps_its_own(lab):
    program = """
        for number in range(70_000):
            with cltrace.job("scan", item=number):
                event = launch("blur")
                if number == 7:
                    fails(kernels["warp"], queue, (3,), (2**20,), data)
            if number % 100 == 99:
                event.wait()
    """
    done = lab.run(program, env={"CLTRACE_RING_MB": 0.5})

    assert done.stderr == ""
    assert [each["item"] for each in lab.explain()] == ["7"]
    assert launches(lab, "--kernel", "blur", "--last", 1) == [("blur", "scan", "69999")]
    assert lab.recordings()[0].stat().st_blocks * 512 < 2**20


def test_any_object_will_do_for_an_item(lab):
    program = r"""
        import pathlib
        for item in (pathlib.Path("/a/b"), b"raw\xff", 0, "a\0b", "id-" + "é" * 400 + ".tif"):
            with cltrace.job("scan", item=item):
                launch("blur").wait()
    """
    lab.run(program)

    path, raw, zero, nul, long = (item for _, _, item in launches(lab))
    assert (path, raw, zero, nul) == ("/a/b", r"raw\udcff", "0", r"a\x00b")
    assert (long[:4], "..." in long, long[-5:], "\ufffd" in long) == ("id-é", True, "é.tif", False)


def test_tasks_that_take_turns_keep_their_own_items(lab):
    program = """
        import asyncio
        async def work(kernel):
            with cltrace.job("scan", item=kernel):
                for _ in range(3):
                    launch(kernel).wait()
                    await asyncio.sleep(0)
        async def outside():
            launch("store").wait()
        async def main():
            await asyncio.gather(work("load"), work("blur"), outside())
        asyncio.run(main())
    """
    lab.run(program)

    assert {(kernel, item) for kernel, _, item in launches(lab)} == {
        ("load", "load"),
        ("blur", "blur"),
        ("store", None),
    }


RACE = """
other = cl.CommandQueue(context)
with cltrace.job("scan", item='say "b".tif'):
    launch("warp")
    cl.enqueue_copy(other, host, data)
queue.finish()
"""


def test_a_hazard_has_the_job_and_item_of_its_first_case(lab):
    lab.run(RACE)

    assert [(each["job"], each["item"]) for each in hazards(lab)] == [("scan", 'say "b".tif')]
    assert len(hazards(lab, "--job", "scan")) == 1
    assert hazards(lab, "--job", "other") == []


@pytest.mark.parametrize("command", ["explain", "hazards"])
def test_fail_trips_on_a_hazard_and_never_passes_on_nothing(lab, command):
    assert "holds no recording" in cltrace(command, lab.folder, "--fail", exit_code=1).stderr
    lab.run("launch('blur').wait()")
    cltrace(command, lab.folder, "--fail")
    (lab.folder / "cut.cltrace").write_bytes(b"CLTRACE\0")
    assert "1 file could not be read" in cltrace(command, lab.folder, "--fail", exit_code=1).stderr

    lab.run(RACE)

    cltrace(command, lab.folder)
    json.loads(cltrace(command, lab.folder, "--fail", "--json", exit_code=3).stdout)


def test_fail_trips_on_an_incident_but_not_on_a_probe_that_recovered(lab):
    lab.run("fails(allocate, 2**50); allocate(MIB)")
    assert [each["recovered"] for each in lab.explain()] == [True]
    cltrace("explain", lab.folder, "--fail")

    lab.run(SCANS)

    cltrace("explain", lab.folder, "--fail", exit_code=3)
    cltrace("explain", lab.folder, "--fail", "--job", "prepare")


def failing_for(items):
    return f"""
        for number in range({items}):
            with cltrace.job("scan", item=f"img-{{number}}.tif"):
                launch("blur").wait()
                if number % 5 == 3:
                    fails(kernels["warp"], queue, (3,), (2**20,), data)
    """


def test_each_item_that_fails_at_one_line_is_named_and_found(lab):
    lab.run(failing_for(15))

    (incident,) = lab.explain()

    assert (incident["item"], incident["repeats"]) == ("img-3.tif", 3)
    assert incident["repeated_in"] == [{"job": "scan", "item": f"img-{n}.tif"} for n in (8, 13)]
    assert "It also happened for item img-8.tif and item img-13.tif." in incident["evidence"]
    cltrace("explain", lab.folder, "--item", "img-13", "--fail", exit_code=3)
    assert cltrace("explain", lab.folder, "--item", "img-12", "--fail").stderr == ""
    with running_exporter(lab) as exporter:
        exporter.wait_for("cltrace_errors_total", 3)
        path = "/incidents?format=json&job=scan&item="
        assert wait_for(lambda: json.loads(exporter.get(path + "IMG-13")), "the incident")
        assert json.loads(exporter.get(path + "img-12")) == []


def test_a_filter_that_may_have_left_something_out_says_so_and_fails_the_gate(lab):
    lab.run(failing_for(1100))

    (incident,) = lab.explain()
    beyond = cltrace("explain", lab.folder, "--item", "img-1098", "--fail", exit_code=1)
    typo = cltrace("hazards", lab.folder, "--job", "scam", "--fail", exit_code=1)

    assert (incident["repeats"], len(incident["repeated_in"])) == (220, 200)
    assert "launch_limits recurred for items that are not kept" in beyond.stderr
    assert "no job 'scam' was recorded (there is scan)" in typo.stderr
    assert "no job 'scam'" in cltrace("calls", lab.folder, "--job", "scam").stderr


def test_stray_reads_and_writes_under_debug_have_their_job_and_item(lab):
    kernels = SCALE + "kernel void peek(global float *a) { a[0] = a[get_global_id(0) + 1]; }"
    body = """
        with cltrace.job("write", item="a.tif"):
            scale(queue, (1024,), None, ones(1000), np.float32(2))
        with cltrace.job("read", item="b.tif"):
            peek(queue, (1,), None, ones(1))
    """
    debug(lab, kernels, body)

    found = [(each["job"], each["item"]) for each in lab.explain()]

    assert found == [("write", "a.tif"), ("read", "b.tif")]


def test_debug_does_not_pass_when_the_kernel_s_name_is_a_typo(lab):
    body = "scale(queue, (8,), None, ones(8), np.float32(2))"
    assert "no kernel scael" in debug(lab, SCALE, body, "--kernel", "scael", exit_code=1).stderr
