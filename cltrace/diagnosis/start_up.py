"""What a process pays once: the time until its first launch, builds, and first launches."""

from dataclasses import dataclass

from cltrace.detect.figures import Figures, total_of
from cltrace.recording import apis


@dataclass(frozen=True)
class StartUp:
    """Summed over the processes that launched anything."""

    processes: int
    seconds: float  # from the first OpenCL call to the first launch
    builds: int  # within that time
    build_seconds: float
    later_builds: int
    later_build_seconds: float
    first_launches: int
    first_launch_seconds: float


def start_up_of(usage: Figures) -> StartUp:
    builds = [(key, cost) for key, cost in usage.costs.items() if key.role == apis.BUILD]
    early = total_of(cost for key, cost in builds if key.is_start_up)
    later = total_of(cost for key, cost in builds if not key.is_start_up)
    first = total_of(cost for key, cost in usage.costs.items() if key.is_first_launch)
    return StartUp(
        processes=usage.time.processes,
        seconds=usage.time.start_up_seconds,
        builds=early.calls,
        build_seconds=early.host_seconds,
        later_builds=later.calls,
        later_build_seconds=later.host_seconds,
        first_launches=first.calls,
        first_launch_seconds=first.host_seconds + first.seconds,
    )
