"""The exporter and two applications, each under a numeric uid that has no account.

Other users may be unable to reach this Python, so each process imports first and then drops root.
"""

import os
import socket
import stat
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.service.shipped import UNIT, folder_mode, settings_of
from tests.support.exporter import Exporter
from tests.support.programs import Lab, clean_environment
from tests.support.waiting import free_port, wait_for

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="changing user needs root")

SERVICE, ALICE, BOB = 64101, 64102, 64103

BECOME = """
import os
def become(uid):
    os.setgroups([])
    os.setgid(uid)
    os.setuid(uid)
    os.umask(0o077)
"""
APPLICATION = """
import pyopencl as cl
devices = cl.get_platforms()[0].get_devices()[:1]
become(int(os.environ["UID_TO_BE"]))
context = cl.Context(devices)
try:
    cl.Buffer(context, cl.mem_flags.READ_WRITE, 2**50)
except cl.Error:
    pass
"""
EXPORTER = f"""
import encodings.idna, importlib, pkgutil, cltrace_exporter
from cltrace_exporter.main import main
for module in pkgutil.walk_packages(cltrace_exporter.__path__, "cltrace_exporter."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)
import numpy.ma
become({SERVICE})
main()
"""


@pytest.fixture
def host():
    """Not under tmp_path, which only its owner may enter."""
    with tempfile.TemporaryDirectory(prefix="cltrace-service-") as place:
        os.chmod(place, 0o755)
        lab = Lab(place)
        lab.kernel_log.chmod(0o644)
        lab.state.mkdir()
        state_mode = int(settings_of(UNIT)["StateDirectoryMode"][0], 8)
        for folder, mode in ((lab.folder, folder_mode()), (lab.state, state_mode)):
            os.chown(folder, SERVICE, SERVICE)
            folder.chmod(mode)
        yield lab


def record_as(host, uid, app):
    before = set(host.recordings())
    done = host.run(BECOME + APPLICATION, prelude=False, env={"UID_TO_BE": uid, "CLTRACE_APP": app})
    assert "cltrace:" not in done.stderr
    (made,) = set(host.recordings()) - before
    return made


def can(uid, *command):
    options = {"user": uid, "group": uid, "extra_groups": [], "cwd": "/", "capture_output": True}
    return subprocess.run(command, **options).returncode == 0


@contextmanager
def service(host, **settings):
    """Gives the exporter once it has said that it is ready, and the socket that it notifies."""
    address, log_path = f"127.0.0.1:{free_port()}", host.place / "exporter.log"
    notify_path = host.place / "notify"
    notify_path.unlink(missing_ok=True)
    environment = clean_environment() | {
        "NOTIFY_SOCKET": str(notify_path),
        "WATCHDOG_USEC": "600000",
        "CLTRACE_DIR": str(host.folder),
        "CLTRACE_STATE_DIR": str(host.state),
        "CLTRACE_KERNEL_LOG": str(host.kernel_log),
        "CLTRACE_LISTEN": address,
        "CLTRACE_NVML": "false",
        **settings,
    }
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager, log_path.open("w") as log:
        manager.bind(str(notify_path))
        notify_path.chmod(0o777)
        manager.settimeout(60)
        command = [sys.executable, "-c", BECOME + EXPORTER]
        with subprocess.Popen(command, env=environment, stderr=log, cwd="/") as process:
            try:
                assert manager.recv(100) == b"READY=1"
                exporter = Exporter(process, log_path)
                exporter.address = address
                yield exporter, manager
            finally:
                process.kill()
                print(log_path.read_text())


def stop(exporter, manager):
    # The socket's queue is short, so empty it first.
    manager.setblocking(False)
    with pytest.raises(BlockingIOError):
        list(iter(lambda: manager.recv(100), None))
    manager.settimeout(60)
    exporter.process.terminate()
    while (message := manager.recv(100)) != b"STOPPING=1":
        assert message == b"WATCHDOG=1"
    assert exporter.process.wait(60) == 0
    assert exporter.log()[-1]["event"] == "stopped"
    assert not [entry for entry in exporter.log() if entry["level"] == "error"]


def test_users_cannot_read_or_remove_each_others_recordings(host):
    hers, his = record_as(host, ALICE, "alice"), record_as(host, BOB, "bob")
    for owner, other, path in ((ALICE, BOB, hers), (BOB, ALICE, his)):
        found = path.stat()
        assert (found.st_uid, found.st_gid, stat.S_IMODE(found.st_mode)) == (owner, SERVICE, 0o640)
        assert can(owner, "head", "-c1", path)
        assert not can(other, "head", "-c1", path)
        assert not can(other, "rm", "-f", path)
        assert not can(other, "mv", path, host.folder / "taken")
        assert can(owner, "rm", path)


def test_it_reads_two_users_notifies_stops_and_restarts(host):
    recordings = [record_as(host, ALICE, "alice"), record_as(host, BOB, "bob")]
    for _ in ("start", "restart"):
        with service(host) as (exporter, manager):
            status = Path(f"/proc/{exporter.process.pid}/status").read_text()
            assert f"Uid:\t{SERVICE}\t{SERVICE}\t{SERVICE}" in status
            assert [manager.recv(100) for _ in range(2)] == [b"WATCHDOG=1"] * 2
            for app in ("alice", "bob"):
                exporter.wait_for("cltrace_errors_total", 1, app=app)
                exporter.wait_for("cltrace_incidents_total", 1, app=app)
            assert exporter.value("cltrace_unreadable_files") == 0
            stop(exporter, manager)
        assert host.recordings() == sorted(recordings)
    assert not can(ALICE, "ls", host.state)


def test_it_can_prune_other_users_recordings(host):
    record_as(host, ALICE, "alice")
    with service(host, CLTRACE_KEEP_DAYS="1e-9") as (exporter, _):
        wait_for(lambda: not host.recordings(), "the recording to be pruned")
        assert exporter.value("cltrace_errors_total", app="alice") == 1
