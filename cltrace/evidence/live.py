"""Watches the running processes of a folder, for `cltrace top` and the exporter's front page."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cltrace.detect.costs import costs_in
from cltrace.detect.figures import Cost, Costs, JobRuns
from cltrace.detect.jobs import jobs_in
from cltrace.detect.open_work import OpenWork, open_work
from cltrace.diagnosis.activity import (
    Activity,
    Look,
    OldestCommand,
    OpenRun,
    job_rates,
    seconds_between,
    work_rates,
)
from cltrace.errors import CltraceError
from cltrace.recording import apis, layout, records
from cltrace.recording.folder import writer_is_alive
from cltrace.recording.reader import Recording, RecordingError

SHORTEST_WINDOW_NS = 1_000_000_000
_LONGEST_WINDOW_NS = 12_000_000_000
_NO_OPEN_WORK = OpenWork(None, 0, [])


@dataclass
class Present:
    processes: list[Activity] = field(default_factory=list)  # the busiest first
    unreadable: list[str] = field(default_factory=list)  # why, for each such file


class Watch:
    """Rates are differences between looks, so it keeps those of the last seconds."""

    def __init__(self, paths: Sequence[Path], largest_ring: int = 2**36) -> None:
        """A larger ring is not searched for what is unfinished."""
        self._paths = paths
        self._largest_ring = largest_ring
        self._looks: dict[str, list[Look]] = defaultdict(list)  # by recording, oldest first

    def present(self, only_uid: int | None = None) -> Present:
        """Takes a second, unless every process was looked at in the last few."""
        self._forget_older_than(time.monotonic_ns() - _LONGEST_WINDOW_NS)
        newest_first_look = 0

        def look_at_new(recording: Recording) -> None:
            nonlocal newest_first_look
            looks = self._looks[recording.id]
            if not looks:
                looks.append(_look_at(recording)[0])
            newest_first_look = max(newest_first_look, looks[0].at_ns)

        self._each_running(look_at_new, only_uid)
        time.sleep(max(newest_first_look + SHORTEST_WINDOW_NS - time.monotonic_ns(), 0) / 1e9)
        found = Present()

        def describe(recording: Recording) -> None:
            if self._looks.get(recording.id):  # else it has only just started
                found.processes.append(self._activity(recording))

        found.unreadable = self._each_running(describe, only_uid)
        found.processes.sort(key=lambda x: (-x.busy, -x.launches_per_second, x.app, x.pid))
        return found

    def _forget_older_than(self, oldest_ns: int) -> None:
        for key, looks in list(self._looks.items()):
            looks[:] = [look for look in looks if look.at_ns >= oldest_ns]
            if not looks:
                del self._looks[key]

    def _each_running(self, read: Callable[[Recording], None], only_uid: int | None) -> list[str]:
        unreadable = []
        for path in dict.fromkeys(file for each in self._paths for file in _files_at(each)):
            try:
                if _is_being_written(path, only_uid):
                    with Recording(path, follow_links=False) as recording:
                        if only_uid in (None, recording.identity.file_uid):
                            read(recording)
            except FileNotFoundError:
                continue
            except OSError as error:
                unreadable.append(f"{path}: {error.strerror}")
            except RecordingError as error:
                unreadable.append(str(error))
        return unreadable

    def _activity(self, recording: Recording) -> Activity:
        looks = self._looks[recording.id]
        earlier = looks[0]
        later, has_open_calls = _look_at(recording)
        if later.at_ns - looks[-1].at_ns >= SHORTEST_WINDOW_NS:
            looks.append(later)
        is_at_work = has_open_calls or any(job.running for job in later.jobs.values())
        can_search = recording.sections["ring"][1] <= self._largest_ring
        work = open_work(recording) if is_at_work and can_search else _NO_OPEN_WORK
        runs = {
            job.job: OpenRun(job.item, _age(job.began_ns))
            for job in sorted(work.jobs, key=lambda job: -job.began_ns)
        }
        by_job = job_rates(earlier, later, runs)
        kernels = work_rates(earlier, later, kernels=True)
        transfers = work_rates(earlier, later, kernels=False)
        memory = [recording.cells.memory(device) for device in range(layout.MAX_DEVICES)]
        return Activity(
            app=recording.identity.app,
            pid=recording.identity.pid,
            seconds=seconds_between(earlier, later),
            jobs=[rate.job for rate in by_job],
            launches_per_second=sum(rate.per_second for rate in kernels),
            live_bytes=sum(each.live for each in memory),
            peak_bytes=max(each.peak for each in memory),
            busy=sum(rate.busy for rate in (*kernels, *transfers)),
            oldest_command=_oldest_command(work),
            by_job=by_job,
            kernels=kernels,
            transfers=transfers,
        )


def _files_at(path: Path) -> Iterator[Path]:
    try:
        if path.is_file():
            yield path.resolve()
            return
        with os.scandir(path.resolve()) as entries:
            own = [each for each in entries if each.name.endswith(layout.SUFFIX)]
    except OSError as error:
        raise CltraceError(f"{path}: {error.strerror}") from error
    yield from (Path(each.path) for each in own if each.is_file(follow_symlinks=False))


def _is_being_written(path: Path, only_uid: int | None) -> bool:
    """Much cheaper than opening it as a recording, and most in a folder are finished."""
    if only_uid not in (None, path.lstat().st_uid):
        return False
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        return writer_is_alive(descriptor)
    finally:
        os.close(descriptor)


def _look_at(recording: Recording) -> tuple[Look, bool]:
    """Also gives whether any call has not been seen to end."""
    totals = recording.totals()
    at_ns = time.monotonic_ns()
    recording.refresh()
    work: dict[tuple[str, bool], Cost] = defaultdict(Cost)
    fields = ["api", "kernel", "calls", "bytes", "sampled_ns", "device_ns"]
    chosen = totals[records.DEVICE_WORK[totals["api"]]]
    for api, kernel, calls, size, sampled_ns, device_ns in chosen[fields].tolist():
        is_kernel = apis.role(api) == apis.LAUNCH
        name = recording.names.kernel(kernel) if is_kernel else recording.names.api(api)
        work[name, is_kernel].add(
            Cost(
                calls, bytes=size, sampled_seconds=sampled_ns / 1e9, device_seconds=device_ns / 1e9
            )
        )
    jobs: dict[str, JobRuns] = defaultdict(JobRuns)
    for name, runs in jobs_in(recording):
        jobs[name].add(runs)
    costs: Costs = defaultdict(Cost)
    for key, cost in costs_in(recording):
        if key.job is not None:
            costs[key].add(cost)
    has_open_calls = bool((totals["calls"] > totals["completed"] + totals["failed"]).any())
    return Look(at_ns, work, jobs, costs), has_open_calls


def _age(since_ns: int) -> float:
    return max(time.monotonic_ns() - since_ns, 0) / 1e9


def _oldest_command(work: OpenWork) -> OldestCommand | None:
    if (call := work.oldest) is None:
        return None
    return OldestCommand(
        name=call.kernel or call.api,
        seconds=_age(call.start_ns),
        where=call.where,
        job=call.job,
        item=call.item,
        unfinished=work.unfinished,
    )
