"""Two owners each release one buffer."""

from pathlib import Path

import pytest

from cltrace.recording import apis, layout
from tests.diagnosis.test_deaths import NO_CORE
from tests.hazards.found import hazards, source_at, verdicts
from tests.support.cases import said
from tests.support.programs import cltrace
from tests.support.synthetic import Synthetic, use

TWO_OWNERS = """
form = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.FLOAT)
launch("blur").wait()
image = cl.Image(context, cl.mem_flags.READ_WRITE, form, shape=(64, 64))
borrowed = cl.Image.from_int_ptr(image.int_ptr, retain={})
borrowed.release()
image.release()
"""
# The view keeps the memory alive, so the second release does no harm at once.
SURVIVED = """
whole = allocate(4096)
view = whole.get_sub_region(0, 1024)
borrowed = cl.Buffer.from_int_ptr(whole.int_ptr, retain=False)
borrowed.release()
whole.release()
"""
CRASH = "import ctypes; ctypes.string_at(8)"


def test_a_crash_in_the_second_release_names_three_lines_and_no_kernel(lab):
    done = lab.run(NO_CORE + TWO_OWNERS.format(False), exit_code=None)
    script = Path(done.args[1]).read_text().splitlines()

    (incident,) = lab.explain()

    assert (incident["cause"], incident["confidence"]) == ("double_release", "confirmed")
    assert (source_at(incident["site"]), incident["suspects"]) == ("image.release()", [])
    made, first = len(script) - 3, len(script) - 1
    assert f"made at {done.args[1]}:{made}." in said(incident)
    assert f"had been released at {done.args[1]}:{first}." in said(incident)


@pytest.mark.parametrize(
    "program",
    [
        TWO_OWNERS.format(True),
        "for _ in range(200): allocate(64).release()",
        """
        whole = allocate(4096)
        view = whole.get_sub_region(0, 1024)
        whole.release()
        view.associated_memobject.release()
        """,
    ],
    ids=["retained", "handles reused", "a view gives its parent back"],
)
def test_one_release_for_each_reference_is_quiet(lab, program):
    lab.run(program)

    assert (lab.explain(), hazards(lab)) == ([], [])


def test_a_second_release_that_is_survived_is_only_a_possible_hazard(lab):
    lab.run(SURVIVED + "os._exit(0)")

    assert verdicts(lab) == [("double_release", "possible")]
    assert cltrace("explain", lab.folder, "--fail").stdout.startswith("No incidents.")


@pytest.mark.parametrize(
    ("then", "cause", "suspects"),
    [
        ("launch('blur').wait();" + CRASH, "double_release", []),
        ("launch('crash').wait()", "process_died", ["crash"]),
    ],
    ids=["nothing in flight", "a kernel is running"],
)
def test_a_later_crash(lab, then, cause, suspects):
    lab.run(NO_CORE + SURVIVED + then, exit_code=None)

    (incident,) = lab.explain()

    assert (incident["cause"], [each["kernel"] for each in incident["suspects"]]) == (
        cause,
        suspects,
    )
    assert "released a second time" in incident["summary"] + said(incident)


@pytest.mark.parametrize(
    ("is_second", "cause"), [(True, "double_release"), (False, "invalid_call")]
)
def test_a_release_that_the_driver_refuses(lab, is_second, cause):
    process, api = Synthetic(lab.folder), apis.NUMBERS["clReleaseMemObject"]
    release = process.begin(api, flags=layout.RELEASED_BEFORE * is_second, uses=[use(1)])
    if is_second:
        calls = [{"call": release, "api": api, "site": process.site}]
        process.hazard("double_release", "possible", calls=calls, buffer=1)
    process.fail(release, api, -38, note={})
    process.end()

    assert [(each["cause"], each["confidence"]) for each in lab.explain()] == [(cause, "confirmed")]
