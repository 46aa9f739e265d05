"""What every incident says whatever its cause: the driver's part, and what could not be seen."""

from cltrace.detect.facts import MAX_REPEATED_IN, Error, Facts, JobItem
from cltrace.diagnosis.case import Case, Cause
from cltrace.diagnosis.incident import Suspect
from cltrace.diagnosis.join import Joined, knows_driver_of
from cltrace.diagnosis.phrases import at
from cltrace.driverlog.xids import describe_xid
from cltrace.hazards.base import EvidenceFor
from cltrace.recording.blind_spots import describe_library, describe_unrecorded
from cltrace.recording.calls import Call
from cltrace.recording.codes import describe_code
from cltrace.text import format_seconds, listed, plural


def opening(case: Case) -> list[str]:
    lines = [_failure(case.error)] if case.error else []
    return lines + [_driver_line(joined) for joined in case.joined]


def _failure(error: Error) -> str:
    """What went wrong, as the application met it."""
    call = error.call
    code = describe_code(error.code)
    subject = call.api if call else "A call"
    if call and call.kernel:
        subject += f" of {call.kernel}"
    if not error.unnoticed:
        return f"{subject}{at(call)} failed with {code}."
    outcome = "asking for its status gave" if error.dead else "its command ended with"
    return f"{subject}{at(call)} succeeded, but {outcome} {code}; the application saw no error."


def _driver_line(joined: Joined) -> str:
    event = joined.event
    what = " and ".join(event.kinds)
    if event.xids:
        what += f" ({'; '.join(f'Xid {xid}: {describe_xid(xid)}' for xid in event.xids[:4])})"
    line = f"The {event.driver} driver reported: {what}"
    if not event.is_gpu:
        what = "a kill for memory" if joined.has("oom_kill") else event.reason or "a crash"
        line = f"The kernel reported: {what}{f' in {event.library}' if event.library else ''}"
    line += f" on the same device, {event.pci}" if joined.by_pci else ""
    if event.pid is not None:
        number = f"{'thread' if event.pid_may_be_thread else 'pid'} {event.pid}"
        line += f", naming {'this process, ' if joined.by_pid else ''}{number}"
    elif event.process:
        line += f", naming a process called {event.process}"
    if joined.offset_ns is not None:
        side = "later" if joined.offset_ns > 0 else "earlier"
        line += f", {format_seconds(abs(joined.offset_ns) / 1e9)} {side}"
    return line + "."


def hazards(case: Case, cause: Cause) -> list[str]:
    limit = case.watchdog.seconds if case.watchdog else None
    lines = []
    for hazard in case.hazards:
        is_about_memory = hazard.evidence_for is EvidenceFor.SHORTAGE_OF_MEMORY
        if hazard.cause == cause.name or (is_about_memory and not cause.is_about_memory):
            continue
        if words := hazard.words(limit):
            lines.append(
                f"A hazard came first ({hazard.cause}, {hazard.confidence}): {words.summary}"
            )
    return list(dict.fromkeys(lines))[:4]


def leader(suspects: list[Suspect]) -> str:
    """For the summary, once several incidents have singled one kernel out."""
    if len(suspects) < 2 or suspects[0].tied or suspects[0].incidents < 2:
        return ""
    return f" Across incidents, {suspects[0].kernel} stands out."


def closing(case: Case, suspects: list[Suspect], incidents: int) -> list[str]:
    facts = case.facts
    error = case.error
    lines = []
    is_understood = knows_driver_of(facts.device) and not facts.host.kernel_log_unclear
    if facts.host.kernel_log_seen and is_understood and facts.on_device and not case.joined:
        lines.append("The kernel log was being read, and shows nothing on this device then.")
    if error and error.stalled_seconds:
        lines.append(f"It had been stalled for {format_seconds(error.stalled_seconds)} before.")
    if error and error.repeats > 1:
        span = format_seconds(max(0, error.last_ns - error.time_ns) / 1e9)
        lines.append(f"It happened {error.repeats:,} times within {span}.")
    if error and error.stands_for_others:
        lines.append("So many new errors came that this count includes other lines and kernels.")
    if error and error.repeated_in:
        lines.append(_repeated_in(error.repeated_in))
    if error and error.caught:
        lines.append("An installed library caught the error, which never reached the user's code.")
    elif error and error.recovered:
        lines.append("The program recovered: the same call then succeeded, asking for no more.")
    if error and error.echoes:
        lines.append(f"{plural(error.echoes, 'later error')} only followed from this one.")
    if incidents > 1 and suspects:
        leaders = [suspect for suspect in suspects if suspect.rank == 1]
        names = listed([suspect.kernel for suspect in leaders])
        counts = f"a suspect in {leaders[0].incidents} of this app's {incidents} such incidents"
        if len(leaders) > 1:
            lines.append(f"{names} are tied, each about equally often ({counts}).")
        else:
            harmless = plural(leaders[0].harmless_launches, "harmless launch", "harmless launches")
            lines.append(f"{names} is {counts}, against {harmless}.")
    return lines


def _repeated_in(others: list[JobItem]) -> str:
    names = list(dict.fromkeys(f"item {x.item}" if x.item else f"job {x.job}" for x in others))
    more = ", and perhaps for more, which are not kept" * (len(others) >= MAX_REPEATED_IN)
    return f"It also happened for {listed(names, most=6)}{more}."


def other_items(facts: Facts, suspects: list[Call]) -> list[str]:
    """A fault shows late, so the item that it is filed under may not be the only candidate."""
    items = list(dict.fromkeys(call.item for call in suspects if call.item))
    lines = []
    if items[1:]:
        lines.append(f"The suspects were launched for several items, among them {listed(items)}.")
    if items and facts.call and facts.call.item not in (None, *items):
        lines.append(f"It showed only later, during item {facts.call.item}.")
    return lines


def unseen(case: Case, log_given: bool) -> list[str]:
    facts = case.facts
    lines: list[str] = []
    if not facts.may_involve_driver:
        return lines
    if case.joined:
        if case.joined[0].offset_ns is None:
            lines.append(
                "The kernel log's clock does not agree with the recording's: only the pid matches."
            )
    elif (facts.device.is_gpu or facts.device.pci) and not knows_driver_of(facts.device):
        lines.append(
            "cltrace does not know the kernel messages of this GPU's driver, so a driver fault or "
            "reset cannot be ruled out."
        )
    elif facts.host.kernel_log_unclear:
        lines.append(
            "A GPU driver then logged an error that cltrace does not know, so a fault or reset "
            "cannot be ruled out. cltrace driver-log shows such errors."
        )
    elif facts.host.kernel_log_seen:
        if not knows_driver_of(facts.device):
            lines.append(
                "The device has no PCI address, so only kernel log lines with this pid could "
                "be joined."
            )
    elif log_given:
        lines.append("The kernel log has no GPU event that matches, but may not cover that moment.")
    else:
        lines.append("The kernel log was not read, so a driver fault or reset cannot be ruled out.")
    if facts.host_pid is None:
        lines.append("The process ran in a container, and its pid on the host is unknown.")
    for library in facts.unseen.libraries:
        lines.append(f"{describe_library(library)}: the traced kernels may be innocent.")
    if facts.unseen.unrecorded_calls:
        lines.append(f"{describe_unrecorded(facts.unseen.unrecorded_calls)}.")
    if facts.unseen.records_lost:
        lines.append(
            f"{plural(facts.unseen.records_lost, 'earlier record')} had been overwritten unread."
        )
    return lines
