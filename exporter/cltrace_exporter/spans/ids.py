"""Trace and span ids that follow from what they name, so that a replay gives the same ones."""

import hashlib

import numpy as np
from numpy.typing import ArrayLike

from cltrace.recording.records import Words


def derived(owner: str, purpose: str, numbers: ArrayLike) -> Words:
    """Evenly spread 64-bit ids, never 0, for the numbered things of a recording or an incident."""
    digest = hashlib.sha256(f"{owner}/{purpose}".encode()).digest()
    seed = np.uint64(int.from_bytes(digest[:8], "big"))
    # SplitMix64: a hash that NumPy can do for a whole batch.
    ids = np.asarray(numbers, np.uint64) * np.uint64(0x9E3779B97F4A7C15) + seed
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        ids = (ids ^ ids >> np.uint64(shift)) * np.uint64(factor)
    mixed: Words = np.maximum(ids ^ ids >> np.uint64(31), np.uint64(1))
    return mixed
