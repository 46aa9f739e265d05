"""The kernel's own lines on a process that it killed for memory, or that crashed."""

import re
from typing import NamedTuple


class LoggedEnding(NamedTuple):
    kind: str
    # Each group is named after the event's field that it fills.
    pattern: re.Pattern[str]


_NAME = r"(?P<process>.{0,32}?)"
_PID = r"(?P<pid>\d{1,9})"
_LIBRARY = r"(?:.{0,200}? in (?P<library>[^\[]{1,255})\[)?"
_OOM = r"(?:Memory cgroup out|Out) of memory"

ENDINGS = tuple(
    LoggedEnding(kind, re.compile(pattern))
    for kind, pattern in (
        ("oom_kill", rf"oom-kill:.*,task={_NAME},pid={_PID},"),
        (
            "oom_kill",
            rf"(?:(?P<reason>{_OOM})[^:]{{0,40}}: )?Killed process {_PID} \({_NAME}\),? total-vm",
        ),
        ("crash", rf"{_NAME}\[{_PID}\]: (?P<reason>segfault) at {_LIBRARY}"),
        ("crash", rf"traps: {_NAME}\[{_PID}\] (?:trap )?(?P<reason>.{{1,60}}?) ip:{_LIBRARY}"),
        # On arm64, and only with debug.exception-trace set.
        ("crash", rf"{_NAME}\[{_PID}\]: (?P<reason>unhandled exception):{_LIBRARY}"),
    )
)

# One of these is in every such line.
ENDING_WORDS = ("oom-kill:", "Killed process", "segfault at", "traps: ", "unhandled exception")
# To find where such a line begins, when other text stands before it.
CRASH_START = r"\[\d{1,9}\]: (?:segfault at|unhandled exception)"
ENDING_START = rf"oom-kill:|{_OOM}|Killed process \d|traps: |[^\s\[\];]{{1,32}}{CRASH_START}"
