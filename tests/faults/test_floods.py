"""Far too much of everything: series, memory and disk stay within the documented limits."""

import os
import signal
import socket
import urllib.error
from contextlib import ExitStack

import pytest

from cltrace.recording import folder
from cltrace_exporter.metrics.catalogue import LABEL_CAPS
from cltrace_exporter.web.connections import MAX_CONNECTIONS
from tests.recording.test_format import BAD_FILES, SAMPLE
from tests.support.exporter import running_exporter
from tests.support.scale import scaled
from tests.support.synthetic import Synthetic
from tests.support.waiting import wait_for

MEMORY_LIMIT = 250e6
STORM = scaled(50_000, 200_000)  # errors; a ring of 10 MB wraps at 20,000


def assert_within_limits(exporter):
    assert exporter.value("process_resident_memory_bytes") < MEMORY_LIMIT
    assert exporter.get("/metrics").count("\n") < 40_000


def test_an_error_storm_is_counted_exactly_and_is_one_incident(lab):
    with running_exporter(lab) as exporter:
        lab.run(f"for _ in range({STORM}): fails(allocate, 0)")
        exporter.wait_until_read(lab)

        assert exporter.value("cltrace_errors_total") == STORM
        assert exporter.value("cltrace_incidents_total") == 1
        assert_within_limits(exporter)
    assert lab.recordings()[0].stat().st_size < 15.5 * 2**20


def test_a_storm_that_outruns_the_exporter_is_counted_exactly(lab):
    """One real program fails too slowly for 100,000 a second, so here they arrive at once."""
    with running_exporter(lab) as exporter:
        process = Synthetic(lab.folder, ring_mb=10)
        exporter.wait_for("cltrace_processes", 1)
        exporter.process.send_signal(signal.SIGSTOP)
        try:
            for _ in range(STORM):
                process.refuse("warp", code=-30)
        finally:
            exporter.process.send_signal(signal.SIGCONT)
        written = process.head
        process.end()
        exporter.wait_until_read(lab)

        assert exporter.value("cltrace_errors_total") == STORM
        assert exporter.value("cltrace_incidents_total") == 1
        assert sum(exporter.value(f"cltrace_records{n}_total") for n in ("", "_lost")) == written
        assert_within_limits(exporter)


def test_a_storm_of_different_errors_opens_only_so_many_incidents(lab):
    process = Synthetic(lab.folder, ring_mb=10)
    for step in range(10_000):
        process.refuse(f"kernel_{step}", code=-100 - step)
    process.end()

    with running_exporter(lab) as exporter:
        exporter.wait_until_read(lab)
        assert exporter.value("cltrace_errors_total") == 10_000
        assert_within_limits(exporter)

    incidents = lab.explain(path=lab.state)
    # Beyond the first 120: one for each of the two codes with a name, and one for all the rest.
    assert (len(incidents), sum(incident["repeats"] for incident in incidents)) == (123, 10_000)


def test_as_many_kernel_names_as_a_recording_holds(lab):
    names, count = scaled((6000, 10_000), (65_535, 100_000))
    process = Synthetic(lab.folder, ring_mb=40)
    for step in range(count):
        process.launch(f"generated_kernel_{step % names}", 1 + step)
        if step % 100 == 99:
            process.finish()
    process.end()

    with running_exporter(lab) as exporter:
        exporter.wait_until_read(lab)
        launches = exporter.samples("cltrace_launches_total", dimension="bytes")
        assert sum(sample.value for sample in launches) == count
        assert len({sample.labels["kernel"] for sample in launches}) == LABEL_CAPS["kernel"] + 1
        assert_within_limits(exporter)
    assert sum(sizes["launches"] for sizes in lab.sizes(path=lab.state).values()) == count


@pytest.mark.slow
def test_thousands_of_short_lived_processes(lab):
    count = scaled(folder.MAX_FILES + 300, 10_000)
    with running_exporter(lab) as exporter:
        for step in range(count):
            process = Synthetic(lab.folder, app=f"app-{step % 500}")
            process.launch("blur")
            process.finish()
            process.end()
        launches = {"api": "clEnqueueNDRangeKernel"}
        wait_for(lambda: len(lab.recordings()) <= folder.MAX_FILES, "pruning", timeout=200)
        exporter.wait_for("cltrace_calls_total", count, **launches)

        assert len(exporter.samples("cltrace_calls_total", **launches)) <= 2 * LABEL_CAPS["app"] + 1
        assert exporter.value("process_open_fds") < 50
        assert_within_limits(exporter)


def test_a_flood_of_commands_that_are_never_waited_for(lab):
    settled, count = scaled((100_000, 300_000), (200_000, 1_000_000))
    program = f"""
        def resident():
            return int(open("/proc/self/statm").read().split()[1]) * 4096
        for step in range({count}):
            marker = cl.enqueue_marker(queue)
            # A driver that falls behind grows by itself. Asking for a status is no wait.
            while step % 1000 == 0 and marker.command_execution_status:
                time.sleep(0.001)
            if step == {settled}:
                early = resident()
        assert resident() < early + 25 * {count - settled}
    """
    with running_exporter(lab) as exporter:
        lab.run(program)
        exporter.wait_until_read(lab)

        assert exporter.value("cltrace_incidents_total") == 0
        assert_within_limits(exporter)


def test_strange_files_are_refused_by_name_and_the_rest_goes_on(lab):
    for number, content in enumerate(BAD_FILES.values()):
        (lab.folder / f"bad-{number}.cltrace").write_bytes(content)
    (lab.place / "elsewhere").write_bytes(SAMPLE)
    (lab.folder / "link.cltrace").symlink_to(lab.place / "elsewhere")
    os.mkfifo(lab.folder / "fifo.cltrace")
    (lab.folder / "folder.cltrace").mkdir()
    with (lab.folder / "huge.cltrace").open("wb") as huge:
        huge.truncate(2**40)
    strange = os.listdir(lab.folder)
    shrinking, healthy = Synthetic(lab.folder), Synthetic(lab.folder)

    with running_exporter(lab) as exporter:
        exporter.wait_for("cltrace_processes", 2)
        os.truncate(shrinking.path, 100)
        healthy.refuse("warp")
        exporter.wait_for("cltrace_errors_total", 1)
        exporter.wait_for("cltrace_unreadable_files", len(strange) + 1)
        causes = [entry["cause"] for entry in exporter.log() if entry["event"] == "skipping a file"]

    names = [os.path.basename(cause.partition(": ")[0]) for cause in causes]
    assert sorted(names) == sorted([*strange, os.path.basename(shrinking.path)])
    assert len(lab.explain()) == 2, "the command follows the link that its user can read"


def test_a_kernel_log_line_of_many_megabytes_hides_no_later_one(lab):
    with running_exporter(lab) as exporter, lab.kernel_log.open("a") as log:
        log.write(f"4,2,2000,-;NVRM: {'x' * 30_000_000}\n")
        log.write("4,3,3000,-;NVRM: Xid (PCI:0000:01:00): 79, GPU has fallen off the bus.\n")
        log.flush()

        exporter.wait_for("cltrace_driver_events_total", 1, kind="lost")
        assert_within_limits(exporter)


def test_slow_and_oversized_requests_are_refused_and_scrapes_go_on(lab):
    with running_exporter(lab) as exporter, ExitStack() as held:
        host, port = exporter.address.split(":")
        for _ in range(2 * MAX_CONNECTIONS):
            slow = held.enter_context(socket.create_connection((host, int(port)), timeout=30))
            slow.sendall(b"GET /metrics HTTP/1.1\r\nX-Slow: ")

        assert "cltrace_exporter_info" in exporter.get("/metrics")
        with pytest.raises((urllib.error.URLError, ConnectionError)):
            exporter.get("/metrics", {"X-Large": "x" * 20_000})
        assert slow.recv(100).startswith(b"HTTP/1.0 408")
        assert exporter.get("/healthz") == "ok\n"
