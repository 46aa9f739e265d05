"""How much of a longer time a busier machine explains."""

from cltrace.detect.figures import RunTime

# The stretch foretells a time only roughly, so an equally busy machine is allowed this power of it:
# 6% on two cores that the program fills by itself, and 32% beside three other busy processes.
_DOUBT = 0.3


def stretch(time: RunTime) -> float:
    """How much longer the threads were ready to run than they ran."""
    return 1 + time.cpu_waited_seconds / time.cpu_seconds if time.cpu_seconds else 1.0


def allowance(time: RunTime, other: RunTime) -> float:
    """The factor by which waiting for a CPU may have made the first run longer than the other."""
    by_stretch: float = max(stretch(time) / stretch(other), 1) * stretch(time) ** _DOUBT
    not_waiting = time.seconds - time.cpu_waited_seconds
    return min(by_stretch, time.seconds / not_waiting) if not_waiting > 0 else by_stretch
