"""What the recorder stores, and folders that cannot be compared."""

import random
import shutil
import stat
from contextlib import closing

import numpy as np
import pytest

from cltrace.diff.folders import KEPT_RUNS, files_of, finish_run, runs_in
from cltrace.diff.records import GREATEST, IS_KNOWN, LEAST, LIMITS, MAGNITUDES
from cltrace.diff.run import Run
from tests.debug.running import SCALE, serve
from tests.support.programs import cltrace


def file_in(folder):
    (file,) = files_of(runs_in(folder)[0])
    return file


def test_the_scan_agrees_with_numpy_on_every_kind_of_number(folders):
    values = np.linspace(-3, 5, 4 * 9001)
    values[[8, 9]] = np.nan, np.inf
    padded = np.where(np.arange(len(values)) % 4 == 3, 0, values).astype("f4")
    given = [values.astype("f2"), values * 1e300, padded, np.arange(-9, 90), None]
    with closing(Run(runs_in(folders("every_kind")[0])[0], "A")) as run:
        ((address, *_),) = run.keys()
        found = run.summaries(run.launch(address).before)

    for summary, array in zip(found, [*given, values[:20].astype("f4")], strict=True):
        assert bool(summary["flags"] & IS_KNOWN) == (array is not None)
        if array is None:
            continue
        counts = len(array), np.isnan(array).sum(), np.isinf(array).sum()
        assert (summary["count"], summary["nans"], summary["infinities"]) == counts
        length = int(summary["block_length"])
        for start, block in zip(range(0, len(array), length), summary["blocks"], strict=False):
            part = array[start : start + length].astype("f8")
            part = part[np.isfinite(part)]
            assert block[MAGNITUDES] == pytest.approx(abs(part).sum(), rel=1e-5)
            assert (block[LEAST], block[GREATEST]) == (part.min(), part.max())
            for limit, below in zip(LIMITS, summary["below"][start // length], strict=True):
                kept = abs(part[abs(part) < limit])
                assert below[::2] == pytest.approx([kept.sum(), kept.max(initial=0)], rel=1e-5)


def test_summaries_are_private(scenes):
    file = scenes[0][0]
    modes = [stat.S_IMODE(each.stat().st_mode) for each in (file, *file.parents[:2])]
    assert modes == [0o600, 0o700, 0o700]


def test_a_long_run_keeps_its_start(lab):
    body = """
        data = ones(64)
        for _ in range(100):
            scale(queue, (64,), None, data, np.float32(1.5))
        print(read(data)[0] > 1e17)
    """
    done = serve(lab, SCALE, body, CLTRACE_SUMMARY_MB=0.02)

    assert done.stdout == "True\n"
    (notice,) = done.stderr.splitlines()
    assert "have reached CLTRACE_SUMMARY_MB" in notice
    assert 15_000 < file_in(lab.folder).stat().st_size < 0.021 * 2**20
    shutil.copytree(lab.folder / "summaries", lab.place / "other" / "summaries")
    said = cltrace("diff", lab.folder, lab.place / "other", exit_code=1).stdout
    assert "Not compared: the later launches of A, which were not stored." in said


def test_a_folder_keeps_its_latest_runs_and_compares_the_last_two(folders, tmp_path):
    files = [file_in(each) for each in folders("scalar")]
    for number in range(KEPT_RUNS + 2):
        (run := tmp_path / "summaries" / f"{99 - number:x}").mkdir(parents=True)
        shutil.copy(files[number == KEPT_RUNS + 1], run / f"{number:016x}-1.summary")
        finish_run(tmp_path, run.name, ["python", "my app.py"])

    assert len(runs_in(tmp_path)) == KEPT_RUNS
    said = cltrace("diff", tmp_path, tmp_path, exit_code=3).stdout
    assert "--keep -- python 'my app.py'\n" in said


def test_folders_that_cannot_be_compared_get_one_line(folders, tmp_path):
    def refusal(*arguments, exit_code=1):
        return cltrace("diff", *arguments, exit_code=exit_code).output.splitlines()[-1]

    shutil.move(folders("source")[0], other := tmp_path / "other")
    a, b = folders("same")
    (empty := tmp_path / "empty").mkdir()
    assert "no launch in common" in refusal(a, other)
    assert "has no summaries; they come from `cltrace debug" in refusal(a, empty)
    assert "No such file" in refusal(tmp_path / "none", a)
    assert "not a folder" in refusal(a, file_in(b))
    assert "holds only one run" in refusal(a, a)
    assert "not a share" in refusal(a, b, "--tolerance", "nan", exit_code=2)
    finish_run(empty, "ab", ["true"])
    assert "it launched no kernel" in refusal(a, empty)
    finish_run(other, "cd", ["true"])  # the run before it is not taken in its place
    assert "it launched no kernel" in refusal(a, other)
    file_in(b).write_bytes(file_in(b).read_bytes()[:100])
    assert "cut short after 0 launches" in refusal(a, b)
    file_in(b).write_bytes(b"CLSUMMAR\2" + bytes(7))
    assert "version 2" in refusal(a, b)
    file_in(b).write_bytes(b"something else entirely")
    assert "not a file of summaries" in refusal(a, b)


def test_a_damaged_file_gives_an_answer_or_one_line(folders):
    a, b = folders("upload")
    whole, chance = file_in(b).read_bytes(), random.Random(0)
    for _ in range(40):
        data = bytearray(whole[: chance.choice([len(whole), chance.randrange(len(whole))])])
        for _ in range(30):
            data[chance.randrange(min(len(data), 20_000))] = chance.randrange(256)
        file_in(b).write_bytes(data)
        result = cltrace("diff", a, b, exit_code=None)
        assert "Lined up" in result.stdout or len(result.output.splitlines()) == 1
