"""Sentences and advice that several causes use."""

import shlex
from collections.abc import Iterable

from cltrace.detect.facts import Facts
from cltrace.diagnosis.case import Case
from cltrace.recording.calls import Call
from cltrace.recording.model import UNNAMED
from cltrace.text import format_bytes, listed, plural

PINPOINT = "Rerun with CLTRACE_PINPOINT=1, which waits after every launch, to name the one kernel."
RAISE_STALL_LIMIT = (
    "state a limit: stall_seconds in cltrace.job(), CLTRACE_STALL_SECONDS for the app, or "
    "--stall-seconds for all"
)
READ_LOG = (
    "Get the kernel log of that moment (journalctl -k > kernel.log) and run "
    "cltrace explain --kernel-log kernel.log: a fault, a hang or a reset in it decides."
)


def debug(case: Case, suspects: Iterable[Call]) -> list[str]:
    if case.saved:
        command = f"cltrace replay --device NAME --times 10 {shlex.quote(case.saved.path)}"
        return [f"To tell the code from the card, run the launch on several devices: {command}"]
    process = case.facts.process
    if process.run and process.capsules:  # `cltrace debug` has said what it could not check
        return []
    if folder := process.capsules:  # under CLTRACE_DEBUG
        return [
            f"No capsule of the launch is at hand. If {folder} has one, cltrace replay on it "
            "finds the line of kernel source."
        ]
    names = list(dict.fromkeys(call.kernel for call in suspects if call.kernel))
    is_whole = len(names) <= 8 and not case.facts.work.kernels_left_out and UNNAMED not in names
    options = "".join(f"--kernel {shlex.quote(name)} " for name in names if is_whole)
    return [f"To find the line of kernel source, run: cltrace debug {options}-- <your command>"]


def restart(case: Case) -> list[str]:
    if case.is_dead:
        return [
            "Restart the process: its OpenCL context is dead, so a retry within it cannot work."
        ]
    return ["Restart the process: its device memory may be lost."] if case.error else []


def others_hit(case: Case) -> list[str]:
    if not case.others_hit:
        return []
    others = plural(case.others_hit, "other traced process", "other traced processes")
    return [
        f"{others} failed at the same event; the one that a driver names is not always at fault."
    ]


def at(call: Call | None) -> str:
    return f" at {call.where}" if call and call.where else ""


def kernel_list(calls: Iterable[Call], conjunction: str = "and", left_out: int = 0) -> str:
    names = list(dict.fromkeys(call.kernel or call.api for call in calls))
    return listed(names, conjunction, left_out=left_out)


def unfinished_kernels(facts: Facts, conjunction: str = "and") -> str:
    return kernel_list(facts.launches, conjunction, facts.work.kernels_left_out)


def size_of(launch: Call) -> str:
    size = f"{format_bytes(launch.bytes or 0)} of buffers"
    if launch.work_items is not None:
        size = f"{plural(launch.work_items, 'work-item')} and {size}"
    if launch.job_size is not None:
        size += f", in job {launch.job} of size {launch.job_size:g}"
    return size


def driver_of(facts: Facts) -> str:
    device = facts.device
    return f"{device.platform or 'an unknown driver'} {device.driver_version}".strip()


def memory_in_use(facts: Facts) -> str:
    total = facts.device.global_mem_bytes
    memory = facts.memory
    share = f" of the device's {format_bytes(total)} ({memory.live / total:.0%})" if total else ""
    live = format_bytes(memory.live)
    peak = format_bytes(memory.peak)
    return f"This process had {live} live{share}; its peak was {peak}."


def unfinished_work(facts: Facts) -> str:
    count = facts.work.unfinished_count
    if not count:
        return "No traced command was unfinished."
    among = ""
    if facts.launches:
        among = ", among them launches of " if count > 1 else ": a launch of "
        among += unfinished_kernels(facts)
    return f"{plural(count, 'command was', 'commands were')} not known to have finished{among}."


def refused_launch(facts: Facts) -> list[Call]:
    return [facts.call] if facts.call and facts.call.kernel else []
