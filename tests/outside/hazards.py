"""Other projects are taken to be correct, so a hazard above `possible` is a false alarm."""

from dataclasses import dataclass
from typing import Any, NamedTuple

HAZARD_HEADING = ("hazards", "possible")


class KnownBug(NamedTuple):
    project: str  # the suite's or program's name
    cause: str
    site: str  # the end of one of the hazard's sites, such as "test_wrapper.py:120"
    reason: str  # why it is a real bug there


KNOWN_BUGS = (
    KnownBug("openmm", "data_race", "on_openmm.py:16", "all read dt[0], while one writes its x"),
    KnownBug("openmm", "non_finite", "on_openmm.py:14", "its probe takes exp() of 92 and more"),
    KnownBug("silx-codec", "buffer_overrun", "byte_offset.py:289", "`<=` for `<` in its bound"),
    KnownBug("pyopencl", "argument_type", "test_wrapper.py:436", "float64 values for a float *"),
    KnownBug("pyopencl", "unwritten_buffer", "test_wrapper.py:1502", "saves a new output buffer"),
    *(
        KnownBug("pyopencl", "unwritten_buffer", f"test_wrapper.py:{line}", "copies a new image")
        for line in (1529, 1556, 1559)
    ),
)


@dataclass(frozen=True)
class Hazards:
    project: str
    found: list[dict[str, Any]]  # as `cltrace hazards --json` gives them
    known_bugs: tuple[KnownBug, ...] = KNOWN_BUGS

    @property
    def notable(self) -> list[dict[str, Any]]:
        return [each for each in self.found if each["confidence"] != "possible"]

    @property
    def problems(self) -> list[str]:
        return [
            f"{each['cause']} ({each['confidence']}) is no known bug: {each['summary']}"
            for each in self.notable
            if not self._is_known(each)
        ]

    def unexplained(self, incidents: list[dict[str, Any]]) -> list[str]:
        """The causes of the incidents that are no known bug."""
        sites = ({"sites": [x["site"] or "" for x in each["suspects"]]} for each in incidents)
        pairs = zip(incidents, sites, strict=True)
        return [each["cause"] for each, site in pairs if not self._is_known(each | site)]

    def _is_known(self, hazard: dict[str, Any]) -> bool:
        return any(
            (bug.project, bug.cause) == (self.project, hazard["cause"])
            and any(site.endswith(bug.site) for site in hazard["sites"])
            for bug in self.known_bugs
        )


def hazard_columns(hazards: Hazards | None) -> list[str]:
    if hazards is None:
        return ["-", "-"]
    return [str(len(hazards.notable)), str(len(hazards.found) - len(hazards.notable))]
