"""Causes for incidents without an error code, where nothing better is known."""

from cltrace.diagnosis.causes.case import (
    OCLGRIND,
    Case,
    Verdict,
    kernel_list,
    size_of,
    unfinished_work,
)
from cltrace.diagnosis.facts import DEATH, STALL
from cltrace.diagnosis.incident import CONFIRMED, LIKELY, POSSIBLE
from cltrace.diagnosis.stalls import FINISHED, PROCESS_ENDED
from cltrace.text import format_seconds, plural

# The narrowest that any GPU runs in one step on one compute unit.
_FEW_WORK_ITEMS = 32


def long_running(case: Case) -> Verdict | None:
    facts = case.facts
    if facts.kind != STALL:
        return None
    # Without a status to go by, any launch ahead of the blocked transfer may be the one.
    suspects = case.launches if facts.gil_held else []
    first = facts.unfinished[0] if facts.unfinished else None
    if first is not None and first.kernel and not suspects:
        suspects = [first]
    seconds = format_seconds(facts.stall_seconds)
    lasted = {
        None: f"has not finished after {seconds}",
        FINISHED: f"took {seconds}, and then finished",
        PROCESS_ENDED: f"had not finished after {seconds}, when the process ended",
    }.get(facts.stall_ended, f"was stalled for {seconds}")
    subject = f"Kernel {kernel_list(suspects, 'or')}" if suspects else (first or facts.call)
    subject = subject if isinstance(subject, str) else subject.api if subject else "A call"
    evidence, advice = [unfinished_work(case)], []
    if facts.gil_held:
        evidence.append(
            "Dropping a transfer's event waited for it with the GIL held: no thread ran."
        )
    elif facts.call and facts.call.blocking:
        evidence.append(f"The application was waiting in {facts.call.api} at {facts.call.site}.")
    for launch in suspects[:1]:
        evidence.append(f"Kernel {launch.kernel} was launched with {size_of(launch)}.")
        units = facts.device.compute_units or 1
        if launch.work_items is not None and launch.work_items < max(units, _FEW_WORK_ITEMS):
            items = plural(launch.work_items, "work-item")
            evidence.append(
                f"Only {items} for {plural(units, 'compute unit')} leave the device mostly idle."
            )
            advice.append("Spread the work over many more work-items, instead of looping in a few.")
    if facts.stall_ended is None:
        advice.insert(
            0,
            f"If it is not meant to take this long, end pid {facts.host_pid or facts.process.pid}.",
        )
    advice += [
        "Look for a loop that does not end, or split the work over shorter launches: on a GPU "
        "that drives a display, a long kernel freezes the screen.",
        "If such run times are normal here, raise --stall-seconds.",
    ]
    confidence = CONFIRMED if first is not None else LIKELY
    summary = f"{subject} {lasted}, with no error."
    return Verdict("long_running", confidence, summary, evidence, advice, suspects, [], True)


def process_died(case: Case) -> Verdict | None:
    facts = case.facts
    if facts.kind != DEATH:
        return None
    inside = facts.call if facts.call and facts.call.end_ns is None else None
    evidence = [unfinished_work(case), "The recording has no mark of a clean exit."]
    if inside is not None:
        evidence.append(f"It was inside {inside.api} at {inside.site}, which never returned.")
    if facts.longest is not None and facts.run_seconds >= 0.1:
        seconds = format_seconds(facts.run_seconds)
        evidence.append(f"Kernel {facts.longest.kernel} had been running for {seconds}.")
    work = (
        f"with {kernel_list(case.launches)} unfinished" if case.launches else "with work unfinished"
    )
    advice = ["Find the signal in the parent's or systemd's log; the kernel log shows OOM kills."]
    if case.launches and not facts.device.is_gpu:
        advice.append(f"On a CPU device, a kernel's stray access crashes the process. {OCLGRIND}")
    advice.append("Restart the process and redo the unfinished work.")
    return Verdict(
        "process_died",
        # A command that was merely never polled may well have finished.
        CONFIRMED if inside is not None else LIKELY if facts.run_seconds >= 0.1 else POSSIBLE,
        f"The process died {work}.",
        evidence,
        advice,
        suspects=case.launches,
        unseen=[
            "The signal or exit status: only the process's parent gets that. An os._exit or "
            "an exec looks the same."
        ],
    )
