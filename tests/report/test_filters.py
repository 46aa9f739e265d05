"""How the exporter's lists read what is typed into them."""

import pytest

from cltrace.store.selection import Choices
from cltrace.text import iso_time
from cltrace_exporter.web.filters import Filters
from cltrace_exporter.web.times import period_of

NOW_NS = 1_740_866_400 * 10**9  # 2025-03-01 22:00


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("NOW", "01T22:00:00.000", "01T22:00:00.000"),
        ("now-90m", "01T20:30:00.000", "01T20:30:00.000"),
        ("today", "01T00:00:00.000", "01T23:59:59.999"),
        ("2025-03-02", "02T00:00:00.000", "02T23:59:59.999"),
        ("2025-03-01T22:00Z", "01T22:00:00.000", "01T22:00:59.999"),
        (" 2025-03-01 22:00:07 UTC ", "01T22:00:07.000", "01T22:00:07.999"),
        ("2025-03-01T22:00:07.25Z", "01T22:00:07.250", "01T22:00:07.250"),
        ("2025-03-01T22:00:07 02:00", "01T20:00:07.000", "01T20:00:07.999"),
        ("20250301T220007-0130", "01T23:30:07.000", "01T23:30:07.999"),
        ("1740866400500", "01T22:00:00.500", "01T22:00:00.500"),
        ("1740866400", "01T22:00:00.000", "01T22:00:00.999"),
        ("1740866400.25", "01T22:00:00.250", "01T22:00:00.250"),
        ("1740866400500000000", "01T22:00:00.500", "01T22:00:00.500"),
        ("20250302", "02T00:00:00.000", "02T23:59:59.999"),
        ("2025/03/02", "02T00:00:00.000", "02T23:59:59.999"),
        ("202503012200", "01T22:00:00.000", "01T22:00:59.999"),
        ("20250301220007", "01T22:00:07.000", "01T22:00:07.999"),
    ],
)
def test_a_time_stands_for_the_whole_of_its_last_unit(text, first, last):
    shown = [iso_time(ns // 10**6 * 10**6 + 1000) for ns in period_of(text, NOW_NS)]

    assert shown == [f"2025-03-{first}Z", f"2025-03-{last}Z"]


@pytest.mark.parametrize(
    "text",
    ["22:00", "2025-02-30", "2025-03-01T22:00+99:00", "now-1", "²", "2025", "20251301", "3600"],
)
def test_what_is_no_time_is_refused(text):
    assert period_of(text, NOW_NS) is None


def test_apps_that_differ_only_in_case_are_not_mixed():
    def filters(app):
        return Filters({"app": app}, {}, Choices(["Render", "render"], []))

    assert filters("render ").selection.app == "render"
    assert "could be Render or render" in filters("RENDER").problems["app"]
