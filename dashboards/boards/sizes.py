"""Do failures come with bigger workloads, and which limit do they meet?"""

from cltrace.detect.workload import DIMENSIONS
from cltrace_exporter.metrics import catalogue as metric
from dashboards.boards.by_size import WHOLE_FLEET, Sizes
from dashboards.boards.common import ANNOTATIONS, VARIABLES
from dashboards.model import (
    Board,
    ChoiceVariable,
    Heatmap,
    LabelVariable,
    Lines,
    Query,
    RepeatVariable,
    Table,
)
from dashboards.promql import RANGE, of_apps, select, sum_by
from dashboards.rules.recorded import LAUNCHES_A_MINUTE, rate_elsewhere

_DEVICE = "{{instance}} {{device}}"
_KERNEL = "{{app}} {{kernel}} on " + _DEVICE
_SAME_WORK = "app, kernel, size_class"
_SIZES = Sizes()

_EACH_APP = (
    Heatmap(
        title="Failure rate by size in $failing_app",
        description="The share of launches that failed, over the app's kernels that have failed. "
        "A row holds the sizes up to its power of two; an empty cell had no launch. Failures only "
        "in the top rows point to a limit, and failures in every row to something other than size. "
        f"Choose one Cause to see where it begins. {WHOLE_FLEET}",
        unit="percentunit",
        width=24,
        queries=[_SIZES.rate_over_time('app=~"$failing_app"', 'kernel=~"$failing_kernel"')],
        repeat_for="failing_app",
    ),
)

_FAILURES_BY_CAUSE = _SIZES.failures(RANGE, f"{_SAME_WORK}, cause")
_BY_SIZE = (
    Table(
        title="Failure rate by kernel and size",
        description="Every size of each kernel that failed in the time range. The limit lies "
        "between the last size that passes and the first that fails. A failure with several "
        f"suspects counts for each. {WHOLE_FLEET}",
        unit="short",
        labels=_SAME_WORK.split(", "),
        queries=_SIZES.columns(),
        sort_by="size_class",
    ),
    Table(
        title="Causes by size",
        description="The sizes at which each cause struck in the time range. A kernel can meet the "
        f"watchdog at one size, and run out of memory at the next. {WHOLE_FLEET}",
        unit="short",
        labels=[*_SAME_WORK.split(", "), "cause"],
        queries=[
            Query("Failures", _FAILURES_BY_CAUSE),
            Query(
                "Failure rate",
                f"clamp_max({_FAILURES_BY_CAUSE}\n/ on ({_SAME_WORK}) group_left () "
                f"{_SIZES.launches(RANGE, _SAME_WORK)}, 1)",
                "percentunit",
            ),
        ],
        sort_by="size_class",
    ),
)

_EACH_KERNEL = (
    Heatmap(
        title="Failure rate by size: $failing_kernel",
        description="The share of this kernel's launches that failed, by size, in the chosen apps "
        "that have failed. An edge that moves down over time suggests a leak, or another process "
        f"taking memory. {WHOLE_FLEET}",
        unit="percentunit",
        width=24,
        queries=[_SIZES.rate_over_time('app=~"$failing_app"', 'kernel=~"$failing_kernel"')],
        repeat_for="failing_kernel",
    ),
)

_MEMORY = f"max by (instance, device) ({select(metric.DEVICE_MEMORY)})"
_OF_MEMORY = f" / on (instance, device) group_left () ({_MEMORY} > 0)"
_ALL_LIVE = sum_by("instance, device", select(metric.MEMORY_LIVE, ignoring=("app",)))
_IN_USE = f"{select(metric.DEVICE_MEMORY_USED)} or on (instance, device) {_ALL_LIVE}"
_LIMITS = (
    Lines(
        title="Memory against the limit",
        description="Each app's memory as a share of the device's. The peak includes processes too "
        "short for a scrape. In use covers all processes where NVML tells, so a gap above the "
        "apps' lines is someone else's memory.",
        unit="percentunit",
        red_from=0.9,
        queries=[
            *(
                Query(
                    f"{{{{app}}}} {name} on {_DEVICE}",
                    of_apps(gauge) + _OF_MEMORY,
                )
                for name, gauge in (("live", metric.MEMORY_LIVE), ("peak", metric.MEMORY_PEAK))
            ),
            Query(f"in use on {_DEVICE}", f"({_IN_USE}){_OF_MEMORY}"),
        ],
    ),
    Lines(
        title="Memory by app",
        description="Live buffers, the part that pools hold unused, and the device's size. A floor "
        "that keeps rising is a leak.",
        unit="bytes",
        queries=[
            Query("{{app}} live on " + _DEVICE, of_apps(metric.MEMORY_LIVE)),
            Query("{{app}} idle in pools on " + _DEVICE, of_apps(metric.MEMORY_POOL_HELD)),
            Query("size of " + _DEVICE, _MEMORY),
        ],
    ),
    Lines(
        title="Run time against the watchdog",
        description="The ten kernels nearest to the watchdog's limit, by their longest recent run. "
        "At 100% the driver ends the kernel. Empty until a limit is configured or learned.",
        unit="percentunit",
        red_from=0.75,
        queries=[Query(_KERNEL, f"topk(10, {of_apps(metric.WATCHDOG_RATIO)})")],
    ),
    Lines(
        title="Longest run",
        description="The ten apps and devices with the longest run of the last 5 to 10 minutes, by "
        "its kernel, with the watchdog's limit "
        "where it is known. Without CLTRACE_DEVICE_TIMING=1 they are as polled, and can read high.",
        unit="s",
        queries=[
            Query(_KERNEL, f"topk(10, {of_apps(metric.LONGEST_RUN)})"),
            Query("watchdog of " + _DEVICE, select(metric.WATCHDOG)),
        ],
    ),
)

_BUSY = of_apps(metric.DEVICE_SECONDS, "rate({}[$__rate_interval])")
_TIME = (
    Lines(
        title="Time by kernel",
        description="The ten kernels and transfers that keep the devices busiest: 100% is one "
        "queue that never rests. The legend says how the time was taken: by the device's clock, "
        "sampled about 1,000 times a second, or polled, which can read high.",
        unit="percentunit",
        width=24,
        queries=[
            Query(
                "{{app}} {{kernel}} ({{timing}})",
                f"topk(10, {sum_by('app, kernel, timing', _BUSY)})",
            )
        ],
    ),
)

_PLACE = f"{_SAME_WORK}, instance, device"
_FAILED_HERE = sum_by(_PLACE, of_apps(metric.RECENT_SIZED_FAILURES))
_RAN_HERE = sum_by(_PLACE, of_apps(metric.RECENT_SIZED_LAUNCHES))
_DEVICES = (
    Table(
        title="Device against device",
        description="Each device on which a kernel failed in the hour up to the end of the time "
        "range, by work-items, beside the rate on all other devices. One device failing alone "
        "points to the card or its driver; all alike, to the code.",
        unit="short",
        width=24,
        labels=_PLACE.split(", "),
        queries=[
            Query("Launches", _RAN_HERE),
            Query("Failures", _FAILED_HERE),
            Query("Failure rate", f"{_FAILED_HERE} / {_RAN_HERE}", "percentunit"),
            Query("Elsewhere", rate_elsewhere(_FAILED_HERE, _RAN_HERE), "percentunit"),
        ],
        sort_by="kernel",
        links_to="incidents",
    ),
)

BOARD = Board(
    uid="cltrace-sizes",
    title="cltrace: Failures and workload size",
    description="Whether failures come with bigger workloads, and which limit they meet.",
    variables=(
        *VARIABLES,
        LabelVariable("kernel", "kernel", f'{LAUNCHES_A_MINUTE}{{app=~"$app"}}'),
        LabelVariable("cause", "cause", metric.LAUNCH_FAILURES.name),
        ChoiceVariable("dimension", DIMENSIONS),
        RepeatVariable("failing_app", "app", _SIZES.failures(RANGE, "app")),
        RepeatVariable("failing_kernel", "kernel", _SIZES.failures(RANGE, "kernel")),
    ),
    annotations=ANNOTATIONS,
    rows={
        "Each app that failed": _EACH_APP,
        "Failures by size": _BY_SIZE,
        "Limits": _LIMITS,
        "Time": _TIME,
        "Code or card?": _DEVICES,
        "Each kernel that failed": _EACH_KERNEL,
    },
)
