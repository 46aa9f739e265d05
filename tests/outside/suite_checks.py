"""A suite must end the same way under cltrace, and its calls must reach Prometheus."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from tests.outside.checked import Checked, checked_in
from tests.outside.drivers import Driver
from tests.outside.hazards import HAZARD_HEADING, Hazards, hazard_columns
from tests.outside.outcomes import Run, differences, run_suite
from tests.outside.suites import Suite, fetch_tests
from tests.outside.traces import (
    FOUND_SOMETHING,
    calls_in_prometheus,
    hazards_in,
    incidents_in,
    tracing_prefix,
)


@dataclass
class SuiteResult:
    suite: Suite
    plain: Run
    traced: Run | None = None
    causes: Counter[str] = field(default_factory=Counter)
    calls: float = 0
    hazards: Hazards | None = None
    checked: Checked | None = None

    HEADING = ("suite", "plain", "traced", "calls in Prometheus", "incidents", *HAZARD_HEADING)

    @property
    def name(self) -> str:
        return self.suite.name

    @property
    def problems(self) -> list[str]:
        found = [] if self.plain.really_ran() else ["most tests did not pass even without cltrace"]
        if self.traced is None:
            return found
        traced = self.traced
        if traced.exit_status == FOUND_SOMETHING and self.hazards and self.hazards.notable:
            traced = replace(traced, exit_status=self.plain.exit_status)
        found += differences(self.plain, traced)
        if not self.calls:
            found.append("Prometheus shows no calls")
        if not self.suite.provokes_failures:
            false_alarms = sorted(self.causes.keys() - {"invalid_call"})
            found += [f"a healthy run was diagnosed with {cause}" for cause in false_alarms]
        return found + (self.hazards.problems if self.hazards else [])

    def row(self) -> list[str]:
        traced = ["-", "-", "-"]
        if self.traced:
            causes = ", ".join(f"{n} {cause}" for cause, n in self.causes.most_common())
            traced = [self.traced.summary(), f"{self.calls:.0f}", causes or "none"]
        return [
            self.suite.requirement,
            self.plain.summary(),
            *traced,
            *hazard_columns(self.hazards),
        ]


def check_suite(
    suite: Suite, driver: Driver, folder: Path, *, plain_only: bool, subcommand: str
) -> SuiteResult:
    fetch_tests(suite)
    recordings = folder / "recordings"
    if plain_only:
        return SuiteResult(suite, run_suite(suite, driver, "plain", folder))
    # Traced first: if anything of cltrace got into pyopencl's caches, the plain run trips on it.
    prefix = tracing_prefix(suite.name, recordings, subcommand)
    traced = run_suite(suite, driver, "traced", folder, prefix)
    plain = run_suite(suite, driver, "plain", folder)
    causes = Counter(each["cause"] for each in incidents_in(recordings))
    calls = calls_in_prometheus(suite.name, recordings, folder)
    return SuiteResult(
        suite,
        plain,
        traced,
        causes,
        calls,
        hazards_in(suite.name, recordings),
        checked_in(folder / f"{suite.name}-traced.log"),
    )
