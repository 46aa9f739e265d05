"""NumPy views of the two tables that say what each job, and each line, has cost."""

import numpy as np

from cltrace.recording import layout

_HUNDREDTHS_OF_A_DECADE = (
    *(100, 110, 125, 140, 160, 180, 200, 225, 250, 280),
    *(320, 360, 400, 450, 500, 560, 630, 710, 800, 900),
)
# The upper bound of each class of duration. The last class has none.
DURATION_BOUNDS_NS: list[int] = [
    each * 10**decade for decade in range(1, 12) for each in _HUNDREDTHS_OF_A_DECADE
]

RUN_SUMS = np.dtype(
    [
        ("runs", "<u8"),
        ("ns", "<u8"),
        ("cpu_ns", "<u8"),
        ("squared_ns", "<f8"),
        ("squared_cpu_ns", "<f8"),
        ("sized", "<u8"),
        ("size", "<f8"),
    ]
)
SLOW_RUN = np.dtype(
    [
        ("ns", "<u8"),
        ("ended", "<u8"),
        ("size", "<f8"),
        ("is_first", "u1"),
        ("raised", "u1"),
        ("unused", "V6"),
        ("item", "S304"),
    ]
)
JOB = np.dtype(
    [
        ("begun", "<u8"),
        ("failures", "<u8"),
        ("shortest_ns", "<u8"),
        ("inner_ns", "<u8"),
        ("peak_bytes", "<u8"),
        ("largest_size", "<f8"),
        ("first", RUN_SUMS),
        ("later", RUN_SUMS),
        ("durations", "<u8", (layout.DURATION_CLASSES,)),
        ("slowest", SLOW_RUN, (layout.SLOWEST_RUNS,)),
    ]
)
COST_KEY = np.dtype(
    [
        ("job", "u1"),
        ("api", "u1"),
        ("flags", "u1"),
        ("unused", "V1"),
        ("kernel_or_site", "<u2"),
        ("user_site", "<u2"),
    ]
)
COST = np.dtype(
    [
        ("key", COST_KEY),
        ("calls", "<u8"),
        ("waits", "<u8"),
        ("bytes", "<u8"),
        ("host_ns", "<u8"),
        ("sampled_ns", "<u8"),
        ("device_ns", "<u8"),
        ("samples", "<u8"),
        ("smallest", "<u8"),
        ("largest", "<u8"),
    ]
)
