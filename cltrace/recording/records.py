"""NumPy views of records, and of rows: one call each, joined from its records."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cltrace.recording import apis, layout

Words = NDArray[np.uint64]  # one record or row in each line
Table = NDArray[Any]  # the same memory, seen through one of the types below
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

RECORD_WORDS = layout.RECORD_SIZE // 8
ROW_WORDS = RECORD_WORDS + 10


def _fields(words: int, **fields: tuple[Any, int]) -> np.dtype[Any]:
    return np.dtype(
        {
            "names": list(fields),
            "formats": [kind for kind, _ in fields.values()],
            "offsets": [offset for _, offset in fields.values()],
            "itemsize": words * 8,
        }
    )


def _type(words: int, **fields: tuple[Any, int]) -> np.dtype[Any]:
    return _fields(words, seq=("<u8", 0), time=("<u8", 8), call=("<u8", 16), **fields)


def _record(**fields: tuple[Any, int]) -> np.dtype[Any]:
    return _type(RECORD_WORDS, kind=("u1", 24), **fields)


ANY = _record()
END = _record(
    outcome=("u1", 25),
    has_memory=("u1", 26),
    code=("<i4", 28),
    handle=("<u8", 32),
    live=("<u8", 40),
    pool_held=("<u8", 48),
)
STATUS = _record(
    flags=("u1", 25),
    count=("<u2", 26),
    status=("<i4", 28),
    first_started=("<u8", 32),
    rest_started=("<u8", 40),
    calls=(("<u8", layout.STATUS_CALLS), 48),
)
LIST = _record(count=("u1", 25), first=("<u2", 26), values=(("<u8", layout.LIST_VALUES), 32))
TIMES = _record(queued=("<u8", 32), submitted=("<u8", 40), started=("<u8", 48), ended=("<u8", 56))
FAILURE = _record(
    flags=("u1", 25),
    code=("<i4", 28),
    wall=("<u8", 32),
    live=("<u8", 40),
    peak=("<u8", 48),
    pool_held=("<u8", 56),
    note=("<u4", 64),
    context=("<u4", 68),
)
SCOPE = _record(
    trace_flags=("u1", 25),
    job=("<u2", 26),
    parent=("<u4", 28),
    job_size=("<f8", 32),
    trace_id=("V16", 40),
    span_id=("V8", 56),
    began=("<u8", 64),
    is_job=("u1", 72),
    raised=("u1", 73),
    item=("S110", 74),
)

_BEGIN: dict[str, tuple[Any, int]] = dict(  # noqa: C408
    api=("u1", 25),
    flags=("u1", 26),
    wait_count=("u1", 27),
    thread=("<u4", 28),
    queue=("<u4", 32),
    context=("<u4", 36),
    device=("u1", 40),
    queue_flags=("u1", 41),
    site=("<u2", 42),
    job=("<u2", 44),
    expected=("u1", 46),
    job_size=("<f8", 48),
    scope=("<u4", 56),
    dimensions=("<u2", 60),
    stall_limit=("<f2", 62),
    global_size=(("<u8", 3), 64),
    local_size=(("<u4", 3), 88),
    local_mem=("<u4", 100),
    ranges=(("<u8", (layout.INLINE_RANGES, 2)), 64),  # in place of a launch's geometry
    kernel=("<u2", 104),
    use_count=("<u2", 106),
    user_site=("<u2", 108),
    total=("<u2", 110),
    bytes=("<u8", 112),
    inline=(("<u8", layout.INLINE_VALUES), 120),
    uses=(("<u8", layout.INLINE_VALUES), 152),
)
BEGIN = _record(**_BEGIN)

# A row is its BEGIN record, followed by what later records said. Times are CLOCK_MONOTONIC in ns.
ROW = _type(
    ROW_WORDS,
    kind=("u1", 24),  # CARRIED if the call's own BEGIN record was lost
    **_BEGIN,
    end=("<u8", 192),  # 0 while the call is open
    handle=("<u8", 200),
    seen=("<u8", 208),  # when the final status was read
    started=("<u8", 216),  # as far as polling tells, the command did not start before this
    device_start=("<u8", 224),  # device times, moved onto the host's clock; 0 without them
    device_end=("<u8", 232),
    live=("<u8", 240),
    settled_by=("<u8", 248),  # sequence number of the record with the final status
    code=("<i4", 256),
    status=("<i4", 260),
    outcome=("u1", 264),
    state=("u1", 265),
    status_flags=("u1", 266),
    has_memory=("u1", 267),
    doubtful=("u1", 268),  # records were lost while it was unfinished, so it may have ended
    false_times=("u1", 269),  # the device gave times that cannot be true
)

TOTAL_WORDS = layout.TOTAL_SIZE // 8
TOTAL = _fields(
    TOTAL_WORDS,
    api=("u1", 0),
    device=("u1", 1),
    expected=("u1", 2),
    sized=("u1", 3),
    kernel=("<u2", 4),
    squared_us=("<u8", 8),
    calls=("<u8", 16),
    completed=("<u8", 24),
    failed=("<u8", 32),
    bytes=("<u8", 40),
    host_ns=("<u8", 48),
    sampled_ns=("<u8", 56),
    device_ns=("<u8", 64),
    samples=("<u8", 72),
    smallest=(("<f8", 3), 80),  # bytes, work-items and job size
    largest=(("<f8", 3), 104),
)

NO_EVENT, PENDING, COMPLETE, FAILED, UNKNOWN = range(5)
STATE_NAMES = (None, "pending", "complete", "failed", "unknown")

NO_RECORDS: Words = np.zeros((0, RECORD_WORDS), np.uint64)
NO_ROWS: Words = np.zeros((0, ROW_WORDS), np.uint64)
LAUNCH = apis.NUMBERS["clEnqueueNDRangeKernel"]


def view(words: Words, kind: np.dtype[Any]) -> Table:
    return words.view(kind)[:, 0]


def rows_of(words: Words) -> Table:
    return view(words, ROW)


def having_role(*roles: str) -> Mask:
    """A look-up table: index it with the rows' `api`."""
    return np.array([apis.role(api) in roles for api in range(256)])


DEVICE_WORK: Mask = np.array([apis.is_device_work(api) for api in range(256)])
ENQUEUES = having_role(apis.LAUNCH, apis.TRANSFER, apis.COMMAND)


def work_items(rows: Table) -> NDArray[np.float64]:
    size = rows["global_size"]
    return np.asarray(size[:, 0].astype(np.float64) * size[:, 1] * size[:, 2])


def run_seconds(rows: Table) -> NDArray[np.float64]:
    """How long each finished command ran: by the device's clock, else as polling saw it.

    NaN where the status was read too late to tell, or not at all.
    """
    started = np.maximum(rows["started"], rows["time"])
    polled = np.maximum(rows["seen"], started) - started
    timed = rows["device_end"] != 0
    seconds = np.where(timed, rows["device_end"] - rows["device_start"], polled) / 1e9
    unseen = (rows["seen"] == 0) | (rows["status_flags"] & (layout.LATE | layout.UNTRACKED) != 0)
    return np.where(unseen & ~timed, np.nan, seconds)


def seconds_by_timing(
    rows: Table, seconds: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The rows' `run_seconds`, as device time and polled time; 0 for those that a total times."""
    seconds = np.where(np.isnan(seconds) | (rows["total"] != 0), 0, seconds)
    by_device = rows["device_end"] != 0
    return seconds * by_device, seconds * (~by_device & (rows["state"] != UNKNOWN))
