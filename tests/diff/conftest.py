import json
import shutil
import subprocess

import pytest

from cltrace.diff.folders import files_of, runs_in
from cltrace.diff.records import FILE_HEAD, RECORD_HEAD, Kind
from tests.debug.running import program
from tests.diff.scenes import BODY, KERNELS
from tests.support.programs import Lab


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """Each run's file of summaries, and the launches that each scene has."""
    files = []
    for side in "AB":
        lab = Lab(tmp_path_factory.mktemp(f"run-{side}"))
        # No kernel is named, so none has its inputs saved.
        started = lab.command(program(KERNELS, BODY), prelude=False, env={"CLTRACE_DEBUG": "-"})
        started["args"].append(side)
        done = subprocess.run(**started, capture_output=True, timeout=240)
        assert (done.returncode, done.stderr) == (0, "")
        files += files_of(runs_in(lab.folder)[0])
    return files, json.loads(done.stdout)


@pytest.fixture
def folders(scenes, tmp_path):
    """Gives two folders that hold only one scene's launches."""

    def of(scene):
        files, starts = scenes
        for side, file in zip("AB", files, strict=True):
            data, at, count = bytearray(file.read_bytes()), FILE_HEAD.size, 0
            while at < len(data):
                size, kind = RECORD_HEAD.unpack_from(data, at)
                if kind == Kind.LAUNCH and count not in range(*starts[scene]):
                    RECORD_HEAD.pack_into(data, at, size, 99)  # which a reader skips
                at, count = at + size, count + (kind == Kind.LAUNCH)
            shutil.rmtree(tmp_path / side, ignore_errors=True)
            (run := tmp_path / side / "summaries" / "service").mkdir(parents=True)
            (run / file.name).write_bytes(data)
        return tmp_path / "A", tmp_path / "B"

    return of
