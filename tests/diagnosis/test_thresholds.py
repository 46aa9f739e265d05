"""Pure rules, on both sides of each threshold."""

import math
import time
from types import SimpleNamespace

import pytest

from cltrace.detect.workload import BYTES, Bucket, Key
from cltrace.diagnosis.comparison import compare
from cltrace.diagnosis.suspects import Ranking
from cltrace.recording.calls import Call
from tests.support import synthetic
from tests.support.synthetic import Synthetic


@pytest.mark.parametrize(("then", "recovered"), [(4096, True), (8192, True), (8196, False)])
def test_only_a_success_that_asks_for_no_more_is_a_recovery(lab, then, recovered):
    process = Synthetic(lab.folder)
    process.refuse("blur", 8192, code=-4)
    process.launch("blur", then)
    process.finish()
    process.end()

    assert [each["recovered"] for each in lab.explain()] == [recovered]


@pytest.mark.parametrize(("harmless", "ranks"), [(9, [1, 1]), (28, [1, 1]), (30, [1, 2])])
def test_suspects_are_tied_until_one_is_three_times_as_likely(harmless, ranks):
    launches = [Call(n, 1, "launch", 0, kernel=name) for n, name in enumerate(("warp", "blur"))]
    passed = {("app", "warp"): 9, ("app", "blur"): harmless}

    suspects = Ranking("app", [{"warp", "blur"}], passed).rank(launches)

    assert [each.rank for each in suspects] == ranks


@pytest.mark.parametrize(
    ("earlier", "size", "is_stuck"),
    [
        ([4096] * 3, 4096, True),
        ([4096] * 2, 4096, False),
        ([4096] * 3, 8192, False),
        ([], 96 * 4, True),
        ([], 97 * 4, False),
    ],
)
def test_a_timeout_that_size_does_not_explain_advises_debug(
    lab, monkeypatch, earlier, size, is_stuck
):
    ago = [10 * 10**9]
    clock = SimpleNamespace(time_ns=time.time_ns, monotonic_ns=lambda: time.monotonic_ns() - ago[0])
    monkeypatch.setattr(synthetic, "time", clock)
    process = Synthetic(lab.folder)
    for each in earlier:
        process.launch("gather", each)
        process.finish()
    process.launch("gather", size)
    ago[0] -= 5 * 10**9
    process.fault()
    process.end()

    (incident,) = lab.explain("--watchdog-seconds", 5)

    advice = " ".join(incident["advice"])
    assert incident["cause"] == "watchdog_timeout"
    assert ("cltrace debug" in advice, "Shrink the batch" in advice) == (is_stuck, not is_stuck)


def launches_of(count, seconds, standard_error):
    variance = standard_error**2 * (count - 1)
    bucket = Bucket(
        launches=count,
        passed=count,
        timed=count,
        timed_seconds=count * seconds,
        timed_size=count * 4096.0,
        device_seconds=count * seconds,
        squared_seconds=count * (seconds**2 + variance),
        has_sampler=True,
    )
    return {Key("app", "blur", True, "GPU", BYTES, 48): bucket}


# Student's t with the tail of three standard errors is 6.62 for 4 degrees, and 3.01 for 999.
@pytest.mark.parametrize(
    ("count", "standard_errors", "verdict"),
    [(5, 6, "within_noise"), (5, 7, "slower"), (1000, 2.9, "within_noise"), (1000, 3.1, "slower")],
)
def test_few_launches_need_a_larger_change_to_count_as_slower(count, standard_errors, verdict):
    change = standard_errors * math.hypot(0.01, 0.01)

    (row,) = compare(launches_of(count, 1 + change, 0.01), launches_of(count, 1, 0.01)).rows

    assert row.change.verdict == verdict
