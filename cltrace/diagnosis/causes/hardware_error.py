"""The card, its link or its firmware failed."""

from cltrace import actions
from cltrace.confidence import CONFIRMED, LIKELY
from cltrace.diagnosis.case import Basis, Case, Cause, Verdict
from cltrace.diagnosis.join import Joined
from cltrace.diagnosis.phrases import unfinished_work
from cltrace.driverlog.actions import Action


def _explains(case: Case, joined: Joined) -> bool:
    if not joined.event.is_minor:
        return joined.has("hardware", "lost")
    # The GPU goes on working. It ends only the program that it names, whose Xid 43 then follows.
    has_own_fault = case.named is not None and set(case.named.event.xids) != {43}
    return joined.by_pid and joined.event.action == Action.RESTART_PROGRAM and not has_own_fault


def _rule(case: Case) -> Verdict | None:
    joined = next((joined for joined in case.joined if _explains(case, joined)), None)
    if joined is None:
        return None
    facts = case.facts
    action = joined.event.action
    what = "was lost to its driver" if joined.has("lost") else "reported a hardware error"
    began_with_us = joined.by_pid and joined.has("fault", "hang") and not joined.has("hardware")
    evidence = [unfinished_work(facts)]
    if began_with_us:
        evidence.append("It began with a fault or hang of this process, and the reset then failed.")
    advice = [action.words if action else "Reset the GPU or reboot the host."]
    if not joined.event.is_minor:
        node = facts.process.machine or "its node"
        advice.insert(0, f"Drain {node} and retry the work on another device.")
    return Verdict(
        Basis.LOG_NAMES_PROCESS_OR_HARDWARE,
        CONFIRMED if joined.by_pci and joined.offset_ns is not None else LIKELY,
        f"Device {facts.device.label} {what}.",
        evidence,
        [*advice, "If it happens again, have the card checked."],
        suspects=facts.launches if began_with_us else [],
        blames=began_with_us,
    )


CAUSE = Cause("hardware_error", "Hardware error", _rule, actions.RESTART, is_on_device=True)
