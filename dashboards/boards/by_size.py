"""Failures against launches, by size. Launches are counted for the whole fleet."""

from cltrace_exporter.metrics import catalogue as metric
from dashboards.model import Query
from dashboards.promql import RANGE, STEP, counted, select, share, sum_by
from dashboards.rules.recorded import LAUNCHES_A_MINUTE

WHOLE_FLEET = "It covers all hosts and devices."


class Sizes:
    """`ignoring` names the variables that its dashboard lacks."""

    def __init__(self, *failure_matchers: str, ignoring: tuple[str, ...] = ()) -> None:
        self._failure_matchers = failure_matchers
        self._ignoring = ("instance", "device", *ignoring)

    def failures(self, window: str, by: str, *matchers: str) -> str:
        matchers += self._failure_matchers
        return counted(metric.LAUNCH_FAILURES, window, by, *matchers, ignoring=self._ignoring)

    def _recorded(self, *matchers: str) -> str:
        return select(metric.LAUNCHES, *matchers, name=LAUNCHES_A_MINUTE, ignoring=self._ignoring)

    def launches(self, window: str, by: str, *matchers: str) -> str:
        return f"({sum_by(by, f'sum_over_time({self._recorded(*matchers)}{window})')} > 0)"

    def rate_over_time(self, *matchers: str) -> Query:
        # With one row that is no number, Grafana would order them all as text.
        matchers += ('size_class!="other"',)
        failures = self.failures(STEP, "size_class", *matchers)
        launches = self.launches(STEP, "size_class", *matchers)
        # Hidden cells keep the steps evenly spaced, which the heatmap assumes.
        idle = f"-group by (size_class) ({self._recorded(*matchers)})"
        return Query("{{size_class}}", f"{share(failures, launches)}\nor {idle}")

    def columns(self) -> list[Query]:
        """For every size of each kernel that failed."""
        by = "app, kernel, size_class"
        failures = self.failures(RANGE, by)
        launches = self.launches(RANGE, by)
        failing = f"\nand on (app, kernel) {self.failures(RANGE, 'app, kernel')}"
        return [
            Query("Launches", f"{launches}{failing}"),
            Query("Failures", f"({failures} or 0 * {launches}){failing}"),
            Query("Failure rate", f"({share(failures, launches)}){failing}", "percentunit"),
        ]
