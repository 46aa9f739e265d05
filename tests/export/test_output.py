import errno
import shutil

import pytest

from cltrace.errors import CltraceError
from cltrace.output import replacing
from tests.support.programs import cltrace


@pytest.mark.parametrize("form", ["perfetto", "bundle"])
@pytest.mark.parametrize(
    ("target", "said"),
    [("missing/out", "No such file"), (".", "Is a directory"), ("file/out", "Not a directory")],
)
def test_an_unwritable_target_gets_one_line(faulted, tmp_path, form, target, said):
    (tmp_path / "file").touch()
    options = ("--format", form, "-o", tmp_path / target)
    (line,) = cltrace("export", faulted.folder, *options, exit_code=1).stderr.splitlines()
    assert f"{tmp_path / target}: cannot write it ({said}" in line


def test_the_input_is_not_overwritten(faulted, tmp_path):
    recording = shutil.copy(faulted.recordings()[0], tmp_path)
    result = cltrace("export", recording, "--format", "perfetto", "-o", recording, exit_code=1)
    assert "is the input" in result.stderr


def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(tmp_path):
    target = tmp_path / "out"
    target.write_text("earlier")

    def write():
        with replacing(target) as partial:
            partial.write_text("half")
            raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(CltraceError, match="No space left"):
        write()
    assert (list(tmp_path.iterdir()), target.read_text()) == ([target], "earlier")


def test_a_link_and_the_permissions_are_kept(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(0o600)
    link.symlink_to(real)
    with replacing(link) as partial:
        partial.write_text("new")
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (
        True,
        "new",
        0o600,
    )
