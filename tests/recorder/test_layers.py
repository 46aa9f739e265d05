"""`make lint` holds the recorder's folders to their order."""

import runpy
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
complaints = runpy.run_path(str(CHECKOUT / "scripts/check_includes.py"))["complaints"]


@pytest.mark.parametrize(
    ("source", "header", "complaint"),
    [
        ("opencl/new.c", "file/names.h", None),
        ("hooks/new.c", "debug/debug.h", None),
        ("debug/new.c", "debug/guards.h", None),
        ("file/new.h", "opencl/api.h", "may use only base, file"),
        ("file/new.c", "base/../hooks/life.h", "may use only base, file"),
        ("hooks/new.c", "debug/guards.h", "the one way into debug is debug/debug.h"),
        ("new.c", "base/text.h", "is in none of the layers"),
    ],
)
def test_a_folder_uses_only_those_below_it(tmp_path, source, header, complaint):
    (tmp_path / source).parent.mkdir(exist_ok=True)
    (tmp_path / source).write_text(f'#include "{header}"\n')

    found = complaints(tmp_path)

    assert [complaint in each for each in found] == ([True] if complaint else [])
