"""`--ignore`: findings that the user has judged, and that trip no gate or alert."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from cltrace import hazards
from cltrace.diagnosis import causes
from cltrace.diagnosis.incident import Incident
from cltrace.errors import CltraceError

_KNOWN = sorted({*causes.CAUSES, *hazards.KINDS})


@dataclass(frozen=True)
class Ignored:
    rules: Sequence[str] = ()  # each CAUSE or CAUSE:KERNEL, in lower case

    @classmethod
    def parse(cls, given: Iterable[str]) -> "Ignored":
        """Each text may hold several, with commas or spaces between."""
        text = re.sub(r"\s*:\s*", ":", ",".join(given))
        return cls([_rule(word) for word in re.findall(r"[^\s,;\"'`]+", text)])

    def has_hazard(self, cause: str, kernels: Iterable[str]) -> bool:
        """A race between two kernels is known by either."""
        return cause in self.rules or any(self._has(cause, kernel) for kernel in kernels)

    def has_incident(self, incident: Incident) -> bool:
        """While another kernel may be at fault, it is not the finding that was judged."""
        kernels = [suspect.kernel for suspect in incident.suspects]
        by_kernel = bool(kernels) and all(self._has(incident.cause, each) for each in kernels)
        return incident.cause in self.rules or by_kernel

    def _has(self, cause: str, kernel: str) -> bool:
        return f"{cause}:{kernel.lower()}" in self.rules


def _rule(word: str) -> str:
    cause, colon, kernel = word.lower().partition(":")
    cause = cause.replace("-", "_")
    if cause not in _KNOWN:
        raise CltraceError(f"{word!r} names no cause; the causes are {', '.join(_KNOWN)}")
    if colon and not kernel:
        raise CltraceError(f"{word!r} names no kernel after its colon")
    return cause + colon + kernel
