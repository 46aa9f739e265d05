"""A compiler that crashes, hangs or crawls."""

import os

import pytest

from cltrace.recording import apis, layout
from tests.diagnosis.test_deaths import NO_CORE
from tests.hazards.found import source_at
from tests.support.cases import said
from tests.support.exporter import running_exporter
from tests.support.programs import cltrace
from tests.support.synthetic import Synthetic
from tests.support.waiting import wait_for

LATEST = "cltrace_last_incident_timestamp_seconds"
BUILD = "cl.Program(context, source).build()"
# The compiler waits for the header, which is a FIFO.
HELD_BUILD = f"""
source = '#include "{{}}"\\nkernel void k() {{{{}}}}'
with cltrace.job("set-up", stall_seconds=0.5):
    {BUILD}
"""


@pytest.mark.parametrize(
    ("pragma", "causes"), [("#pragma clang __debug crash", ["compiler_crash"]), ("", [])]
)
def test_a_crash_inside_a_build_is_the_compiler_s(lab, pragma, causes):
    lab.run(f"{NO_CORE}source = 'kernel void k() {{\\n{pragma}\\n}}'\n{BUILD}", exit_code=None)

    found = lab.explain()

    assert [each["cause"] for each in found] == causes
    for crash in found:
        assert (crash["confidence"], source_at(crash["site"])) == ("confirmed", BUILD)
        assert "A retry will do the same" in said(crash, "advice")


@pytest.mark.parametrize(
    ("options", "told"),
    [("-DTILE=16 -cl-mad-enable", "-DTILE=16 -cl-mad-enable"), ("-DX=" + "1" * 600, "111...")],
    ids=["short", "too long"],
)
def test_a_crashed_build_has_its_options(lab, options, told):
    lab.run(
        f"{NO_CORE}cl.Program(context, '#pragma clang __debug crash').build('{options}')",
        exit_code=None,
    )

    (crash,) = lab.explain()

    assert told in said(crash)
    assert "Under cltrace debug" in said(crash, "advice")


@pytest.mark.parametrize("pragma", ["#pragma clang __debug crash", ""])
def test_under_debug_only_a_crashed_build_leaves_its_source(lab, pragma):
    source = f"kernel void k() {{\n{pragma}\n}}"
    program = f"{NO_CORE}cl.Program(context, {source!r}).build('-DTILE=16')"
    lab.run(program, env={"CLTRACE_DEBUG": 1}, exit_code=None)

    saved = list(lab.place.rglob("build-*.cl"))

    assert len(saved) == bool(pragma)
    for path in saved:
        (crash,) = lab.explain()
        assert str(path) in said(crash, "advice")
        assert "cltrace debug" not in said(crash, "advice")
        assert path.read_text().startswith(source)
        assert "// Build options: -DTILE=16" in path.read_text()
        assert path.stat().st_mode & 0o777 == 0o600


def test_a_crash_beside_a_kernel_on_the_cpu_is_not_laid_on_the_compiler(lab):
    program = f"launch('spin'); source = '#pragma clang __debug crash'\n{BUILD}"
    lab.run(NO_CORE + program, exit_code=None)

    assert [each["cause"] for each in lab.explain()] == ["process_died"]


def test_a_long_build_is_an_incident_while_it_lasts_and_after_a_kill(lab):
    os.mkfifo(header := lab.place / "slow.h")
    with lab.running(HELD_BUILD.format(header)):
        (lasting,) = wait_for(lab.explain, "the build to grow long")

    (killed,) = lab.explain()

    assert (lasting["cause"], source_at(lasting["site"])) == ("long_build", BUILD)
    assert (killed["id"], killed["cause"]) == (lasting["id"], "long_build")
    assert "when the process ended" in killed["summary"]


def test_a_long_build_that_ends_well_is_no_incident(lab):
    process = Synthetic(lab.folder, stall_limit_ms=1)
    build = process.begin(apis.NUMBERS["clBuildProgram"])
    process.cells[layout.HEARTBEAT] += 10**9
    with running_exporter(lab) as exporter:
        exporter.wait_for("cltrace_incidents_total", 1, cause="long_build")
        assert exporter.value("cltrace_stalled") == 0, "that one pages"
        assert exporter.value("cltrace_failing", cause="long_build") == 1
        stamped = exporter.value(LATEST)
        process.cells[layout.HEARTBEAT] += 5 * 10**9
        wait_for(lambda: exporter.value(LATEST) > stamped, "its alert to be renewed")
    with running_exporter(lab) as exporter:
        process.end_call(build)
        process.end()
        exporter.wait_until_read(lab)
        assert exporter.samples("cltrace_last_incident_info") == []
        assert [each.value for each in exporter.samples("cltrace_failing")] == [0], "its alert ends"

    for path in (lab.folder, lab.state):
        assert cltrace("explain", path, "--fail").stdout == "No incidents.\n"


@pytest.mark.parametrize(("seconds", "causes"), [(59, []), (61, ["long_build"])])
def test_a_build_is_long_after_a_minute_whatever_the_reader_s_limit(lab, seconds, causes):
    process = Synthetic(lab.folder)
    process.begin(apis.NUMBERS["clBuildProgram"])
    process.cells[layout.HEARTBEAT] += seconds * 10**9
    process.end(clean=False)

    assert [each["cause"] for each in lab.explain("--stall-seconds", 1)] == causes
