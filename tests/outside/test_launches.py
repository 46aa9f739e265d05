"""The comparison must notice a difference; `make outside` alone would never show that it can."""

from collections import Counter

from tests.outside.launches import miscounts, wrong_sites


def test_a_launch_that_is_missed_doubled_or_unnamed_is_a_miscount():
    launches = [{"kernel": name} for name in ("right", "doubled", "doubled", None)]
    assert miscounts(Counter(["right", "doubled", "missed"]), launches) == [
        "doubled: launched 1 times, seen 2 times",
        "missed: launched 1 times, seen 0 times",
        "None: launched 0 times, seen 1 times",
    ]


def test_each_site_must_be_on_its_own_side(tmp_path):
    program = tmp_path / "app.py"
    program.write_text("import blur\nblur.run()  # launches\n")
    own, library = f"{program}:2", "/venv/site-packages/blur/run.py:7"

    assert wrong_sites([{"user_site": own, "site": library}], program, "blur") == []
    assert wrong_sites([{"user_site": library, "site": own}], program, "blur") == [
        f"no launch has user_site {own}",
        f"site {own} is not in blur",
        f"user_site {library} launches nothing",
    ]


def test_every_launch_of_a_library_without_python_must_have_the_programs_line(tmp_path):
    program = tmp_path / "app.py"
    program.write_text("cv2.blur()  # launches\n")
    placed, unplaced = (dict.fromkeys(("site", "user_site"), at) for at in (f"{program}:1", None))

    assert wrong_sites([placed], program, None) == []
    assert wrong_sites([placed, unplaced], program, None) == [
        "only 1 of 2 launches have a Python line"
    ]
