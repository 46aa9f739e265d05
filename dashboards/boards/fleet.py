"""Is anything failing, where, and since when?"""

from cltrace_exporter.metrics import catalogue as metric
from dashboards.boards.common import ANNOTATIONS, VARIABLES
from dashboards.model import Bars, Board, Lines, Query, Stat, Table
from dashboards.promql import (
    RANGE,
    STEP,
    counted,
    latest_ms,
    of_apps,
    or_zero,
    select,
    sum_by,
)
from dashboards.rules.queries import with_own_app

_WHERE = "instance, app, device, cause"
_ANSWER = f"{_WHERE}, confidence, kernel, size, xid"
_EXPORTERS_UP = (
    'up{job="cltrace", instance=~"$instance"} or up{instance=~"$instance"} '
    f"and on (job, instance) last_over_time({select(metric.EXPORTER_INFO)}{RANGE})"
)
_LAST_MS = f"max by ({_WHERE}) {of_apps(metric.LAST_INCIDENT)} * 1000 >= $__from"
_FIRST_MS = f"min_over_time(({_LAST_MS})[$__range:1m])\nor {_LAST_MS}"
_LOST_DEVICES = counted(metric.DRIVER_EVENTS, RANGE, "instance, device", 'kind="lost"')


def _total(title: str, description: str, expr: str, red_from: float | None = 1) -> Stat:
    return Stat(
        title=title,
        description=description,
        unit="short",
        queries=[Query(title, or_zero(expr))],
        red_from=red_from,
    )


_NOW = (
    _total(
        "Incidents",
        "First failures in the time range. Errors that only follow from one are not counted.",
        counted(metric.INCIDENTS, RANGE),
    ),
    _total(
        "CL_OUT_OF_RESOURCES",
        "Errors with this code in the time range. One dead context can give thousands.",
        counted(metric.ERRORS, RANGE, "", 'code="CL_OUT_OF_RESOURCES"'),
    ),
    _total(
        "Devices reset",
        "Devices that hung, were reset or were lost in the time range, for any app.",
        f"count({counted(metric.RESETS, RANGE, 'instance, device')}\nor {_LOST_DEVICES})",
    ),
    _total(
        "Stalls now",
        "Work that is making no progress at the end of the time range.",
        sum_by("", of_apps(metric.STALLS)),
    ),
    _total(
        "Traced processes",
        "Processes running under cltrace. If this is 0, no failures does not mean good health.",
        sum_by("", of_apps(metric.PROCESSES)),
        red_from=None,
    ),
    Stat(
        title="Exporters down",
        description="Hosts that cannot be scraped. Their failures show once they are back.",
        unit="short",
        queries=[Query("down", f"sum(1 - ({_EXPORTERS_UP}))")],
    ),
)

_WHERE_AND_WHEN = (
    Table(
        title="What is failing",
        description="A row for each place and cause in the time range; click it for the incidents. "
        "First is right to the minute. A row without a count is a repeat of "
        "an older incident, or a cause that was revised after it was counted.",
        unit="short",
        width=24,
        labels=_WHERE.split(", "),
        queries=[
            Query("Incidents", counted(metric.INCIDENTS, RANGE, _WHERE)),
            Query("First", _FIRST_MS, "dateTimeAsIso"),
            Query("Last", latest_ms(metric.LAST_INCIDENT, _WHERE), "dateTimeFromNow"),
        ],
        sort_by="Last",
        links_to="incidents",
    ),
    Table(
        title="Latest incidents",
        description="For each row above, the kernel, size and Xid of a recent incident, as its "
        "alert gives them. Click a row for the incidents.",
        unit="dateTimeFromNow",
        width=24,
        labels=_ANSWER.split(", "),
        queries=[
            Query(
                "Last",
                f"group by ({_ANSWER}) {of_apps(metric.INCIDENT_INFO)}\n"
                f"* on ({_WHERE}) group_left () ({latest_ms(metric.LAST_INCIDENT, _WHERE)})",
            )
        ],
        sort_by="Last",
        links_to="incidents",
    ),
    Bars(
        title="Incidents by host and app",
        description="Incidents in each step. One app on many hosts points to its code or input; "
        "many apps on one host point to the device or its driver.",
        unit="short",
        queries=[
            Query("{{app}} on {{instance}}", counted(metric.INCIDENTS, STEP, "instance, app"))
        ],
    ),
    Lines(
        title="OpenCL calls",
        description="Calls per second. A fall to 0 without an incident means that the app is idle "
        "or no longer traced.",
        unit="cps",
        queries=[
            Query("{{app}}", sum_by("app", of_apps(metric.CALLS, "rate({}[$__rate_interval])")))
        ],
    ),
)

_PLACED = with_own_app(select(metric.APP_FAILED, ignoring=("app", "device")))
_LAST_HOUR = "It covers the hour up to the end of the time range, for all apps and devices."


def _share_that_fails(title: str, description: str, by: str, things: str, width: int) -> Table:
    failing = f"\nand sum by ({by}) ({_PLACED}) > 0"
    return Table(
        title=title,
        description=f"{description} {_LAST_HOUR}",
        unit="short",
        width=width,
        labels=by.split(", "),
        queries=[
            Query(things, f"count by ({by}) ({_PLACED}){failing}"),
            Query("Failing", f"sum by ({by}) ({_PLACED}) > 0"),
            Query("Share", f"avg by ({by}) ({_PLACED}) > 0", "percentunit"),
        ],
        sort_by="Share",
    )


_NOT_OK = "instance, device, state, action, reason"
_CODE_OR_CARD = (
    _share_that_fails(
        "Apps that fail",
        "On how many of the devices that ran it each app failed. Nearly all of several points to "
        "its code or input.",
        "app",
        "Devices",
        width=7,
    ),
    _share_that_fails(
        "Devices on which apps fail",
        "How many of the apps that ran on each device failed there. Nearly all of several, while "
        "they pass elsewhere, points to the card or its host.",
        "instance, device",
        "Apps",
        width=9,
    ),
    _share_that_fails(
        "Driver versions under which apps fail",
        "How many pairs of an app and a device failed under each version. Nearly all, while other "
        "versions have few, points to the driver.",
        "driver_version",
        "Pairs",
        width=8,
    ),
    Table(
        title="Devices that need attention",
        description="Each device that is suspect or unusable at the end of the time range, with "
        "the vendor's action. Click a row for the incidents on it.",
        unit="none",
        width=24,
        labels=_NOT_OK.split(", "),
        queries=[
            Query("Devices", f"group by ({_NOT_OK}) ({select(metric.DEVICE_HEALTH_INFO)} == 1)")
        ],
        sort_by="instance",
        links_to="incidents",
    ),
)

_HAZARDS = (
    Table(
        title="Hazards",
        description="Mistakes that have brought no error yet, such as a race between two queues, "
        "by their cases in the time range; click a row for the lines. Those that are only possible "
        "are not counted.",
        unit="short",
        width=24,
        labels=_WHERE.split(", "),
        queries=[Query("Cases", counted(metric.HAZARDS, RANGE, _WHERE))],
        sort_by="Cases",
        links_to="hazards",
    ),
)

_DRIVER = "instance, device, name, platform, driver_version"
_DEVICES = f"group by ({_DRIVER}) (last_over_time({select(metric.DEVICE_INFO)}{RANGE}))"
_DRIVERS = (
    Table(
        title="Devices and driver versions",
        description="Each device's incidents in the time range; look for a version that the "
        "failing ones share. A device upgraded in the range has two rows with the same count.",
        unit="short",
        width=24,
        labels=_DRIVER.split(", "),
        queries=[
            Query(
                "Incidents",
                f"{_DEVICES} * on (instance, device) group_left () "
                f"{counted(metric.INCIDENTS, RANGE, 'instance, device')}\nor 0 * {_DEVICES}",
            )
        ],
        sort_by="Incidents",
        links_to="incidents",
    ),
)

_SOURCES_UP = f"avg_over_time({select(metric.SOURCE_UP)}{RANGE})"
_LOST = counted(metric.RECORDS_LOST, STEP, "instance")
_NONE = f"0 * group by (instance) (present_over_time({select(metric.EXPORTER_INFO)}{STEP}))"
_BLIND_SPOTS = (
    Table(
        title="Sources",
        description="The share of the time range in which each source failed. Without kernel_log, "
        "no reset on this dashboard does not mean that there was none.",
        unit="percentunit",
        width=8,
        labels=["instance", "source"],
        queries=[Query("Down", f"1 - min by (instance, source) ({_SOURCES_UP})")],
        sort_by="Down",
    ),
    Bars(
        title="Calls not seen",
        description="Records overwritten before they were read. Above 0, suspects may be missing; "
        "counts of calls and errors stay exact.",
        unit="short",
        width=8,
        queries=[Query("records lost on {{instance}}", f"{_LOST} or {_NONE}")],
    ),
    Lines(
        title="Input not read",
        description="Recordings that cannot be read, and kernel log lines overwritten before they "
        "were read. Both should stay at 0.",
        unit="short",
        width=8,
        queries=[
            Query("unreadable files on {{instance}}", select(metric.UNREADABLE_FILES)),
            Query(
                "log lines lost on {{instance}}",
                f"increase({select(metric.LOG_LINES_LOST)}[$__rate_interval])",
            ),
        ],
    ),
)

BOARD = Board(
    uid="cltrace-fleet",
    title="cltrace: Fleet",
    description="Whether anything is failing, where and since when, and what cltrace cannot see.",
    variables=VARIABLES,
    annotations=ANNOTATIONS,
    rows={
        "Is anything failing?": _NOW,
        "Where, and since when?": _WHERE_AND_WHEN,
        "Code or card?": _CODE_OR_CARD,
        "What may fail next?": _HAZARDS,
        "Drivers": _DRIVERS,
        "Blind spots": _BLIND_SPOTS,
    },
)
