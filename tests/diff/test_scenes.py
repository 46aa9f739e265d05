"""What `cltrace diff` says of two real runs."""

import json

import pytest

from tests.support.programs import cltrace


def diff(folders, *options, exit_code):
    return json.loads(cltrace("diff", *folders, "--json", *options, exit_code=exit_code).stdout)


def beyond(folders, *options):
    found = diff(folders, *options, exit_code=3)["first_beyond_tolerance"]
    return found | {"said": " ".join(found["evidence"])}


@pytest.mark.parametrize(
    "scene", ["same", "items_reordered", "items_renamed", "unwritten", "every_kind"]
)
def test_the_same_work_is_identical(folders, scene):
    said = cltrace("diff", *folders(scene)).stdout
    assert said.startswith("Lined up")
    assert said.endswith(": their outputs are identical.\n")


@pytest.mark.parametrize(
    ("scene", "kernel", "argument", "cause", "words"),
    [
        ("scalar", "gain", "out", "scalars", "Its argument `by` is 2.0 in A, and 3.0 in B."),
        ("size", "gain", "out", "sizes", "Its global size is 65536 in A, and 32768 in B."),
        ("source", "edited", "a", "source", "at line 2:   A:  a[0] += 1;   B:  a[0] += 2;"),
        ("upload", "gain", "out", "inputs", "other values in `in`, by the upload at "),
        ("shifted", "unsteady", "out", "kernel", "the same values in another order"),
        ("integers", "count", "out", "kernel", "so the kernel itself gave other values"),
        ("unwritten_and_wrong", "gain", "out", "scalars", "among values 0 to 4,095 of"),
        ("unwritten_and_read", "add", "sum", "kernel", "nothing had written"),
    ],
)
def test_it_says_why_an_output_differs(folders, scene, kernel, argument, cause, words):
    found = beyond(folders(scene))
    assert (found["kernel"], found["argument"], found["cause"]) == (kernel, argument, cause)
    assert words in found["said"]


def test_one_wrong_value_among_many_is_found_and_placed(folders):
    found = beyond(folders("one_value"))
    assert found["values"] == [49_152, 53_247]
    assert found["launch"] == 5  # the earlier scenes' count too
    assert found["advice"] == "cltrace debug --kernel gain:5 --keep -- COMMAND"


def test_an_item_is_named_and_chosen_by_the_advice(folders):
    found = beyond(folders("upload"))
    assert found["item"] == "img_2.cbf"
    assert "app.py:" in found["site"]
    assert found["advice"] == "cltrace debug --kernel gain --item img_2.cbf --keep -- COMMAND"


@pytest.mark.parametrize(
    "scene", ["rounding", "unnamed_work_reordered", "reordered_into_memory_that_held_the_same"]
)
def test_rounding_is_not_identical_and_not_beyond_the_tolerance(folders, scene):
    found = diff(folders(scene), exit_code=0)
    assert found["first_unequal"]["kernel"] == "unsteady"
    assert 1e-7 < found["first_unequal"]["relative"] < 1e-6
    assert (found["first_beyond_tolerance"], found["unmatched"]) == (None, [])
    assert beyond(folders(scene), "--tolerance", "1e-8")["kernel"] == "unsteady"


@pytest.mark.parametrize("scene", ["dead_pixels", "markers_at_both_ends", "small_markers"])
def test_large_markers_do_not_hide_a_difference(folders, scene):
    assert 0.009 < beyond(folders(scene))["relative"] < 0.03


def test_rounding_beside_markers_is_within_the_tolerance(folders):
    assert diff(folders("markers_and_rounding"), exit_code=0)["first_unequal"]


def test_rounding_does_not_bury_a_later_difference(folders):
    found = diff(folders("rounding_then_wrong"), exit_code=3)
    first, real = found["first_unequal"], found["first_beyond_tolerance"]
    assert real["launch"] == first["launch"] + 1
    assert 0.009 < real["relative"] < 0.03
    assert diff(folders("rounding_then_wrong"), "--tolerance", " 5% ", exit_code=0)


def test_a_wrong_item_is_found_in_any_order(folders):
    found = beyond(folders("reordered_and_wrong"))
    assert (found["item"], found["cause"]) == ("img_1.cbf", "kernel")


def test_a_sum_over_work_in_another_order_counts_by_its_end(folders):
    found = diff(folders("gathered_in_another_order"), exit_code=0)
    assert found["not_compared"] == [
        "Not compared: `sum` of add gathers work that came in another order, and ends the same."
    ]


def test_it_says_where_the_runs_did_other_work(folders):
    found = diff(folders("other_work"), exit_code=1)
    alone = [(each["run"], each["launches"], each["item"]) for each in found["unmatched"]]
    assert alone == [("A", 1, "img_2.cbf"), ("B", 1, "img_3.cbf")]


def test_a_skipped_launch_is_no_all_clear(folders):
    said = cltrace("diff", *folders("skipped"), exit_code=1).stdout
    assert "Only B has 1 launch, starting with" in said
    assert said.endswith("The rest was not compared, so the runs may differ.\n")


def test_what_comes_from_unwritten_padding_does_not_count_and_hides_no_other_block(folders):
    found = diff(folders("padding"), exit_code=0)
    assert "`out` of gain differs only in blocks where an input" in found["not_compared"][0]
    assert "the kernel itself" not in " ".join(found["first_unequal"]["evidence"])
    assert diff(folders("padding_into_memory_that_held_the_same"), exit_code=0)["not_compared"]
    assert beyond(folders("padding_then_wrong"))["kernel"] == "unsteady"
