import io
import shutil
import subprocess
import sys
import time

from hypothesis import given, settings
from hypothesis import strategies as st

from cltrace.evidence.evidence import Evidence
from cltrace.reporters.perfetto import Timeline
from cltrace.reporters.perfetto.packets import TraceWriter
from cltrace.reporters.perfetto.track_groups import TrackGroup
from tests.export.traces import Decoded
from tests.support import cases
from tests.support.exporter import running_exporter
from tests.support.programs import MIB, cltrace, crash, until_paused
from tests.support.waiting import wait_for


def export(path, tmp_path, *options):
    cltrace("export", path, "--format", "perfetto", "-o", tmp_path / "trace", *options)
    return Decoded((tmp_path / "trace").read_bytes())


def test_every_call_is_a_slice_of_its_own_length(faulted, tmp_path):
    trace = export(faulted.folder, tmp_path)
    found = [(s.name.split()[0], s.details["call"], s.end - s.start) for s in trace.on("thread")]
    calls = faulted.calls()
    assert sorted(found) == sorted((c["api"], c["id"], c["end_ns"] - c["start_ns"]) for c in calls)
    assert set(trace.pids()) == {call["pid"] for call in calls}


def test_a_flow_leads_from_each_enqueue_to_its_command(faulted, tmp_path):
    leaving, arrived = {}, 0
    for mark in export(faulted.folder, tmp_path).marks:
        leaving.update(dict.fromkeys(mark.flows_out, mark))
        for flow in mark.flows_in:
            enqueue, arrived = leaving.pop(flow), arrived + 1
            assert (enqueue.track.split()[0], mark.track.split()[0]) == ("thread", "queue")
            assert enqueue.details["call"] == mark.details["call"]
    assert not leaving
    assert arrived == sum(call["status"] is not None for call in faulted.calls()) > 0


def test_polled_times_are_labelled(faulted, tmp_path):
    commands = export(faulted.folder, tmp_path).on("queue")
    assert "warp (polled)" in {command.name for command in commands}
    assert all("polled" in each.name and "(polled times)" in each.track for each in commands)


def test_the_failure_its_incident_and_the_driver_event_share_a_clock(faulted, tmp_path):
    trace = export(faulted.folder, tmp_path, "--kernel-log", faulted.kernel_log)
    failures = [mark for mark in trace.on("thread") if "(failed: CL_" in mark.name]
    incidents, events = trace.on("incidents"), trace.on("driver events on 0000:00:06.0")
    assert [each.name for each in incidents] == ["Kernel fault"] * 2
    for failure, incident, event in zip(failures, incidents, events, strict=True):
        assert incident.details["code"] == failure.details["code"] < 0
        assert "Xid" in event.details["lines"]
        assert abs(event.start - incident.start) < 10e9
        assert abs(failure.end - incident.start) < 10e9


def test_a_driver_event_whose_time_cannot_be_told_is_reported(faulted, tmp_path):
    log = tmp_path / "dmesg"
    log.write_text(
        "[99999999.000000] NVRM: Xid (PCI:0000:09:00): 79, GPU has fallen off the bus.\n"
    )
    options = ("--format", "perfetto", "-o", tmp_path / "trace", "--kernel-log", log)
    assert "left out 1 driver event" in cltrace("export", faulted.folder, *options).stderr


def test_threads_queues_device_times_and_memory(lab, tmp_path):
    before = time.time_ns()
    lab.run(
        """
        big = allocate(8 * MIB)
        other = cl.CommandQueue(context)
        thread = threading.Thread(target=lambda: kernels["load"](other, (1,), (1,), data).wait())
        thread.start(); thread.join()
        launch("blur").wait()
        big.release()
        """,
        env={"CLTRACE_DEVICE_TIMING": 1},
    )
    trace = export(lab.folder, tmp_path)
    assert len({mark.track for mark in trace.on("thread")}) == 2
    load, blur = trace.on("queue")
    assert (load.name, blur.name) == ("load", "blur")
    assert load.track != blur.track
    assert blur.track.endswith("(device times)")
    assert before < load.start <= load.end <= blur.end < time.time_ns()
    (memory,) = trace.counters.values()
    assert memory[:3] == [4096, 4096 + 8 * MIB, 4096]


def test_a_call_that_never_returned_shows_also_once_its_recording_is_gone(lab, tmp_path):
    with lab.running(cases.FREEZE, env=cases.gpu(lab, slow_kernel="warp")) as process:
        until_paused(process)
        wait_for(lambda: lab.calls()[-1]["api"] == "clFinish", "the wait to begin")
        crash(process)
    with running_exporter(lab) as exporter:
        exporter.wait_until_read(lab)
    shutil.rmtree(lab.state / "recordings")
    for path in (lab.folder, lab.state):
        trace = export(path, tmp_path)
        assert trace.on("thread")[-1].name == "clFinish (never returned)"
        assert trace.on("queue")[-1].name == "warp (unfinished, polled)"
        assert len(trace.on("incidents")) == 1


def test_processes_with_one_pid_stay_apart(faulted):
    file = io.BytesIO()
    timeline = Timeline(file)
    with Evidence(faulted.recordings()[0], print) as evidence:
        evidence.each_recording(timeline.add_recording)
        evidence.each_recording(timeline.add_recording)
    assert len(set(Decoded(file.getvalue()).pids())) == 2


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 40), st.integers(0, 40)), max_size=80), st.booleans())
def test_slices_keep_their_times_however_they_overlap(intervals, nests):
    file = io.BytesIO()
    group = TrackGroup(TraceWriter(file), "group", 0, nests=nests)
    for index, (start, length) in enumerate(intervals):
        group.add(start, start + length, str(index), {})
    group.close()
    marks = Decoded(file.getvalue()).marks
    assert len(marks) == len(intervals)
    for mark in marks:
        start, length = intervals[int(mark.name)]
        is_spilled = mark.track.endswith("ends only")
        expected = (start + length, None) if is_spilled else (start, start + length)
        assert (mark.start, mark.end) == expected
        assert nests or not mark.depth


def test_odd_values_are_encoded():
    file = io.BytesIO()
    trace = TraceWriter(file)
    details = {"negative": -9999, "huge": 2**70, "yes": True, "one": 1, "text": '<"\n\x1b é'}
    trace.mark(trace.track("track"), -1, "bad \udcff", details)
    (mark,) = Decoded(file.getvalue()).marks
    assert (mark.name, mark.start, mark.details) == ("bad ?", 0, details)


def test_it_needs_no_protobuf_and_writes_to_a_pipe(faulted):
    program = "import sys; sys.modules['google'] = None; import runpy; "
    program += "runpy.run_module('cltrace', run_name='__main__')"
    arguments = ["export", faulted.folder, "--format", "perfetto", "-o", "/dev/stdout"]
    assert Decoded(subprocess.check_output([sys.executable, "-c", program, *arguments])).marks
