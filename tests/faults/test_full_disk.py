"""The exporter starts, and the commands read its state, when the disk is already full."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from cltrace.store.store import FILE_NAME
from tests.faults.test_environment import fill, problems, small_disk, wait_for_source
from tests.health.host import Host
from tests.support.exporter import COMMAND, running_exporter
from tests.support.programs import clean_environment
from tests.support.synthetic import Synthetic
from tests.support.waiting import wait_for

VERSION_1 = Path(__file__).parents[1] / "fixtures" / "version-1" / "state" / FILE_NAME


def fail(lab, app):
    process = Synthetic(lab.folder, app)
    process.refuse("warp", code=-30)
    process.end()


def apps(lab):
    return [each["app"] for each in lab.explain(path=lab.state)]


def never_run(lab):
    pass


def stopped(lab):
    fail(lab, "earlier")
    host = Host(lab)
    host.start()
    host.until(lambda: apps(lab))
    host.stop()


def killed(lab):
    """What it stored is only in the write-ahead log."""
    fail(lab, "earlier")
    with running_exporter(lab) as exporter:
        exporter.wait_until_read(lab)
        exporter.process.kill()


def killed_and_copied(lab):
    killed(lab)
    (lab.state / f"{FILE_NAME}-shm").unlink()


def of_version_1(lab):
    shutil.copy(VERSION_1, lab.state)


@pytest.mark.parametrize("before", [never_run, stopped, killed, killed_and_copied, of_version_1])
def test_it_starts_serves_and_stores_all_once_there_is_room(lab, before):
    with small_disk(lab.state, "8m"):
        before(lab)
        earlier = [] if before is never_run else stored_in_a_copy(lab)
        fill(lab.state)
        assert before is never_run or apps(lab) == earlier
        fail(lab, "meanwhile")

        with running_exporter(lab) as exporter:
            exporter.wait_for("cltrace_incidents_total", 1, app="meanwhile")
            wait_for_source(exporter, "store", 0)
            assert "the disk is full" in problems(exporter)
            assert exporter.value("cltrace_incidents_total", app="earlier") == (
                "earlier" in earlier
            )
            served = json.loads(exporter.get("/incidents?format=json"))
            assert [each["app"] for each in reversed(served)] == earlier == apps(lab)

            (lab.state / "filler.part").unlink()
            wait_for_source(exporter, "store", 1)
            wait_for(lambda: apps(lab) == [*earlier, "meanwhile"], "the new incident to be stored")
            assert exporter.value("cltrace_incidents_total", app="meanwhile") == 1


def stored_in_a_copy(lab):
    """The healthy twin: the same state on a disk with room."""
    copy = shutil.copytree(lab.state, lab.place / "copy")
    found = [each["app"] for each in lab.explain(path=copy)]
    assert found
    return found


def test_what_could_not_be_stored_before_a_stop_is_counted_once_after_it(lab):
    with small_disk(lab.state, "8m"):
        stopped(lab)
        fill(lab.state)
        fail(lab, "meanwhile")
        with running_exporter(lab) as exporter:
            exporter.wait_for("cltrace_incidents_total", 2)
        assert (exporter.process.returncode, apps(lab)) == (0, ["earlier"])
        (lab.state / "filler.part").unlink()
        with running_exporter(lab) as exporter:
            exporter.wait_until_read(lab)
            exporter.wait_for("cltrace_incidents_total", 2)
            assert exporter.value("cltrace_source_up", source="store") == 1
        assert apps(lab) == ["earlier", "meanwhile"]


def test_it_starts_where_not_even_its_folder_can_be_made(lab):
    disk = lab.place / "disk"
    lab.state = disk / "state"
    with small_disk(disk, "8m,nr_inodes=16"):
        with pytest.raises(OSError, match="No space"):
            [(disk / str(number)).touch() for number in range(16)]
        fail(lab, "meanwhile")
        with running_exporter(lab) as exporter:
            exporter.wait_for("cltrace_incidents_total", 1)
            wait_for_source(exporter, "store", 0)
            for filler in disk.glob("[0-9]*"):
                filler.unlink()
            wait_for_source(exporter, "store", 1)
        assert apps(lab) == ["meanwhile"]


def test_a_full_disk_excuses_no_store_that_cannot_be_read(lab):
    with small_disk(lab.state, "8m"):
        stopped(lab)
        with closing(sqlite3.connect(lab.state / FILE_NAME)) as store:
            store.execute("PRAGMA user_version = 99")
        fill(lab.state)
        command = [*COMMAND, "--dir", lab.folder, "--state-dir", lab.state]
        command += ["--listen", "127.0.0.1:0", "--no-nvml", "--kernel-log", lab.kernel_log]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, "upgrade cltrace" in done.stderr) == (1, True)


def test_a_large_older_store_opens_when_the_temporary_folder_is_full_too(lab):
    with small_disk(lab.state, "16m"):
        of_version_1(lab)
        expected = stored_in_a_copy(lab)
        with closing(sqlite3.connect(lab.state / FILE_NAME)) as store, store:
            store.execute("CREATE TABLE ballast AS SELECT ?", [os.urandom(5 * 2**20)])
        fill(lab.state)
        environment = clean_environment() | dict.fromkeys(
            ("TMPDIR", "SQLITE_TMPDIR"), str(lab.state)
        )
        command = [sys.executable, "-m", "cltrace", "explain", "--json", lab.state]
        found = json.loads(subprocess.check_output(command, env=environment))
    assert [each["app"] for each in found] == expected
