import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from cltrace.doctor.exporter import fetch
from tests.support.drivers import unloadable_driver, without_linker
from tests.support.programs import clean_environment

DEMO = [sys.executable, "-m", "cltrace", "demo"]


def demo(place, *arguments, **settings):
    environment = clean_environment() | settings
    return subprocess.run(
        [*DEMO, *arguments], cwd=place, env=environment, capture_output=True, text=True
    )


def assert_closed(port):
    with pytest.raises(ConnectionRefusedError):
        fetch("127.0.0.1", port, "/healthz")


def test_it_shows_real_failures_and_ends_with_their_diagnosis(lab, simulator):
    earlier = lab.place / "cltrace-demo/run-1/report.html"
    earlier.parent.mkdir(parents=True)
    earlier.write_text("mine")

    done = demo(lab.place, CLTRACE_DISABLE="1", CLTRACE_DIR=str(lab.folder))

    assert (done.returncode, done.stderr) == (0, "")
    lines = done.stdout.splitlines()
    assert len(lines) < 120
    assert re.search(r'^cltrace_errors_total.*"CL_INVALID_BUFFER_SIZE".* 6.0$', done.stdout, re.M)
    assert re.search(r"launch watermark .* pipeline.py:\d+  \[job stamp\]$", done.stdout, re.M)
    assert "size_dependent" in done.stdout
    verdicts = re.findall(r"^(?!Hazard)\S.* \((\w+), (\w+)\)$", done.stdout, re.M)
    # On a busy machine the kernel can crash before the worker has begun to wait for it.
    assert verdicts.pop(2) in (("process_died", "confirmed"), ("process_died", "possible"))
    assert verdicts == [
        ("buffer_too_large", "confirmed"),
        ("launch_limits", "confirmed"),
        ("buffer_overrun", "confirmed"),
        ("buffer_overrun", "confirmed"),
    ]
    assert "cltrace debug --kernel watermark -- <your command>" in done.stdout
    assert "    line 16, in watermark:  frames[row * SIDE + get_global_id(0)] = 255;" in lines
    assert "    line 21, in tint:  frames[at] = palette[frames[at]];" in lines
    assert "work-item (700, 400)" in done.stdout
    assert "(missing_dependency, likely)" in done.stdout
    assert "3 incidents and 1 hazard." in lines
    report = Path(lines[-1].removeprefix("Report: "))
    assert report == lab.place / "cltrace-demo/run-2/report.html"
    assert "watermark" in report.read_text()
    assert earlier.read_text() == "mine"
    assert not lab.recordings()
    assert not list(report.parent.glob("core*"))
    assert_closed(int(re.search(r"127.0.0.1:(\d+)/metrics", done.stdout)[1]))


@pytest.mark.slow
def test_it_serves_until_it_is_ended_and_claims_no_kernel_log(tmp_path):
    command = [*DEMO, "--serve", "--port", "0", "--dir", tmp_path]
    with subprocess.Popen(command, env=clean_environment(), stdout=subprocess.PIPE) as process:
        try:
            said = next(line for line in process.stdout if line.startswith(b"Serving"))
            port = int(re.search(rb":(\d+)/", said)[1])
            page = fetch("127.0.0.1", port, "/metrics")[1]
            assert 'cltrace_source_up{source="kernel_log"} 0.0' in page
            assert fetch("127.0.0.1", port, "/incidents")[0] == 200
        finally:
            process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0
    assert_closed(port)


def test_without_a_driver_or_a_network_it_tells_both_causes_and_makes_nothing(tmp_path):
    (place := tmp_path / "empty").mkdir()
    offline = dict.fromkeys(("XDG_CACHE_HOME", "PIP_FIND_LINKS"), str(tmp_path))

    done = demo(place, **unloadable_driver(tmp_path), **offline, PIP_NO_INDEX="1")

    assert done.returncode == 1
    assert "libdriver.so cannot be loaded (libgone.so: cannot open shared" in done.stderr
    assert "cannot fetch the CPU driver PoCL: pip could not get" in done.stderr.splitlines()[-1]
    assert not list(place.iterdir())


@pytest.mark.slow
def test_it_says_why_the_machines_driver_is_broken_and_takes_the_fetched_one(tmp_path):
    done = demo(tmp_path, **without_linker(tmp_path))

    assert done.returncode == 0, done.stderr
    assert "cannot link with `ld`" in done.stderr
    assert "3 incidents and 1 hazard." in done.stdout


def test_a_port_in_use_is_one_clear_line(tmp_path, simulator):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = demo(tmp_path, "--port", str(port))
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert f"cannot listen on 127.0.0.1:{port}" in line
