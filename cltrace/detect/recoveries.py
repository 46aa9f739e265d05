"""Whether a program went on from a refusal: the same call, asking no more, soon succeeded; or an
installed library caught the error.

A launch must be of the same kernel, and any other call from the same Python function. A caught
error is noticed when Python frees it, so a library that keeps it is not seen to recover.
"""

import numpy as np

from cltrace.recording import codes, layout, records
from cltrace.recording.assembler import Batch
from cltrace.recording.model import Names
from cltrace.recording.records import Mask, Table

_SOON_NS = 2_000_000_000
_MAX_AWAITED = 256
_CAN_ASK_FOR_LESS = (
    *(*codes.MEMORY_CODES, codes.INVALID_BUFFER_SIZE, codes.INVALID_IMAGE_SIZE),
    *(codes.INVALID_WORK_GROUP_SIZE, codes.INVALID_WORK_ITEM_SIZE),
)


class Recoveries:
    def __init__(self, names: Names) -> None:
        self._names = names
        self._read_until_ns = 0  # as of the batch before
        self._awaited: dict[str, Table] = {}  # by incident: refusals that no success has followed

    def await_success(self, incident: str, refusals: Table) -> None:
        """Only for a new incident, or one that has always recovered."""
        first = refusals[0]
        if first["code"] in _CAN_ASK_FOR_LESS or first["site"] != first["user_site"]:
            earlier = self._awaited.pop(incident, refusals[:0])
            self._awaited[incident] = np.concatenate([earlier, refusals], dtype=refusals.dtype)
        if len(self._awaited) > _MAX_AWAITED:
            del self._awaited[next(iter(self._awaited))]

    def is_awaited(self, incident: str) -> bool:
        return incident in self._awaited

    def recovered(self, batch: Batch) -> dict[str, bool]:
        """The incidents whose every refusal is now made good, and whether a library caught it."""
        found = {}
        for incident, refusals in list(self._awaited.items()):
            caught = np.isin(refusals["call"], batch.caught) if len(batch.caught) else False
            left = refusals.compress(~(caught | self._are_made_good(refusals, batch.rows)))
            self._awaited[incident] = left
            if not len(left) or len(left) > _MAX_AWAITED:
                del self._awaited[incident]
            if not len(left):
                found[incident] = bool(np.any(caught))
        if self._awaited:
            self._read_until_ns = int(batch.rows["time"].max(initial=self._read_until_ns))
        return found

    def _are_made_good(self, refusals: Table, rows: Table) -> Mask:
        like = refusals[0]
        is_late = not len(rows) or self._has_passed(refusals)
        if is_late or like["code"] not in _CAN_ASK_FOR_LESS:
            return np.zeros(len(refusals), bool)
        good = (rows["api"] == like["api"]) & (rows["kernel"] == like["kernel"])
        good &= (rows["end"] != 0) & (rows["outcome"] == layout.RETURNED)
        if like["api"] != records.LAUNCH:  # any other code allocates and copies too
            sites = np.unique(rows["site"][good]).tolist()
            own = [site for site in sites if self._function(site) == self._function(like["site"])]
            good &= np.isin(rows["site"], own)
        successes = rows.compress(good)
        if not len(successes):
            return np.zeros(len(refusals), bool)
        successes = successes.take(np.argsort(_by_thread(successes)))
        at = np.searchsorted(_by_thread(successes), _by_thread(refusals))
        after = successes.take(at, mode="clip")
        same = (after["thread"] == refusals["thread"]) & (after["scope"] == refusals["scope"])
        soon = (after["call"] > refusals["call"]) & (after["time"] < refusals["end"] + _SOON_NS)
        return np.asarray(same & soon & (after["bytes"] <= refusals["bytes"]))

    def _has_passed(self, refusals: Table) -> bool:
        return self._read_until_ns > int(refusals["end"][-1]) + _SOON_NS

    def _function(self, number: int) -> tuple[str, str] | None:
        site = self._names.sites.get(int(number))
        return (site.file, site.function) if site else None


def _by_thread(rows: Table) -> Table:
    return np.asarray(rows["thread"].astype(np.uint64) << np.uint64(41) | rows["call"])
