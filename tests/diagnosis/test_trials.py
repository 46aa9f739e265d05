"""Seeded trials of the two statistical claims, through recordings and the whole diagnosis."""

import math
import random
from pathlib import Path

import pytest

from cltrace.diagnosis.sizes import fisher_tail
from cltrace.evidence.evidence import Evidence
from tests.support.programs import KERNELS
from tests.support.scale import scaled
from tests.support.synthetic import Synthetic


def diagnose(process):
    path = Path(process.end())
    with Evidence(path, pytest.fail) as evidence:
        casebook = evidence.casebook
    path.unlink()
    return casebook


def guilty_ranks_first(folder, seed):
    chance = random.Random(seed)
    guilty, process, incidents = chance.choice(KERNELS), Synthetic(folder, ring_mb=6), 0
    popularity = {kernel: chance.uniform(0.2, 0.8) for kernel in KERNELS}
    while incidents < 10:
        queued = [kernel for kernel in KERNELS if chance.random() < popularity[kernel]]
        for kernel in chance.sample(queued, len(queued)):
            process.launch(kernel)
        if guilty in queued and chance.random() < 0.1:
            process.fault()
            incidents += 1
        else:
            process.finish()
    found = diagnose(process).incidents()
    assert len(found) == 10
    firsts = [incident.suspects[0] for incident in found]
    return all(first.kernel == guilty and not first.tied for first in firsts)


def test_the_guilty_kernel_of_six_ranks_first_after_ten_incidents(tmp_path):
    trials = scaled(40, 100)
    wins = sum(guilty_ranks_first(tmp_path, seed) for seed in range(trials))

    print(f"first, alone: {wins} of {trials}")
    assert 100 * wins >= 95 * trials


def test_kernels_that_always_run_together_are_tied(tmp_path):
    process = Synthetic(tmp_path)
    for step in range(30):
        for kernel in ("load", "warp", "store")[: 2 + (step % 2)]:
            process.launch(kernel)
        process.fault() if step % 3 == 0 else process.finish()

    suspects = diagnose(process).incidents()[1].suspects

    assert [(s.kernel, s.rank, s.tied) for s in suspects] == [
        ("load", 1, True),
        ("warp", 1, True),
        ("store", 3, False),
    ]


def verdict(folder, seed, failure_chance):
    chance, process = random.Random(seed), Synthetic(folder)
    for _ in range(300):
        size = int(2 ** chance.uniform(10, 26))
        if chance.random() < failure_chance(size):
            process.refuse("warp", size)
        else:
            process.launch("warp", size)
            process.finish()
    (sizes,) = diagnose(process).sizes()
    return sizes.verdict


def test_failures_that_ignore_size_are_rarely_called_size_dependent(tmp_path):
    verdicts = [verdict(tmp_path, seed, lambda size: 0.08) for seed in range(100)]

    print({name: verdicts.count(name) for name in set(verdicts)})
    assert verdicts.count("size_dependent") <= 5
    assert verdicts.count("size_independent") >= 90


def test_failures_that_grow_with_size_are_called_size_dependent(tmp_path):
    verdicts = {
        verdict(tmp_path, seed, lambda size: 0.5 if size > 2**22 else 0.02) for seed in range(20)
    }

    assert verdicts == {"size_dependent"}


def test_one_failure_is_too_few(tmp_path):
    process = Synthetic(tmp_path)
    for _ in range(5):
        process.launch("warp", 1000)
    process.finish()
    process.refuse("warp", 4000)

    (sizes,) = diagnose(process).sizes()

    assert (sizes.verdict, sizes.largest_ok_bytes, sizes.smallest_failed_bytes) == (
        "too_few",
        1000,
        4000,
    )


@pytest.mark.parametrize(
    ("observed", "drawn", "failures", "total"),
    [(5, 5, 5, 10), (0, 3, 4, 9), (3, 40, 7, 300), (90, 400, 120, 900), (7, 8, 9, 10)],
)
def test_the_fisher_tail_is_exact(observed, drawn, failures, total):
    ways = sum(
        math.comb(failures, count) * math.comb(total - failures, drawn - count)
        for count in range(observed, drawn + 1)
    )

    assert fisher_tail(observed, drawn, failures, total) == pytest.approx(
        ways / math.comb(total, drawn)
    )
