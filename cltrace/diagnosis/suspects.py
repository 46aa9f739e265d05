"""Ranks suspect kernels across an app's incidents.

Each kernel is scored by how likely the incidents are if it is the one that faults at random.
"""

import math
from collections import Counter
from collections.abc import Mapping

from cltrace.diagnosis.incident import Suspect
from cltrace.recording.calls import Call

# An incident that a kernel has no part in needs a second culprit, which is taken to be this rare.
_SECOND_CULPRIT = 0.01
# Kernels are tied unless one explains the incidents at least this many times better.
_TIE_RATIO = 3.0


class Ranking:
    """Scores each kernel by how likely the incidents are if it is the one that faults at random:
    it must be a suspect in all of them, and the more rarely it runs harmlessly, the better."""

    def __init__(
        self, app: str, sets: list[set[str]], passed: Mapping[tuple[str, str], int]
    ) -> None:
        self.total = len(sets)
        self._app = app
        self._passed = passed
        self._suspected = Counter(kernel for kernels in sets for kernel in kernels)
        runs = sum(self._harmless(kernel) + count for kernel, count in self._suspected.items())
        self._unexplained = math.log(_SECOND_CULPRIT * max(self.total, 1) / max(runs, 1))

    def _harmless(self, kernel: str) -> int:
        return self._passed.get((self._app, kernel), 0)

    def _score(self, kernel: str) -> float:
        suspected = max(self._suspected[kernel], 1)
        rate = suspected / (suspected + self._harmless(kernel))
        return suspected * math.log(rate) + max(self.total - suspected, 0) * self._unexplained

    def rank(self, launches: list[Call]) -> list[Suspect]:
        firsts = {launch.kernel or "": launch for launch in reversed(launches)}
        order = sorted(firsts, key=lambda kernel: (-self._score(kernel), firsts[kernel].id))
        suspects: list[Suspect] = []
        for kernel in order:
            launch = firsts[kernel]
            suspect = Suspect(kernel, launch.id, launch.site, launch.bytes, launch.work_items)
            suspect.user_site = launch.user_site
            suspect.arg_bytes = launch.arg_bytes
            suspect.job = launch.job
            suspect.item = launch.item
            suspect.incidents = max(self._suspected[kernel], 1)
            suspect.harmless_launches = self._harmless(kernel)
            suspect.rank = len(suspects) + 1
            if suspects:
                leader = suspects[suspects[-1].rank - 1]
                if self._score(leader.kernel) - self._score(kernel) < math.log(_TIE_RATIO):
                    suspect.rank = leader.rank
                    suspect.tied = leader.tied = True
            suspects.append(suspect)
        return suspects
