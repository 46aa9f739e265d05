"""The driver stopped a kernel for running too long."""

from dataclasses import replace

from cltrace import actions
from cltrace.confidence import CONFIRMED, LIKELY, POSSIBLE
from cltrace.detect.facts import WATCHDOG_SECONDS_AT_LEAST, Work
from cltrace.diagnosis import phrases
from cltrace.diagnosis.case import Basis, Case, Cause, Verdict
from cltrace.recording import codes
from cltrace.recording.calls import Call
from cltrace.text import format_seconds, plural

_NO_LIMIT = (
    "OpenCL does not tell the watchdog's limit, and none is configured (--watchdog-seconds) "
    "or learned; a fault late in a long kernel looks the same."
)
_XE = "xe logs a stray access in the same way, so a fault late in the kernel cannot be ruled out."
_SHRINK = [
    "Shrink the batch, or split the kernel's work over several shorter launches; "
    "cltrace sizes estimates the size that reaches the limit.",
    "Or run it on a GPU that drives no display, or raise the driver's timeout.",
]
_LOOK_FOR_A_HANG = (
    "Look for a barrier that only some work-items reach, or a loop that does not end. A smaller "
    "batch is unlikely to help."
)
_FEW_WORK_ITEMS = 96
_FAR_SHORTER = 100


def _why_size_is_no_cause(work: Work, launch: Call) -> str | None:
    usual = work.usual_seconds
    if usual is not None and usual * _FAR_SHORTER < work.run_seconds:
        return "Its earlier launches of that size, or larger, usually ended at once."
    if launch.work_items is not None and launch.work_items <= _FEW_WORK_ITEMS:
        return (
            f"With only {plural(launch.work_items, 'work-item')}, it was probably stuck, not busy."
        )
    return None


def _rule(case: Case) -> Verdict | None:
    if named := case.named:
        is_sure = named.is_certain and case.was_running and not case.others_hit
        confidence = CONFIRMED if is_sure and not named.event.may_hide_fault else LIKELY
        verdict = _verdict(case, Basis.LOG_NAMES_PROCESS_OR_HARDWARE, confidence)
        verdict = replace(verdict, unseen=[_XE]) if named.event.may_hide_fault else verdict
        return verdict if named.has("hang") else None
    if case.was_running and any(joined.has("hang", "reset") for joined in case.joined):
        is_shared = case.others_hit and not case.ran_into_limit
        return _verdict(case, Basis.LOG_NEARBY, POSSIBLE if is_shared else LIKELY)
    if case.is_rocm_abort and case.ran_into_limit:
        return _verdict(case, Basis.WATCHDOG_LIMIT, LIKELY)
    error = case.error
    if error is None or not (error.on_device or error.code in codes.MEMORY_CODES):
        return None
    if not error.on_device and (error.recovered or error.work.read_since_longest):
        return None
    if case.ran_into_limit:
        return _verdict(case, Basis.WATCHDOG_LIMIT, LIKELY)
    longest = error.work.longest
    if case.watchdog or not longest or error.work.run_seconds < WATCHDOG_SECONDS_AT_LEAST:
        return None
    if longest.status == "complete" and error.dead and error.launches:
        return None  # it ended well, and a later kernel was running when the context died
    verdict = _verdict(case, Basis.RUN_TIME, POSSIBLE)
    return replace(verdict, unseen=[_NO_LIMIT], advice=[*verdict.advice, phrases.READ_LOG])


def _verdict(case: Case, basis: Basis, confidence: str) -> Verdict:
    facts = case.facts
    launch = case.facts.work.longest
    evidence = []
    who = "Work that cltrace did not see"
    if launch is not None:
        seconds = format_seconds(facts.work.run_seconds)
        who = f"Kernel {launch.kernel} ran for {seconds} and"
        evidence.append(f"Kernel {launch.kernel} ran for {seconds}, on {phrases.size_of(launch)}.")
        if launch.status == "complete":
            evidence.append("It was reported complete, as drivers do with work that they cut off.")
    if case.watchdog:
        evidence.append(f"The watchdog's limit is {case.watchdog}.")
    if case.same_run_time:
        others = plural(case.same_run_time, "other failure")
        evidence.append(f"{others} on this device came after the same run time, within a tenth.")
    hedge = {CONFIRMED: "was", LIKELY: "was probably", POSSIBLE: "may have been"}[confidence]
    longest = [launch] if launch else []
    advice = _SHRINK
    if launch and (why := _why_size_is_no_cause(facts.work, launch)):
        evidence.append(why)
        advice = [*phrases.debug(case, longest), _LOOK_FOR_A_HANG]
    return Verdict(
        basis,
        confidence,
        f"{who} {hedge} stopped by the driver's watchdog.",
        [*evidence, phrases.memory_in_use(facts), *phrases.others_hit(case)],
        [*phrases.restart(case), *advice],
        suspects=longest if case.was_running and longest else facts.launches or longest,
        blames=True,
        assumes_all_work_seen=True,
    )


CAUSE = Cause("watchdog_timeout", "Watchdog timeout", _rule, actions.RESTART, is_on_device=True)
