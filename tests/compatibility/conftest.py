import shutil

import pytest

from tests.compatibility.answers import RELEASE


@pytest.fixture
def released(lab, monkeypatch):
    """The lab, as the current folder, with all that 0.1.0 stored."""
    shutil.unpack_archive(RELEASE / "stored.tar.xz", lab.place)
    monkeypatch.chdir(lab.place)
    return lab
