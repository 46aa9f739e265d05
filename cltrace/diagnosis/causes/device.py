"""Causes on the device: faults, timeouts, resets and broken hardware."""

from cltrace.diagnosis.causes.case import (
    OCLGRIND,
    PINPOINT,
    RESTART,
    Case,
    Verdict,
    kernel_list,
    memory_in_use,
    size_of,
    unfinished_work,
)
from cltrace.diagnosis.facts import ERROR, WATCHDOG_SECONDS_AT_LEAST
from cltrace.diagnosis.incident import CONFIRMED, LIKELY, POSSIBLE
from cltrace.recording import codes
from cltrace.text import format_seconds, plural

_DEAD = "The context stayed dead afterwards, which a shortage of memory does not cause."
_READ_LOG = (
    "Get the kernel log of that moment (journalctl -k > kernel.log) and run "
    "cltrace explain --kernel-log kernel.log: a fault, a hang or a reset in it decides."
)


def _restart(case: Case) -> list[str]:
    if case.facts.kind != ERROR:
        return []
    return [RESTART if case.facts.dead else "Restart the process: its device memory may be lost."]


def _shared(case: Case) -> list[str]:
    if not case.others_hit:
        return []
    others = plural(case.others_hit, "other traced process", "other traced processes")
    return [
        f"{others} failed at the same event; the one that a driver names is not always at fault."
    ]


def hardware_error(case: Case) -> Verdict | None:
    joined = next((joined for joined in case.joined if joined.has("hardware", "lost")), None)
    if joined is None:
        return None
    what = "was lost to its driver" if joined.has("lost") else "reported a hardware error"
    began_with_us = joined.by_pid and joined.has("fault", "hang") and not joined.has("hardware")
    evidence = [unfinished_work(case)]
    if began_with_us:
        evidence.append("It began with a fault or hang of this process, and the reset then failed.")
    return Verdict(
        "hardware_error",
        CONFIRMED if joined.by_pci and joined.offset_ns is not None else LIKELY,
        f"Device {case.facts.device.label} {what}.",
        evidence,
        [
            f"Drain {case.facts.process.host} and retry the work on another device.",
            "Reset the GPU or reboot the host; if it happens again, have the card checked.",
        ],
        suspects=case.launches if began_with_us else [],
    )


def named_by_driver(case: Case) -> Verdict | None:
    joined = next((joined for joined in case.joined if joined.by_pid), None)
    if joined is None:
        return None
    confidence = CONFIRMED if joined.is_certain and not case.others_hit else LIKELY
    if joined.has("fault"):
        return _fault(case, confidence)
    if joined.has("hang"):
        return _timeout(case, confidence if _was_running(case) else LIKELY)
    return None


def unnamed_driver_event(case: Case) -> Verdict | None:
    for joined in case.joined:
        if joined.names_another and joined.has("reset", "hang"):
            return _bystander(case, CONFIRMED if joined.by_pci and joined.has("reset") else LIKELY)
    for joined in case.joined:
        if joined.has("fault") and case.facts.on_device and case.launches:
            return _fault(case, POSSIBLE if case.others_hit else LIKELY)
        if joined.has("hang", "reset") and _was_running(case):
            return _timeout(
                case, POSSIBLE if case.others_hit and not case.ran_into_limit else LIKELY
            )
        if joined.has("reset") or (joined.has("hang") and case.facts.on_device):
            return _bystander(case, LIKELY if joined.has("reset") else POSSIBLE)
    return None


def _was_running(case: Case) -> bool:
    return case.ran_into_limit or case.facts.run_seconds >= WATCHDOG_SECONDS_AT_LEAST / 2


def _could_be_timeout(case: Case) -> bool:
    facts = case.facts
    return facts.kind == ERROR and (facts.on_device or facts.code in codes.MEMORY_CODES)


def ran_into_limit(case: Case) -> Verdict | None:
    return _timeout(case, LIKELY) if case.ran_into_limit and _could_be_timeout(case) else None


def ran_long(case: Case) -> Verdict | None:
    facts = case.facts
    if (
        case.watchdog
        or facts.run_seconds < WATCHDOG_SECONDS_AT_LEAST
        or not _could_be_timeout(case)
    ):
        return None
    if facts.longest and facts.longest.status == "complete" and facts.dead and case.launches:
        return None  # it ended well, and a later kernel was running when the context died
    verdict = _timeout(case, POSSIBLE)
    verdict.unseen.append(
        "OpenCL does not tell the watchdog's limit, and none is configured (--watchdog-seconds) "
        "or learned; a fault late in a long kernel looks the same."
    )
    verdict.advice.append(_READ_LOG)
    return verdict


def dead_with_kernels(case: Case) -> Verdict | None:
    return _fault(case, LIKELY) if case.facts.dead and case.launches else None


def _fault(case: Case, confidence: str) -> Verdict:
    names = {call.kernel for call in case.launches}
    if not names:
        who = "Work that cltrace did not see unfinished"
    else:
        who = f"{'Kernel' if len(names) == 1 else 'One of'} {kernel_list(case.launches, 'or')}"
    verb = "made" if confidence == CONFIRMED else "probably made"
    advice = [*_restart(case), *([PINPOINT] if len(names) > 1 else []), OCLGRIND]
    advice.append("Check the kernel's indexing against its buffers' sizes at this input size.")
    return Verdict(
        "kernel_fault",
        confidence,
        f"{who} {verb} an illegal memory access or instruction.",
        [
            unfinished_work(case),
            *([_DEAD] if case.facts.dead else []),
            memory_in_use(case.facts),
            *_shared(case),
        ],
        advice,
        suspects=case.launches,
        assumes_all_work_seen=True,
    )


def _timeout(case: Case, confidence: str) -> Verdict:
    facts, launch = case.facts, case.facts.longest
    evidence, who = [], "Work that cltrace did not see"
    if launch is not None:
        seconds = format_seconds(facts.run_seconds)
        who = f"Kernel {launch.kernel} ran for {seconds} and"
        evidence.append(f"Kernel {launch.kernel} ran for {seconds}, on {size_of(launch)}.")
        if launch.status == "complete":
            evidence.append("It was reported complete, as drivers do with work that they cut off.")
    if case.watchdog:
        evidence.append(f"The watchdog's limit is {case.watchdog}.")
    if case.same_run_time:
        others = plural(case.same_run_time, "other failure")
        evidence.append(f"{others} on this device came after the same run time, within a tenth.")
    hedge = {CONFIRMED: "was", LIKELY: "was probably", POSSIBLE: "may have been"}[confidence]
    suspects = [launch] if launch and _was_running(case) else case.launches
    return Verdict(
        "watchdog_timeout",
        confidence,
        f"{who} {hedge} stopped by the driver's watchdog.",
        [*evidence, memory_in_use(facts), *_shared(case)],
        [
            *_restart(case),
            "Shrink the batch, or split the kernel's work over several shorter launches; "
            "cltrace sizes estimates the size that reaches the limit.",
            "Or run it on a GPU that drives no display, or raise the driver's timeout.",
        ],
        suspects=suspects or ([launch] if launch else []),
        assumes_all_work_seen=True,
    )


def _bystander(case: Case, confidence: str) -> Verdict:
    culprit = next((joined.event for joined in case.joined if joined.names_another), None)
    if culprit is None:
        by = "for no reason known in this process"
    else:
        by = f"over another process ({culprit.process or 'name unknown'}, pid {culprit.pid})"
    evidence = [unfinished_work(case)]
    if case.facts.longest is not None:
        evidence.append(f"Its longest launch had run for {format_seconds(case.facts.run_seconds)}.")
    return Verdict(
        "device_reset",
        confidence,
        f"Device {case.facts.device.label} was reset {by}; this process was a bystander.",
        evidence,
        [
            "Restart the process and retry the same work: nothing here shows a fault in it.",
            f"Look at pid {culprit.pid}, which the driver names."
            if culprit
            else f"If resets go on, drain {case.facts.process.host} and see what else uses it.",
        ],
    )


def undetermined(case: Case) -> Verdict:
    facts = case.facts
    suspects = case.launches if facts.on_device else []
    if facts.on_device:
        summary = "Work on the device failed; a fault, a timeout and a reset from outside all fit."
        advice = [*_restart(case), _READ_LOG, *([PINPOINT] if suspects else [])]
    else:
        summary = f"{facts.api} was refused, and no limit that cltrace can see was exceeded."
        suspects = [facts.call] if facts.call and facts.call.kernel else []
        advice = [
            "Retry once with half the batch: if that works, memory is short, perhaps through "
            "another process.",
        ]
        if suspects:
            advice.append("Retry with a smaller local size: if that works, registers are short.")
    state = "The context stayed dead." if facts.dead else "The context still answered afterwards."
    evidence = [unfinished_work(case), *([state] if facts.context else []), memory_in_use(facts)]
    return Verdict("undetermined", POSSIBLE, summary, evidence, advice, suspects=suspects)
