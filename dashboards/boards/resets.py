"""What did the driver do, and which failures came with it?"""

from cltrace.detect.workload import DIMENSIONS
from cltrace_exporter.metrics import catalogue as metric
from dashboards.boards.by_size import WHOLE_FLEET, Sizes
from dashboards.boards.common import ANNOTATIONS, VARIABLES
from dashboards.model import Bars, Board, ChoiceVariable, Query, Stat, Table
from dashboards.promql import RANGE, STEP, counted, latest_ms, or_zero, share

_KINDS = {
    "hang": ("Hangs", "The resets for which the driver logged a timeout or a lockup."),
    "fault": ("Faults", "Illegal accesses or instructions, by any process, traced or not."),
    "lost|hardware": ("Lost or broken", "Lost devices and hardware errors. No code change helps."),
}


def _share_with_reset(by: str) -> str:
    return share(
        counted(metric.INCIDENTS_WITH_RESET, RANGE, by), counted(metric.INCIDENTS, RANGE, by)
    )


_TOTALS = (
    Stat(
        title="Resets",
        description="What CltraceDriverReset pages for: each hang or reset that the driver logged, "
        "or that only an incident shows. Counted over the time range.",
        unit="short",
        queries=[Query("Resets", or_zero(counted(metric.RESETS, RANGE)))],
    ),
    *(
        Stat(
            title=title,
            description=f"{meaning} Counted over the time range.",
            unit="short",
            queries=[
                Query(title, or_zero(counted(metric.DRIVER_EVENTS, RANGE, "", f'kind=~"{kinds}"')))
            ],
        )
        for kinds, (title, meaning) in _KINDS.items()
    ),
    Stat(
        title="Failures that coincide with a reset",
        description="The share of incidents with a hang, reset or loss on their device at the "
        "time. High: look at run times and the hardware. Low: look at the code and its memory. It "
        "also reads 0 where the kernel log cannot be read.",
        unit="percentunit",
        width=8,
        red_from=None,
        queries=[Query("share", or_zero(_share_with_reset("")))],
    ),
)

_ON = " on {{instance}} {{device}}"
_OVER_TIME = (
    Bars(
        title="Errors by code",
        description="Each device's errors in each step. A mark for a reset (red) or a fault "
        "(orange) names its host and device, and says nothing of any other's errors.",
        unit="short",
        width=24,
        queries=[Query("{{code}}" + _ON, counted(metric.ERRORS, STEP, "instance, device, code"))],
    ),
    Bars(
        title="Incidents by cause",
        description="Each device's incidents in each step. At a reset, watchdog_timeout is the "
        "process that brought it about and device_reset a bystander.",
        unit="short",
        width=24,
        queries=[
            Query("{{cause}}" + _ON, counted(metric.INCIDENTS, STEP, "instance, device, cause"))
        ],
    ),
)

_EVENT = "instance, device, driver, kind"
_APP = "instance, device, app"
_WITH_RESET = counted(metric.INCIDENTS_WITH_RESET, RANGE, _APP)
_INCIDENTS = counted(metric.INCIDENTS, RANGE, _APP)
_DETAILS = (
    Table(
        title="Driver events",
        description="What each driver logged in the time range; an event counts under each of its "
        "kinds. Click a row for the incidents on that device.",
        unit="short",
        labels=_EVENT.split(", "),
        queries=[
            Query("Events", counted(metric.DRIVER_EVENTS, RANGE, _EVENT)),
            Query("Last", latest_ms(metric.LAST_DRIVER_EVENT, _EVENT), "dateTimeFromNow"),
        ],
        sort_by="Last",
        links_to="incidents",
    ),
    Table(
        title="Who was hit",
        description="Each app's incidents, and how many came with a hang, reset or loss. Click a "
        "row for the incidents, which name the kernel and tell culprit from bystander.",
        unit="short",
        labels=_APP.split(", "),
        queries=[
            Query("Incidents", _INCIDENTS),
            Query("With a reset", f"{_WITH_RESET} or 0 * {_INCIDENTS}"),
            Query("Share", _share_with_reset(_APP), "percentunit"),
        ],
        sort_by="With a reset",
        links_to="incidents",
    ),
)

_BY_SIZE = (
    Table(
        title="Resets by size",
        description="Every size of each kernel that the watchdog ended in the time range. If "
        f"resets begin above a size, split the work there. {WHOLE_FLEET}",
        unit="short",
        width=24,
        labels=["app", "kernel", "size_class"],
        queries=Sizes('cause="watchdog_timeout"', ignoring=("kernel", "cause")).columns(),
        sort_by="size_class",
    ),
)

BOARD = Board(
    uid="cltrace-resets",
    title="cltrace: Driver resets",
    description="What the drivers did, and which failures came with it.",
    variables=(*VARIABLES, ChoiceVariable("dimension", DIMENSIONS)),
    annotations=ANNOTATIONS,
    rows={
        "Driver events": _TOTALS,
        "Failures around them": _OVER_TIME,
        "Where": _DETAILS,
        "Do resets begin above a size?": _BY_SIZE,
    },
)
