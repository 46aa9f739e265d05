"""Tells a kernel that always takes long from one that hangs, by the runs that it has finished."""

from collections.abc import Iterable

from cltrace.detect.facts import FINISHED, Facts, Stall
from cltrace.recording.calls import Call
from cltrace_exporter.ledger import Ledger
from cltrace_exporter.metrics import catalogue as metric
from cltrace_exporter.metrics.present import Gauges
from cltrace_exporter.parts.base import Part
from cltrace_exporter.recordings import Recordings

_SLACK = 2  # on the run time, and on the size


class UsualTimes(Part):
    def __init__(self, recordings: Recordings, ledger: Ledger) -> None:
        self._recordings = recordings
        self._ledger = ledger

    def collect(self, gauges: Gauges) -> None:
        for process in self._recordings.followed.values():
            for stall in process.detector.stalls if process.alive else ():
                labels = (stall.process.app, stall.device.label)
                if _is_usual(stall, self._ledger.casebook.facts.values()):
                    gauges.put(metric.USUAL_STALLS, labels, 1)
                elif not self._ledger.is_ignored(stall.id):
                    owner = self._ledger.owner_label.of(stall.process.owner)
                    gauges.put(metric.STALLED, (*labels, owner), 1, max)


def _is_usual(stall: Stall, incidents: Iterable[Facts]) -> bool:
    launch = _running_launch(stall)
    if launch is None or stall.own_limit:  # what the program says goes before what was learned
        return False
    return any(
        isinstance(earlier, Stall)
        and earlier.ended == FINISHED
        and earlier.process.app == stall.process.app
        and stall.seconds <= _SLACK * earlier.seconds
        and _vouches_for(_running_launch(earlier), launch)
        for earlier in incidents
    )


def _running_launch(stall: Stall) -> Call | None:
    first = next(iter(stall.work.unfinished), None)
    return first if first and first.kernel and not stall.gate else None


def _vouches_for(earlier: Call | None, launch: Call) -> bool:
    """A large launch's long run does not excuse a small one's."""
    if earlier is None or earlier.kernel != launch.kernel:
        return False
    sizes = zip(
        (earlier.bytes, earlier.work_items, earlier.job_size),
        (launch.bytes, launch.work_items, launch.job_size),
        strict=True,
    )
    return all(then is None or now is None or then <= _SLACK * now for then, now in sizes)
