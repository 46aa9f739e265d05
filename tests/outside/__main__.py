"""Check that other projects' tests end the same way under cltrace, and that it saw their calls."""

import argparse
import shutil
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from tests.outside.outcomes import Run, differences, run_suite
from tests.outside.suites import OUTSIDE_FOLDER, SUITES, Suite, fetch_suites
from tests.outside.traces import calls_in_prometheus, incident_causes, tracing_prefix
from tests.support.tools import find_tool

RESULTS_FOLDER = OUTSIDE_FOLDER / "results"


@dataclass
class Result:
    suite: Suite
    plain: Run
    traced: Run | None = None
    causes: Counter[str] = field(default_factory=Counter)
    calls: float = 0

    def problems(self) -> list[str]:
        found = [] if self.plain.really_ran() else ["most tests did not pass even without cltrace"]
        if self.traced is None:
            return found
        found += differences(self.plain, self.traced)
        if not self.calls:
            found.append("Prometheus shows no calls")
        if not self.suite.provokes_failures:
            false_alarms = sorted(self.causes.keys() - {"invalid_call"})
            found += [f"a healthy run was diagnosed with {cause}" for cause in false_alarms]
        return found

    def row(self) -> list[str]:
        traced = ["-", "-", "-"]
        if self.traced:
            causes = ", ".join(f"{n} {cause}" for cause, n in self.causes.most_common())
            traced = [self.traced.summary(), f"{self.calls:.0f}", causes or "none"]
        verdict = "FAILED" if self.problems() else "ok"
        return [self.suite.requirement, self.plain.summary(), *traced, verdict]


def check(suite: Suite, *, plain_only: bool) -> Result:
    folder = RESULTS_FOLDER / suite.name
    recordings = folder / "recordings"
    recordings.mkdir(parents=True)
    if plain_only:
        return Result(suite, run_suite(suite, "plain", folder))
    # Traced first: if anything of cltrace got into pyopencl's caches, the plain run trips on it.
    traced = run_suite(suite, "traced", folder, tracing_prefix(suite.name, recordings))
    plain = run_suite(suite, "plain", folder)
    causes = incident_causes(recordings)
    return Result(suite, plain, traced, causes, calls_in_prometheus(suite.name, recordings, folder))


def print_table(results: Sequence[Result]) -> None:
    heading = ["suite", "plain", "traced", "calls in Prometheus", "incidents", "result"]
    rows = [heading, *(result.row() for result in results)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.outside", description=__doc__)
    parser.add_argument("--suite", action="append", choices=[suite.name for suite in SUITES])
    parser.add_argument("--plain-only", action="store_true", help="only see that the suites run")
    args = parser.parse_args()
    if not args.plain_only and not find_tool("prometheus"):
        parser.exit(1, "Prometheus is neither on PATH nor in .tools/bin.\n")

    fetch_suites()
    shutil.rmtree(RESULTS_FOLDER, ignore_errors=True)
    suites = [suite for suite in SUITES if not args.suite or suite.name in args.suite]
    results = [check(suite, plain_only=args.plain_only) for suite in suites]

    print()
    print_table(results)
    problems = [f"{result.suite.name}: {text}" for result in results for text in result.problems()]
    print("", *problems, f"Logs and recordings are in {RESULTS_FOLDER}", sep="\n")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
