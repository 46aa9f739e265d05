"""Which job is slow, since when, and where does its time go?"""

from cltrace_exporter.metrics import catalogue as metric
from dashboards.boards.common import ANNOTATIONS, VARIABLES
from dashboards.model import Bars, Board, LabelVariable, Lines, Query, Table
from dashboards.promql import RANGE, STEP, counted, of_apps, sum_by

_JOB = "app, job_name"
_NAME = "{{job_name}} of {{app}}"
_RATE = "rate({}[$__rate_interval])"
_RATE_IN_RANGE = f"rate({{}}{RANGE})"


def _durations(part: str, shape: str, by: str = _JOB) -> str:
    name = metric.JOB_SECONDS.name
    return sum_by(by, of_apps(metric.JOB_SECONDS, shape).replace(name, f"{name}_{part}"))


def _quantile(share: float, shape: str, by: str = _JOB) -> str:
    return f"histogram_quantile({share}, {_durations('bucket', shape, f'{by}, le')})"


def _activity(shape: str, by: str) -> str:
    return sum_by(by, of_apps(metric.JOB_ACTIVITY_SECONDS, shape))


def _share_of(activity: str) -> str:
    own = _activity(_RATE_IN_RANGE, _JOB).replace(
        "job_name=~", f'activity="{activity}", job_name=~'
    )
    return f"{own} / {_activity(_RATE_IN_RANGE, _JOB)}"


_RUNS = _durations("count", _RATE_IN_RANGE)
_OVERVIEW = (
    Table(
        title="Jobs",
        description="Each name given to cltrace.job(), over the time range. The quantiles are as "
        "coarse as the histogram's buckets. For finer ones and the slowest items, run "
        "`cltrace profile --job NAME` on the host.",
        unit="s",
        width=24,
        labels=_JOB.split(", "),
        queries=[
            Query("Runs a second", _RUNS, "short"),
            Query("Failed", f"{counted(metric.JOB_FAILURES, RANGE, _JOB)} or 0 * {_RUNS}", "short"),
            Query("p50", _quantile(0.5, _RATE_IN_RANGE)),
            Query("p99", _quantile(0.99, _RATE_IN_RANGE)),
            Query("In kernels", _share_of("device"), "percentunit"),
            Query("In transfers", _share_of("transfer"), "percentunit"),
            Query("Idle", _share_of("idle"), "percentunit"),
        ],
        sort_by="p99",
    ),
)

_OVER_TIME = (
    Lines(
        title="Time of a run",
        description="If p99 rises and p50 does not, some inputs or some hosts are slow.",
        unit="s",
        queries=[
            Query(f"p50, {_NAME}", _quantile(0.5, _RATE)),
            Query(f"p99, {_NAME}", _quantile(0.99, _RATE)),
        ],
    ),
    Lines(
        title="Where a run's time goes",
        description="The mean for each run: in kernels (device), in transfers, and idle, which is "
        "the host's own work and waiting for other jobs' commands.",
        unit="s",
        queries=[
            Query(
                f"{{{{activity}}}}, {_NAME}",
                f"{_activity(_RATE, f'{_JOB}, activity')}\n"
                f"/ on ({_JOB}) group_left {_durations('count', _RATE)}",
            )
        ],
    ),
    Lines(
        title="Runs",
        description="Runs that ended, well or not.",
        unit="ops",
        queries=[Query(_NAME, _durations("count", _RATE))],
    ),
    Bars(
        title="Failed runs",
        description="Runs that an exception ended, in each step. It need not be OpenCL's.",
        unit="short",
        queries=[Query(_NAME, counted(metric.JOB_FAILURES, STEP, _JOB))],
    ),
)

_ON_HOST = f"instance, {_JOB}"
_BY_HOST = (
    Table(
        title="Jobs by host",
        description="One host that is slower than the others at the same job points at that host "
        "or its card. Its exporter's front page shows what runs there now.",
        unit="s",
        width=24,
        labels=_ON_HOST.split(", "),
        queries=[
            Query(
                "Mean",
                f"{_durations('sum', _RATE_IN_RANGE, _ON_HOST)}"
                f" / {_durations('count', _RATE_IN_RANGE, _ON_HOST)}",
            ),
            Query("p99", _quantile(0.99, _RATE_IN_RANGE, _ON_HOST)),
        ],
        sort_by="Mean",
    ),
)

BOARD = Board(
    uid="cltrace-jobs",
    title="cltrace: Jobs",
    description="Which job is slow, since when, and where its time goes.",
    variables=(
        *VARIABLES,
        LabelVariable(
            "job_name", "job_name", f'{metric.JOB_SECONDS.name}_count{{instance=~"$instance"}}'
        ),
    ),
    annotations=ANNOTATIONS,
    rows={"Which job?": _OVERVIEW, "Since when?": _OVER_TIME, "Where?": _BY_HOST},
)
