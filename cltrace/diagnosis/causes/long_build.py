"""The driver's compiler has hung, or crawls."""

from cltrace import actions
from cltrace.confidence import CONFIRMED
from cltrace.detect.facts import Stall
from cltrace.diagnosis import phrases
from cltrace.diagnosis.case import Basis, Case, Cause, Verdict
from cltrace.text import format_seconds


def _rule(case: Case) -> Verdict | None:
    build = case.facts
    if not isinstance(build, Stall) or not build.is_build:
        return None
    seconds = format_seconds(build.seconds)
    lasted = f"has not returned after {seconds}"
    if build.ended:
        lasted = f"had not returned after {seconds}, when the process ended"
    evidence = [f"The call is {build.api}, on {phrases.driver_of(build)}."]
    if build.own_limit:
        evidence.append(f"The program's own limit is {format_seconds(build.own_limit)}.")
    return Verdict(
        Basis.THE_CALL_ITSELF,
        CONFIRMED,
        f"The build{phrases.at(build.call)} {lasted}.",
        evidence,
        [
            "Look for what makes much code of little source, such as a large unroll count, deep "
            "inlining or a large private array. Building with -cl-opt-disable tells whether the "
            "optimiser is at fault.",
            "If such builds are normal here, make them within cltrace.job(stall_seconds=...).",
        ],
    )


CAUSE = Cause("long_build", "Long build", _rule, actions.INVESTIGATE)
