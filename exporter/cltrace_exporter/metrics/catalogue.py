"""Every metric, once. Names and labels are public: add to them, never change them."""

from dataclasses import dataclass

COUNTER, GAUGE, HISTOGRAM = "counter", "gauge", "histogram"
BUCKETS = (1e-5, 1e-4, 1e-3, 0.01, 0.1, 0.5, 1.0, 2.0, 5.0, 10.0, 60.0)
_JOB_BUCKETS = (1e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 25.0, 1e2, 5e2)

# Of one metric, by default. An app of 13 kernels and 10 sizes has 390 of launches.
MAX_SERIES = 10_000
# How many values a free-form label may have by default; the rest count under `other`.
LABEL_CAPS = {"app": 200, "device": 64, "kernel": 200, "api": 200, "code": 128, "owner": 100}
MAX_JOBS = 24  # pairs of an app and a job's name, by default; each takes up to 23 series
MAX_LABEL_LENGTH = 100


@dataclass(frozen=True, eq=False)
class Metric:
    name: str
    kind: str
    labels: tuple[str, ...]
    help: str
    # Rare events also get a `_created` series: `increase()` misses one that is born at 1.
    with_created: bool = False
    buckets: tuple[float, ...] = BUCKETS  # of a histogram


ALL: dict[str, Metric] = {}


def _add(
    name: str,
    kind: str,
    labels: str,
    text: str,
    rare: bool = False,
    buckets: tuple[float, ...] = BUCKETS,
) -> Metric:
    name = f"cltrace_{name}"
    ALL[name] = Metric(name, kind, tuple(labels.split()), text, rare, buckets)
    return ALL[name]


CALLS = _add(
    "calls_total", COUNTER, "app device api", "OpenCL calls begun. Exact even if records are lost."
)
ERRORS = _add(
    "errors_total", COUNTER, "app device api code",
    "Errors that the application got, outside expected_errors(). Exact even if records are lost.",
    rare=True,
)  # fmt: skip
EXPECTED_ERRORS = _add(
    "expected_errors_total", COUNTER, "app device api code", "Errors within expected_errors()."
)
COMMANDS = _add(
    "commands_total", COUNTER, "app device status",
    "Commands by their event's final status: complete, failed or unknown.",
)  # fmt: skip
CALL_SECONDS = _add(
    "call_duration_seconds", HISTOGRAM, "app kind",
    "Time inside a call, by kind: launch, transfer, command, wait, allocate or other.",
)  # fmt: skip
COMMAND_SECONDS = _add(
    "command_duration_seconds", HISTOGRAM, "app kernel clock",
    "Run time of completed commands, by the device's clock or as polled. Commands other than "
    "launches have the kernel (transfer) or (command).",
)  # fmt: skip
DEVICE_SECONDS = _add(
    "device_seconds_total", COUNTER, "app device kernel timing",
    "Time that launches and transfers ran, by how it was taken: device, sampled or polled. "
    "A transfer has its call's name as the kernel.",
)  # fmt: skip
BUILD_SECONDS = _add(
    "build_duration_seconds", HISTOGRAM, "app", "Time to build, compile or link a program."
)
TRANSFER_BYTES = _add(
    "transfer_bytes_total", COUNTER, "app device api", "Bytes of the transfers that were enqueued."
)
LAUNCHES = _add(
    "launches_total", COUNTER, "app kernel dimension size_class",
    "Launches by size: once in each dimension (bytes, work_items, job_size), in the class of the "
    "next power of two.",
)  # fmt: skip
LAUNCH_FAILURES = _add(
    "launch_failures_total", COUNTER, "app device kernel dimension size_class cause",
    "Failures by the size of the refused or suspect launch, and by their incident's cause, which "
    "is unknown if its records were lost. Errors that only follow from an earlier failure do not "
    "count.",
    rare=True,
)  # fmt: skip
JOB_SECONDS = _add(
    "job_duration_seconds", HISTOGRAM, "app job_name",
    "Time of each run of a job. Exact in count even if records are lost.",
    buckets=_JOB_BUCKETS,
)  # fmt: skip
JOB_FAILURES = _add(
    "job_failures_total", COUNTER, "app job_name", "Runs that an exception ended.", rare=True
)
JOB_ACTIVITY_SECONDS = _add(
    "job_activity_seconds_total", COUNTER, "app job_name activity",
    "A job's time by activity: device (its kernels), transfer or idle. Inner jobs have their own.",
)  # fmt: skip

MEMORY_LIVE = _add(
    "memory_live_bytes", GAUGE, "app device owner",
    "Device memory that running processes have allocated.",
)  # fmt: skip
MEMORY_PEAK = _add(
    "memory_peak_bytes", GAUGE, "app device",
    "The highest peak among running processes; with none running, that of the last one.",
)  # fmt: skip
MEMORY_POOL_HELD = _add(
    "memory_pool_held_bytes", GAUGE, "app device", "The part of live memory that pools hold unused."
)
DEVICE_MEMORY = _add("device_memory_bytes", GAUGE, "device", "The device's global memory.")
DEVICE_MEMORY_USED = _add(
    "device_memory_used_bytes", GAUGE, "device", "Memory in use by all processes, from NVML."
)
DRIVER_MEMORY = _add(
    "driver_memory_bytes", GAUGE, "app device",
    "Memory by process as NVML counts it, summed by app. Other processes are (untraced).",
)  # fmt: skip
IN_FLIGHT = _add(
    "commands_in_flight", GAUGE, "app device", "Commands enqueued and not yet seen to end."
)
OLDEST_IN_FLIGHT = _add(
    "oldest_command_age_seconds",
    GAUGE,
    "app device",
    "Time since the oldest unfinished command was enqueued.",
)
DEVICE_INFO = _add(
    "device_info", GAUGE, "device name vendor platform driver_version opencl_version",
    "Always 1: what each device and its driver are.",
)  # fmt: skip
DEVICE_IDENTITY = _add(
    "device_identity_info", GAUGE, "device UUID gpu",
    "Always 1: an NVIDIA GPU's UUID and index, under dcgm-exporter's names for them.",
)  # fmt: skip
DEVICE_HEALTH = _add(
    "device_health", GAUGE, "device state",
    "1 for the device's state and 0 for the other two: ok, suspect, unusable. It holds across "
    "restarts, until the action is seen done or an operator clears it.",
)  # fmt: skip
DEVICE_HEALTH_INFO = _add(
    "device_health_info", GAUGE, "device state action reason",
    "1 for each device that is not ok: why, and what it needs (investigate, fix_setup, reset_gpu, "
    "reboot).",
)  # fmt: skip
OWNER_INFO = _add(
    "owner_info", GAUGE, "app owner",
    "With --owner-label: 1 for each namespace or account that ran the app in the last 7 days.",
)  # fmt: skip
OWNER_INCIDENTS = _add(
    "owner_incidents_total", COUNTER, "app device cause owner",
    "With --owner-label: the incidents of processes that have a namespace or an account.",
    rare=True,
)  # fmt: skip

INCIDENTS = _add(
    "incidents_total", COUNTER, "app device cause",
    "Incidents. One that a driver's line could still explain is counted 3 s late; a stall that "
    "ends in an error is counted again, under that error's cause.",
    rare=True,
)  # fmt: skip
LAST_INCIDENT = _add(
    "last_incident_timestamp_seconds", GAUGE, "app device cause",
    "When an incident with this cause last happened or repeated. Follows revised causes.",
)  # fmt: skip
INCIDENT_INFO = _add(
    "last_incident_info", GAUGE, "app device cause incident confidence kernel size xid fatal",
    "Always 1: a recent incident with this cause. Fatal means that it cost the program its "
    "context. Only the latest 100 apps, devices and causes have one.",
)  # fmt: skip
INCIDENTS_RECOVERED = _add(
    "incidents_recovered", GAUGE, "app device cause",
    "1 if the program recovered from each incident with this cause in the last 15 minutes. "
    "Otherwise absent.",
)  # fmt: skip
INCIDENTS_WITH_RESET = _add(
    "incidents_with_reset_total", COUNTER, "app device",
    "Incidents that coincide with a driver's hang, reset or loss of the device.",
    rare=True,
)  # fmt: skip
DRIVER_EVENTS = _add(
    "driver_events_total", COUNTER, "device driver kind",
    "Driver events, once under each of their kinds: fault, hang, reset, lost, hardware, setup, "
    "unknown.",
    rare=True,
)  # fmt: skip
RESETS = _add(
    "resets_total", COUNTER, "device",
    "Hangs and resets, once each: those that the driver logged, and those that only an incident "
    "shows.",
    rare=True,
)  # fmt: skip
LAST_DRIVER_EVENT = _add(
    "last_driver_event_timestamp_seconds", GAUGE, "device driver kind",
    "When a driver event of this kind last began.",
)  # fmt: skip
DRIVER_EVENT_INFO = _add(
    "last_driver_event_info", GAUGE,
    "device driver kind xid reason action process culprit culprit_cause",
    "Always 1: the latest event of this kind, or a graver hardware error of the last 20 minutes. "
    "The driver names the process; the culprit is the traced app that an incident blames.",
)  # fmt: skip
HAZARDS = _add(
    "hazards_total", COUNTER, "app device cause",
    "Cases of hazards above possible: mistakes that brought no error. Exact even if records are "
    "lost.",
    rare=True,
)  # fmt: skip
STALLS = _add("stalls_in_progress", GAUGE, "app device", "Stalls that have not ended.")
USUAL_STALLS = _add(
    "stalls_within_usual_time", GAUGE, "app device",
    "Stalls whose kernel has finished such a run before, and has not yet taken twice as long. "
    "Absent if there is none.",
)  # fmt: skip
LONGEST_RUN = _add(
    "kernel_longest_run_seconds", GAUGE, "app device kernel",
    "The longest run in the last 5 to 10 minutes, of each app's slowest kernel on each device.",
)  # fmt: skip
WATCHDOG = _add(
    "watchdog_seconds", GAUGE, "device", "The watchdog's limit, where configured or learned."
)
WATCHDOG_RATIO = _add(
    "kernel_watchdog_ratio", GAUGE, "app device kernel owner",
    "A kernel's longest recent run as a share of the watchdog's limit, for each app's slowest "
    "kernel and any other above a half.",
)  # fmt: skip

# What the rules read.
FAILING = _add(
    "failing", GAUGE, "app device owner cause incident confidence kernel size xid fatal",
    "1 until 30 minutes after the last incident with this cause from which the program did not "
    "recover, then 0. The labels describe the first such incident, or a graver one. Only the "
    "latest 1,000 series are kept.",
)  # fmt: skip
STALLED = _add(
    "stalled", GAUGE, "app device owner", "1 while a stall lasts beyond its usual time, then 0."
)
DEVICE_TROUBLE = _add(
    "device_trouble", GAUGE, "device kind action xid reason process",
    "1 until 35 minutes after the last driver event of this kind, then 0. For the kinds fault, "
    "setup and unknown it is 5 minutes, and a lost device stays 1 while it is unusable.",
)  # fmt: skip
DEVICE_RESET = _add(
    "device_reset", GAUGE, "device app owner cause incident confidence kernel size xid process",
    "1 until 35 minutes after the last hang or reset, then 0. The app is the culprit, if known.",
)  # fmt: skip
RECENT_OUT_OF_RESOURCES = _add(
    "recent_out_of_resources", GAUGE, "app device owner cause fatal window",
    "CL_OUT_OF_RESOURCES errors in the last 1m, 10m and 30m, by the incident behind them. Those on "
    "a device that was just reset or is unusable, and those of hardware errors, are left out.",
)  # fmt: skip
RECENT_LAUNCHES = _add(
    "recent_launches", GAUGE, "app owner window", "Launches in the last 1m and 10m."
)
RECENT_HAZARDS = _add(
    "recent_hazards", GAUGE, "app device owner cause", "Cases of hazards in the last hour."
)
APP_FAILED = _add(
    "app_failed", GAUGE, "app device owner driver_version",
    "For each device on which an app ran in the last hour: 1 if the app failed there, else 0. A "
    "reset's bystander, a misuse, a slow kernel and a recovered error do not count.",
)  # fmt: skip
NEW_LAUNCHES = _add(
    "new_launches", GAUGE, "app kernel dimension size_class",
    "A copy of each series of launches for its first 5 minutes, since rate() misses a series' "
    "first value. Absent while over 800 series are that new.",
)  # fmt: skip
RECENT_SIZED_FAILURES = _add(
    "recent_failures_at_size", GAUGE, "app device owner kernel size_class",
    "Failures in the last hour, by work-items.",
)  # fmt: skip
RECENT_SIZED_LAUNCHES = _add(
    "recent_launches_at_size", GAUGE, "app device owner kernel size_class",
    "Launches in the last hour, for each series of recent failures by size.",
)  # fmt: skip

PROCESSES = _add("processes", GAUGE, "app", "Traced processes that are running.")
RECORDS = _add("records_total", COUNTER, "app", "Records read.")
RECORDS_LOST = _add(
    "records_lost_total", COUNTER, "app", "Records overwritten or damaged before they were read.",
    rare=True,
)  # fmt: skip
UNREADABLE_FILES = _add(
    "unreadable_files", GAUGE, "", "Files in the recordings folder that cannot be read."
)
SOURCE_UP = _add(
    "source_up", GAUGE, "source",
    "1 if the source works: recordings, store, kernel_log, and nvml where there is an NVIDIA "
    "driver.",
)  # fmt: skip
LOG_LINES_LOST = _add(
    "kernel_log_lines_lost_total", COUNTER, "", "Kernel log records overwritten before being read."
)
SPANS_SENT = _add("spans_sent_total", COUNTER, "", "Spans that the OTLP backend accepted.")
SPANS_DROPPED = _add(
    "spans_dropped_total", COUNTER, "", "Spans dropped: the queue was full or the backend failed."
)
DELIVERY_SENT = _add(
    "delivery_sent_total", COUNTER, "destination",
    "Incidents, revisions, hazards and driver events delivered as logs, as spans or to the spool.",
)  # fmt: skip
DELIVERY_LOST = _add(
    "delivery_lost_total", COUNTER, "destination",
    "Deliveries that the backend refused, that left the store unsent, or that left a full spool "
    "within a day.",
)  # fmt: skip
DELIVERY_BACKLOG = _add(
    "delivery_backlog",
    GAUGE,
    "destination",
    "Incidents, revisions, hazards and driver events that wait to be delivered.",
)
DELIVERY_BACKLOG_AGE = _add(
    "delivery_backlog_age_seconds",
    GAUGE,
    "destination",
    "How long the oldest undelivered entry has waited.",
)
SERIES_USED = _add(
    "series_used_ratio", GAUGE, "", "How near the fullest metric or label is to its cap, 0 to 1."
)
SERIES_OVERFLOWS = _add(
    "series_overflows_total", COUNTER, "metric",
    "Updates of a metric that went under other because a cap was reached.",
    rare=True,
)  # fmt: skip
CLOCK_STEPS = _add("clock_steps_total", COUNTER, "", "Steps of the wall clock by over 5 s.")
LAST_ROUND = _add(
    "exporter_last_round_timestamp_seconds", GAUGE, "", "When the exporter last read its sources."
)
EXPORTER_INFO = _add("exporter_info", GAUGE, "version", "Always 1: the exporter's version.")
LINK_INFO = _add(
    "exporter_link_info", GAUGE, "url",
    "Always 1: the exporter's --web.external-url, which is empty if none was given.",
)  # fmt: skip
