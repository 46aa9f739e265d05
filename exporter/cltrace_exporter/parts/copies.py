"""Keeps a synced copy of each recording with an incident, so that it outlasts a power cycle."""

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from cltrace.detect.facts import Facts
from cltrace.errors import CltraceError
from cltrace.output import sync_folder
from cltrace.recording import folder, layout
from cltrace.recording.reader import Recording
from cltrace.recording.snapshot import write_snapshot
from cltrace_exporter.metrics import catalogue as metric
from cltrace_exporter.metrics.present import Gauges
from cltrace_exporter.parts.base import REST_SECONDS, Part
from cltrace_exporter.process import Progress
from cltrace_exporter.recordings import Recordings
from cltrace_exporter.trouble import Trouble

_AGAIN_NS = 30_000_000_000
_RETRY_NS = 2_000_000_000
_AT_ONCE = 64


class Copies(Part):
    """A thread does the copying, so that a slow disk holds no metric up. `Progress.copy_due` is
    stored, and keeps a recording from being pruned, until its copy is on disk."""

    def __init__(self, source: Path, place: Path, recordings: Recordings) -> None:
        self._source = source
        self._place = place
        self._recordings = recordings
        self._worker = ThreadPoolExecutor(1, "copies")
        self._due: dict[str, tuple[int, Progress]] = {}  # by recording
        self._running: dict[str, tuple[Future[None], Progress]] = {}
        self._copied_at: dict[str, int] = {}  # of recordings that are still followed
        self._trouble = Trouble("copying recordings to the state folder")
        for recording, progress in recordings.awaiting_copies().items():
            self.ask(recording, progress, 0)

    def ask(self, recording: str, progress: Progress, now_ns: int) -> None:
        progress.copy_due = True
        last = self._copied_at.get(recording)
        self._due.setdefault(recording, (now_ns if last is None else last + _AGAIN_NS, progress))

    def finish(self, recording: Recording, progress: Progress) -> None:
        """The last copy also shows how the process ended, unless the ring has since moved on."""
        is_whole = progress.next_seq <= recording.slots
        if progress.copy_due or (is_whole and self._target(recording.id).exists()):
            progress.copy_due = True
            self._due[recording.id] = (0, progress)
        self._copied_at.pop(recording.id, None)

    def poll(self, now_ns: int) -> float:
        """Note the copies that are done, and start those that are due."""
        for key, (copying, progress) in list(self._running.items()):
            if copying.done():
                del self._running[key]
                if self._succeeded(copying):
                    progress.copy_due = key in self._due
                    self._recordings.note_progress(key)
                else:
                    self._due[key] = (now_ns + _RETRY_NS, progress)
        for key, (due, progress) in list(self._due.items()):
            if due <= now_ns and key not in self._running and len(self._running) < _AT_ONCE:
                del self._due[key]
                self._running[key] = (self._worker.submit(self._copy, key, progress), progress)
                if not progress.done:
                    self._copied_at[key] = now_ns
        return REST_SECONDS

    @property
    def is_behind(self) -> bool:
        is_due = any(progress.done for _, progress in self._due.values())
        return bool(self._running or is_due) and self._trouble.problem is None

    def collect(self, gauges: Gauges) -> None:
        gauges.put(metric.SOURCE_UP, ("store",), int(self._trouble.problem is None), min)

    def flush(self) -> None:
        """What has not begun stays due, for the next run."""
        self._worker.shutdown(cancel_futures=True)

    def _succeeded(self, copying: Future[None]) -> bool:
        try:
            copying.result()
        except CltraceError:  # the recording has gone or is damaged: there is nothing to keep
            return True
        except OSError as error:
            self._trouble.report(f"{self._place}: {error.strerror}", "free some space there")
            return False
        self._trouble.clear()
        return True

    def _target(self, recording: str) -> Path:
        return self._place / f"{recording}{layout.SUFFIX}"

    def _copy(self, key: str, progress: Progress) -> None:
        unfinished = Path(f"{self._target(key)}{folder.UNFINISHED_SUFFIX}")
        self._place.mkdir(exist_ok=True)
        try:
            with (
                Recording(self._source / progress.name, follow_links=False) as recording,
                unfinished.open("wb") as file,
            ):
                recording.host_pid(progress.host_pid)
                write_snapshot(recording, file)
                file.flush()
                os.fsync(file.fileno())
            unfinished.replace(self._target(key))
        finally:
            unfinished.unlink(missing_ok=True)
        sync_folder(self._place)

    def opener(self, facts: Facts) -> Callable[[], Recording]:
        """For any thread. A copy from after the incident is best, since the ring moves on."""
        copy = self._target(facts.recording)
        progress = self._recordings.progress_of(facts.recording)

        def open_it() -> Recording:
            if progress is None or (copy.exists() and copy.stat().st_mtime_ns > facts.wall_ns):
                return Recording(copy)
            recording = Recording(self._source / progress.name, follow_links=False)
            recording.host_pid(progress.host_pid)
            return recording

        return open_it

    def prune(self, keep_days: float, keep_mb: float, now: Callable[[], float]) -> None:
        with suppress(FileNotFoundError):
            folder.prune(str(self._place), keep_days, keep_mb, all_had_incidents=True, now=now)
