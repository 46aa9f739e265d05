"""A stall, where nothing better is known."""

from cltrace import actions
from cltrace.confidence import CONFIRMED, LIKELY
from cltrace.detect.facts import FINISHED, PROCESS_ENDED, UNTRACKED, Stall
from cltrace.diagnosis import phrases
from cltrace.diagnosis.case import Basis, Case, Cause, Verdict
from cltrace.text import format_seconds, plural

# The narrowest that any GPU runs in one step on one compute unit.
_FEW_WORK_ITEMS = 32
_HOW_LONG = {
    None: "has not finished after {}",
    FINISHED: "took {}, and then finished",
    PROCESS_ENDED: "had not finished after {}, when the process ended",
    UNTRACKED: "had not finished after {}, when cltrace lost track of it",
}


def _rule(case: Case) -> Verdict | None:
    stall = case.facts
    if not isinstance(stall, Stall):
        return None
    first = next(iter(stall.work.unfinished), None)
    call = stall.call
    # Without a status to go by, any launch ahead of the blocked call may be the one.
    wait_unrecorded = stall.gil_held and not (call and call.implicit)
    untracked = first is not None and first.status == "unknown"
    suspects = stall.launches if wait_unrecorded or untracked else []
    if first is not None and first.kernel and not suspects:
        suspects = [first]
    subject = first.api if first else stall.api or "A call"
    subject = f"Kernel {phrases.kernel_list(suspects, 'or')}" if suspects else subject
    lasted = _HOW_LONG.get(stall.ended, "was stalled for {}").format(format_seconds(stall.seconds))
    evidence = [phrases.unfinished_work(stall)]
    advice = []
    if stall.own_limit:
        evidence.append(f"The program's own limit is {format_seconds(stall.own_limit)}.")
    if stall.gil_held:
        evidence.append(
            f"Dropping a transfer's event{'' if wait_unrecorded else phrases.at(call)} waited for "
            "it with the GIL held: no Python thread ran."
        )
    elif call and call.blocking:
        evidence.append(f"The application was waiting in {call.api}{phrases.at(call)}.")
    if stall.ended is None:
        pid = stall.host_pid or stall.process.pid
        advice.append(f"If it is not meant to take this long, end pid {pid}.")
    for launch in suspects[:1]:
        evidence.append(f"Kernel {launch.kernel} was launched with {phrases.size_of(launch)}.")
        units = stall.device.compute_units or 1
        if launch.work_items is not None and launch.work_items < max(units, _FEW_WORK_ITEMS):
            items = plural(launch.work_items, "work-item")
            evidence.append(
                f"Only {items} for {plural(units, 'compute unit')} leave the device mostly idle."
            )
            advice.append("Spread the work over many more work-items, instead of looping in a few.")
    advice += [
        "Look for a loop that does not end, or split the work over shorter launches: on a GPU "
        "that drives a display, a long kernel freezes the screen.",
        f"If such run times are normal here, {phrases.RAISE_STALL_LIMIT}.",
    ]
    return Verdict(
        Basis.CIRCUMSTANCES,
        CONFIRMED if first is not None and not untracked else LIKELY,
        f"{subject} {lasted}, with no error.",
        evidence,
        advice,
        suspects,
        assumes_all_work_seen=True,
    )


CAUSE = Cause("long_running", "Long-running work", _rule, actions.INVESTIGATE)
