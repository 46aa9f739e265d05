"""A download's folder appears whole or not at all, and is made once."""

import threading

import pytest

from cltrace.errors import CltraceError
from cltrace.fetch.cache import Download


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "cltrace"


def write_library(folder, _final_folder):
    folder.mkdir()
    (folder / "lib.so").write_text("whole")


def download(install=write_library):
    return Download("thing-1", "a thing", "lib.so", install)


def test_it_is_fetched_once_and_again_if_its_library_is_lost():
    told = []
    library = download().fetch(told.append)
    assert (download().fetch(told.append), len(told)) == (library, 1)

    library.unlink()

    assert download().fetch(told.append).read_text() == "whole"


@pytest.mark.parametrize("ending", [CltraceError("no network"), KeyboardInterrupt()], ids=repr)
def test_a_download_that_breaks_off_leaves_nothing(cache, ending):
    def break_off(folder, final_folder):
        write_library(folder, final_folder)
        raise ending

    with pytest.raises(type(ending)):
        download(break_off).fetch(print)

    assert download().find() is None
    assert [each.suffix for each in cache.iterdir()] == [".lock"]


def test_what_a_killed_download_left_is_removed():
    left = download().folder.with_name(f"{download().folder.name}.partial-old")
    left.mkdir(parents=True)
    download().fetch(print)
    assert not left.exists()


def test_a_second_fetch_waits_for_the_first():
    waiting, found = threading.Event(), []
    second = threading.Thread(
        target=lambda: found.append(download(None).fetch(lambda _: waiting.set()))
    )

    def install(folder, final_folder):
        second.start()
        assert waiting.wait(60)
        write_library(folder, final_folder)

    library = download(install).fetch(print)
    second.join()

    assert found == [library]


def test_a_cache_that_cannot_be_written_is_named(cache):
    cache.touch()
    with pytest.raises(CltraceError, match=f"cannot fetch a thing: .*{cache}.*XDG_CACHE_HOME"):
        download().fetch(print)
