"""Where everything lies in a recording, as cltrace/native/file/format.h spells it."""

from struct import Struct

MAGIC = b"CLTRACE\0"
VERSION = 2
SUFFIX = ".cltrace"
PAGE = 4096

PREAMBLE = Struct("<8sII16s")  # magic, version, record size, id
PLACE = Struct("<QQ")  # a section's offset and size
SECTIONS_AT = 2048
SECTIONS = (
    *("identity", "counters", "dictionary", "notes", "ring"),
    *("totals", "holdings", "hazards", "gaps", "jobs", "costs"),
)
LATER_SECTIONS = ("jobs", "costs")  # which release 0.1.0 did not write
MAX_SECTIONS = 16

# Cells: the header's changing 64-bit words, by word index.
TOTALS_USED = 4
HOLDINGS_USED = 5
ENDING = 6
ENDING_CODE = 7
CPU_AT_HEARTBEAT = 8
STOPS = 9
STOPPED_NS = 10
RESUMED_AT = 11
FALSE_TIMES = 12
SIGHT = 13
AWAKE_AT = 14
GRAVEST = 15
STATE = 16
HEARTBEAT = 17
WALL_AT_HEARTBEAT = 18
DICTIONARY_USED = 19
COUNTERS_USED = 20
NOTES_WRITTEN = 21
UNRECORDED_CALLS = 22
UNNAMED = 23
HAZARDS_USED = 24
GAPS_USED = 25
HOST_PID = 26
POLLING_SINCE = 27
HEAD = 28  # a record that has been written; newer ones may follow
HAZARDS_LOST = 30
DOUBTFUL_LOST = 31
MEMORY = 32  # three words for each device: live, peak, and held unused by pools
MAX_DEVICES = 64
MAX_HAZARDS = 256
SLEEPS = MEMORY + 3 * MAX_DEVICES  # two words each: the heartbeat before it, and its length
MAX_SLEEPS = 16
JOBS_USED = (SECTIONS_AT + MAX_SECTIONS * PLACE.size) // 8
COSTS_USED = JOBS_USED + 1
FIRST_LAUNCH_AT = JOBS_USED + 2
CPU_AT_FIRST_LAUNCH = JOBS_USED + 3
CPU_WAITED_NS = JOBS_USED + 4
CELLS_END = (CPU_WAITED_NS + 1) * 8

RUNNING, EXITED, SNAPSHOT, MOVED, DIED = range(5)
ENDINGS = ("unknown", "exit", "os_exit", "exec", "signal", "cut")
GRAVITIES = ("none", "refusal", "stall", "device")
HELD = ("buffers", "contexts", "queues", "programs", "kernels")
SIGHTS = ("layer", "imports", "python", "sampler")  # one bit each

COUNTER = Struct("<BBBxiQ")  # device, api, expected, code, count
# Device, kind, two sites, job, count, bytes, those from pools, bytes at a peak, and that peak.
HOLDING = Struct("<BBHHBxQQQQQ")
# Device, whether in start-up, the earlier command's two sites, the later one's, and ns.
GAP = Struct("<BB6xHHHHQ")
HAZARD_TALLY = Struct("<QQQd")  # count, last time, amount, growth a second
TOTAL_SIZE = 128
OTHER_JOBS = 127  # the row of the jobs that have none of their own
DURATION_CLASSES = 221
SLOWEST_RUNS = 5
# Flags of a cost.
FIRST_LAUNCH, FIRST_RUN, START_UP = 1, 2, 4

NOTE_SIZE = 48 * 1024
NOTE_HEADER = Struct("<QII")  # number, bytes of JSON, records of history
NOTE_HISTORY_AT = 12 * 1024
NOTE_HISTORY_RECORDS = 192

RECORD_SIZE = 192
BEGIN, END, STATUS, ARGS, WAITS, TIMES, FAILURE, SCOPE, SCOPE_END, CARRIED, USES, ITEM = range(
    1, 13
)
CAUGHT = 13
OPTIONS = 14
INLINE_VALUES = 4
INLINE_RANGES = 2
LIST_VALUES = 19
STATUS_CALLS = 17

USE = Struct("<IHBB")  # buffer, site, position, access
READ, WRITE, PARTIAL, PARENT = 1, 2, 4, 8

# Call flags.
BLOCKING, IMPLICIT, GATED, BY_RECORDER, RELEASED_BEFORE = 1, 2, 4, 8, 16
# Queue flags.
OUT_OF_ORDER, INHERITED = 1, 2
# Outcomes of a call.
RETURNED, FAILED, RAISED = range(3)
# Status flags, and OpenCL's own statuses.
WAITED, LATE, UNREADABLE, UNTRACKED, HELD_BACK = 1, 2, 4, 8, 16
COMPLETE, RUNNING_STATUS, SUBMITTED, QUEUED = range(4)
# Failure flags.
DEAD, PROBED = 1, 2

# No writer sets this call flag. It marks a wait that was put on record only once it was over.
AFTERWARDS = 128
