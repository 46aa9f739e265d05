import os
from types import SimpleNamespace

import pytest

from cltrace.doctor.folder import check_folder, check_space


@pytest.mark.parametrize(
    ("mode", "is_shared", "status"),
    [
        (0o3777, True, "ok"),
        (0o2777, True, "failed"),
        (0o1777, True, "failed"),
        (0o0750, True, "warning"),
        (0o0700, False, "ok"),
        (0o0777, False, "failed"),
        (0o1777, False, "warning"),
    ],
)
def test_the_mode_is_judged(tmp_path, mode, is_shared, status):
    folder = tmp_path / "recordings"
    folder.mkdir()
    folder.chmod(mode)
    found, _ = check_folder(folder, shared=folder if is_shared else tmp_path / "shared")
    assert found.status == status
    assert f"{mode:04o}" in found.finding
    assert bool(found.remedy) == (status != "ok")


def test_a_missing_folder_is_fine_and_is_not_made(tmp_path):
    found, _ = check_folder(tmp_path / "not/yet", shared=tmp_path / "shared")
    assert found.status == "ok"
    assert not os.listdir(tmp_path)


def test_a_missing_shared_folder_fails(tmp_path):
    (found,) = check_folder(tmp_path / "shared", shared=tmp_path / "shared")
    assert found.status == "failed"
    assert "systemd-tmpfiles" in found.remedy


def test_a_file_in_the_way_fails(tmp_path):
    (tmp_path / "file").touch()
    (found,) = check_folder(tmp_path / "file/below", shared=tmp_path / "shared")
    assert (found.status, found.finding) == ("failed", f"{tmp_path}/file is not a folder")


@pytest.mark.parametrize(("free_mib", "status"), [(10, "failed"), (100, "warning"), (1000, "ok")])
def test_the_space_is_judged(tmp_path, free_mib, status):
    disk = SimpleNamespace(f_blocks=2000, f_bavail=free_mib, f_frsize=2**20)
    assert check_space(tmp_path, disk).status == status
