import os

import pytest

from cltrace.recording import folder
from tests.support.programs import cltrace
from tests.support.synthetic import Synthetic, last_active

HOSTILE = '<b>"x"\n\x1b[2J[red]'


@pytest.fixture
def two_processes(lab):
    first, second = Synthetic(lab.folder, pid=11), Synthetic(lab.folder, pid=22)
    for process in (first, second, first):
        process.launch("blur")
        process.finish()
    second.refuse("warp")
    first.end(), second.end()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (("--failed",), [(22, "warp")]),
        (("--kernel", "blur"), [(11, "blur"), (11, "blur"), (22, "blur")]),
        (("--pid", 22), [(22, "blur"), (22, None), (22, "warp")]),
        (("--last", 3), [(11, "blur"), (11, None), (22, "warp")]),
        (("--last", 1, "--kernel", "blur", "--pid", 22), [(22, "blur")]),
        (("--last", 0), []),
    ],
)
def test_filters(lab, two_processes, options, expected):
    assert [(call["pid"], call["kernel"]) for call in lab.calls(*options)] == expected


@pytest.mark.parametrize("command", ["calls", "explain", "sizes", "profile"])
def test_names_stay_text_in_the_terminal(lab, command):
    process = Synthetic(lab.folder, app=HOSTILE)
    process.launch(HOSTILE)
    process.fault()
    process.end()

    output = cltrace(command, lab.folder).output

    assert '<b>"x"\\n\\x1b[2J[red]' in output
    assert "\x1b" not in output


def test_pruning_takes_old_then_healthy_recordings_and_never_live_or_foreign_files(tmp_path):
    def recording(age_days, clean=True):
        path = Synthetic(tmp_path).end(clean)
        last_active(path, os.stat(path).st_mtime - age_days * 86400)
        return os.path.basename(path)

    ancient, died, healthy = recording(9, clean=False), recording(2, clean=False), recording(1)
    live = Synthetic(tmp_path)
    os.posix_fallocate(descriptor := os.open(live.path, os.O_RDWR), 0, 5 * 2**20)
    os.close(descriptor)
    (tmp_path / "foreign.cltrace").write_text("someone's notes")

    assert folder.prune(str(tmp_path)) == [ancient]
    assert folder.prune(str(tmp_path), keep_mb=4.5) == [], "a running one takes no room from them"
    assert folder.prune(str(tmp_path), keep_mb=0.001) == [healthy, died]
    assert sorted(os.listdir(tmp_path)) == [os.path.basename(live.end()), "foreign.cltrace"]


def test_a_process_prunes_at_its_start_when_no_exporter_runs(lab):
    old = Synthetic(lab.folder).end()
    last_active(old, 0)

    lab.run("", env={"CLTRACE_KEEP_DAYS": 1})

    assert len(lab.recordings()) == 1
    assert not os.path.exists(old)


@pytest.mark.parametrize("command", [("report",), ("export", "--format", "bundle")])
def test_no_output_overwrites_a_recording(lab, two_processes, command):
    result = cltrace(*command, lab.folder, "-o", lab.recordings()[0], exit_code=1)

    assert "is a recording" in result.stderr
    assert len(lab.calls()) == 7


def test_an_empty_folder_is_not_called_free_of_incidents(lab):
    assert "No incidents" not in cltrace("explain", lab.folder).stdout


def test_a_kernel_is_found_as_it_is_typed_and_an_exact_name_wins(lab):
    lab.run("""
        launch("warp"); launch("blur")
        cl.Program(context, "kernel void Blur() {}").build().Blur(queue, (1,), None).wait()
    """)

    def found(typed):
        return [call["kernel"] for call in lab.calls("--kernel", typed)]

    assert [found(typed) for typed in (" WARP\n", "blur ", "Blur")] == [
        ["warp"],
        ["blur"],
        ["Blur"],
    ]
    assert found("BLUR") == ["blur", "Blur"]
