"""The sums over the whole fleet that are too costly to ask for each time."""

from dashboards.rules import links
from dashboards.rules.model import TICKET, Alert, Group, Record
from dashboards.rules.queries import held, lines, nested, of_app, with_own_app
from dashboards.rules.words import IN_APP

APPS_RAN = "cltrace:app_devices:ran1h"
APPS_FAILED = "cltrace:app_devices:failed1h"
LAUNCHES_A_MINUTE = "cltrace:launches:sum1m"
_SAME_WORK = "(app, kernel, size_class)"

_OUTCOMES = with_own_app("cltrace_app_failed")
APPS = Group(
    "apps",
    [
        Record(APPS_RAN, nested("count by (owner, app)", _OUTCOMES)),
        Record(APPS_FAILED, nested("sum by (owner, app)", _OUTCOMES)),
    ],
)

# Both parts look at whole minutes, so that no launch is counted twice or falls between two
# evaluations. A scrape that is under way gets its samples in within 10 s. The first part is most of
# all rules' cost: a second look at each series, to find the new ones, would triple it.
_LAST_MINUTE = "irate(last_over_time(cltrace_launches_total[2m])[2m:1m] offset 10s)"
_BORN = lines(
    "last_over_time((",
    "  last_over_time(cltrace_new_launches[2m])",
    "  unless last_over_time(cltrace_new_launches[5m] offset 1m)",
    ")[1m:1m] offset 10s)",
)


def _by_size(expr: str) -> str:
    each = nested("sum by (app, exported_app, kernel, dimension, size_class)", expr)
    return nested("sum by (app, kernel, dimension, size_class)", with_own_app(each))


def rate_elsewhere(failures: str, launches: str, more_failures: int = 0) -> str:
    """Of the same kernel and size on all other devices, in the last hour."""
    failed = nested(
        f"sum by {_SAME_WORK}",
        nested(
            "max by (instance, device, owner, app, kernel, size_class)",
            with_own_app(held("cltrace_recent_failures_at_size", "1h")),
        ),
    )
    ran = f'sum by {_SAME_WORK} (sum_over_time({LAUNCHES_A_MINUTE}{{dimension="work_items"}}[1h]))'
    joined = f"+ on {_SAME_WORK} group_left ()"
    part = nested("", lines(f"{more_failures} - {failures}", f"{joined} {failed}"))
    whole = nested("/", lines(f"0 - {launches}", f"{joined} {ran} > 0"))
    return f"{part.strip()} {whole}"


_FAILURES = of_app('cltrace_recent_failures_at_size{app!="other", kernel!="other"}')
_LAUNCHES = of_app("cltrace_recent_launches_at_size")

SIZES = Group(
    "sizes",
    [
        Record(LAUNCHES_A_MINUTE, f"round(60 * {_by_size(_LAST_MINUTE)})", {"part": "growth"}),
        Record(LAUNCHES_A_MINUTE, _by_size(_BORN), {"part": "births"}),
        # One failure is added elsewhere, so that a few clean launches there prove nothing.
        Alert(
            name="DeviceUnlikePeers",
            severity=TICKET,
            expr=nested(
                "max without (size_class)",
                lines(
                    f"({_FAILURES} >= 3) / {_LAUNCHES}",
                    f"> 5 * {rate_elsewhere(_FAILURES, _LAUNCHES, more_failures=1)}",
                ),
            ),
            lasting="5m",
            summary=f"Failures unlike other devices' {IN_APP}",
            description="Kernel {{ $labels.kernel }} failed in {{ $value | humanizePercentage }} "
            "of its launches of one size in the last hour, over 5 times as often as on the other "
            "devices.",
            urls={
                "incidents": links.listing("incidents", "app", "device"),
                "dashboard": links.dashboard("sizes", "app"),
            },
        ),
    ],
    interval="1m",
)
