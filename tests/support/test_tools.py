import pytest

from tests.support.tools import require_tool


@pytest.fixture(autouse=True)
def _empty_path(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "path"))


def make_program(path):
    path.parent.mkdir(exist_ok=True)
    path.touch(mode=0o755)
    return path


def test_path_comes_before_the_tools_folder(tmp_path):
    unpacked = make_program(tmp_path / "bin" / "promtool")
    assert require_tool("promtool", tmp_path) == unpacked
    on_path = make_program(tmp_path / "path" / "promtool")
    assert require_tool("promtool", tmp_path) == on_path


def test_tool_is_found_under_its_upstream_name(tmp_path):
    upstream = make_program(tmp_path / "path" / "alertmanager")
    assert require_tool("prometheus-alertmanager", tmp_path) == upstream


@pytest.mark.parametrize(("ci", "outcome"), [("", pytest.skip), ("true", pytest.fail)])
def test_missing_tool_skips_except_in_ci(tmp_path, monkeypatch, ci, outcome):
    monkeypatch.setenv("CI", ci)
    with pytest.raises(BaseException, match="chromium is neither on PATH") as raised:
        require_tool("chromium", tmp_path)
    assert raised.type is outcome.Exception
