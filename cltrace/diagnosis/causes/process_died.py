"""A death, where nothing better is known."""

from cltrace import actions
from cltrace.confidence import CONFIRMED, LIKELY, POSSIBLE
from cltrace.detect.facts import Death
from cltrace.diagnosis import phrases
from cltrace.diagnosis.case import Basis, Case, Cause, Verdict
from cltrace.diagnosis.join import Joined
from cltrace.recording import signals
from cltrace.recording.calls import Call
from cltrace.recording.signals import signal_name
from cltrace.text import format_seconds

_UNKNOWN_ENDING = (
    "The signal or exit status: only the process's parent gets that. SIGTERM, SIGKILL, and an "
    "_exit or an exec that cltrace did not see, look the same."
)


def _rule(case: Case) -> Verdict | None:
    death = case.facts
    if not isinstance(death, Death):
        return None
    crash = next((joined for joined in case.joined if joined.has("crash")), None)
    crashed = death.is_crash or crash is not None
    inside = death.call if death.call and death.call.end_ns is None else None
    work = death.work
    longest = death.work.longest
    evidence = [phrases.unfinished_work(death), _ending(death)]
    if inside is not None:
        evidence.append(f"It was inside {inside.api}{phrases.at(inside)}, which never returned.")
    if longest is not None and work.run_seconds >= 0.1 and not death.is_idle:
        seconds = format_seconds(work.run_seconds)
        evidence.append(f"Kernel {longest.kernel} had been running for {seconds}.")
    suspects = death.last_launches if death.is_idle else death.launches
    if death.is_idle and death.device.is_gpu:
        suspects = []  # its kernels cannot reach the process's own memory
    elif death.is_idle and suspects:
        evidence.append(
            f"The last kernels to run were {phrases.kernel_list(suspects, 'and')}. On a CPU "
            "device a stray write can damage the heap, and the crash then comes later."
        )
    # A command that was merely never polled may well have finished.
    confidence = CONFIRMED if inside else LIKELY if work.run_seconds >= 0.1 else POSSIBLE
    return Verdict(
        Basis.CIRCUMSTANCES,
        POSSIBLE if death.is_idle or not (crashed or death.signal) else confidence,
        _summary(death, crash),
        evidence,
        _advice(case, death, crash, suspects),
        suspects,
        unseen=[] if crashed or death.signal else [_UNKNOWN_ENDING],
        # A GPU's kernels cannot crash the process.
        blames=crashed and not death.is_idle and not death.device.is_gpu,
        is_ranked=crashed and not death.device.is_gpu,
        action=actions.INVESTIGATE if crashed else None,
    )


def _summary(death: Death, crash: Joined | None) -> str:
    how = f" by {signal_name(death.signal)}" if death.signal else ""
    if crash and crash.event.library:
        how += f", in a crash inside {crash.event.library},"
    if death.is_idle:
        return f"The process died{how} with nothing in flight."
    return f"The process died{how} with {phrases.unfinished_kernels(death) or 'work'} unfinished."


def _ending(death: Death) -> str:
    if death.signal is None:
        return "The recording has no mark of a clean exit."
    return f"The process was ended by {signal_name(death.signal)}."


def _advice(case: Case, death: Death, crash: Joined | None, suspects: list[Call]) -> list[str]:
    if death.is_crash or crash:
        where = f"{signal_name(death.signal)} was raised" if death.signal else "it crashed"
        advice = [f"Read its stderr, or a core dump, for where {where}."]
    elif death.signal:
        advice = [f"Find what sent {signal_name(death.signal)}, in the parent's or systemd's log."]
    elif death.device.is_gpu_of("amd"):
        advice = ["Read its stderr and the kernel log: AMD's runtime aborts at a kernel's fault."]
    else:
        advice = [
            "Find the signal in the parent's or systemd's log; the kernel log shows OOM kills."
        ]
    if death.signal == signals.ABORT and death.device.is_pocl and death.launches:
        advice.append(
            "PoCL 3 also aborts when it has no linker (`ld`) for a kernel's first launch. Run "
            "cltrace doctor in the program's environment to rule that out."
        )
    may_be_kernel = suspects and death.signal in (None, *signals.CRASHES)
    if may_be_kernel and not death.device.is_gpu:
        advice.append(
            "On a CPU device, a kernel's stray access crashes the process: check each suspect's "
            "argument sizes against its work-items and its types."
        )
    if death.is_crash or crash or may_be_kernel:
        advice[1:1] = phrases.debug(case, suspects)  # where a short verdict shows it
    return [*advice, "Restart the process and redo the unfinished work."]


CAUSE = Cause("process_died", "Process died", _rule, actions.RESTART, is_about_memory=True)
