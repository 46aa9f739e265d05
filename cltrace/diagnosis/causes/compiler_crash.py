"""The process crashed inside a build."""

from cltrace import actions
from cltrace.confidence import CONFIRMED, LIKELY
from cltrace.detect.facts import Death
from cltrace.diagnosis import phrases
from cltrace.diagnosis.case import Basis, Case, Cause, Verdict
from cltrace.recording import apis
from cltrace.recording.signals import signal_name


def _rule(case: Case) -> Verdict | None:
    death = case.facts
    if not isinstance(death, Death) or death.role != apis.BUILD:
        return None
    if not death.is_crash and not any(joined.has("crash") for joined in case.joined):
        return None
    if death.launches and not death.device.is_gpu:
        return None  # a kernel was running within the process, and is the likelier culprit
    how = f" with {signal_name(death.signal)}" if death.signal else ""
    doubts = []
    if len(death.work.threads) > 1:
        doubts.append("Which thread crashed: others of the program had made OpenCL calls too.")
    if death.work.worked_before and not death.device.is_gpu:
        doubts.append("On a CPU device, an earlier kernel's stray write may have damaged the heap.")
    return Verdict(
        Basis.CIRCUMSTANCES,
        LIKELY if doubts else CONFIRMED,
        f"The driver's compiler {'probably ' if doubts else ''}crashed{how} in the "
        f"build{phrases.at(death.call)}.",
        [f"The process died inside {death.api}, on {phrases.driver_of(death)}.", *_options(death)],
        [
            "A retry will do the same. Build with -cl-opt-disable, or with another version of the "
            "driver, and cut the source down until the crash goes.",
            "No source should crash a compiler, so report it to the driver's makers, with the "
            "source and the build options.",
            *_saved_source(death),
        ],
        unseen=doubts,
    )


def _options(death: Death) -> list[str]:
    if death.build_options is None:
        return []
    options = death.build_options.strip()
    return [f"The build's options were: {options}" if options else "The build had no options."]


def _saved_source(death: Death) -> list[str]:
    if death.call is None or death.build_options is None or death.api == "clLinkProgram":
        return []
    if not death.process.capsules:
        return ["Under cltrace debug, a build that crashes leaves both in a file."]
    path = f"{death.process.capsules}/build-{death.recording[:12]}-{death.call.thread}.cl"
    return [f"Unless it was built from a binary, both are in {path}"]


CAUSE = Cause("compiler_crash", "Compiler crash", _rule, actions.FIX)
