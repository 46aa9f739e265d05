"""Keeps a synced copy of each recording with an incident, so that it outlasts a power cycle."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from cltrace.errors import CltraceError
from cltrace.recording import folder, layout
from cltrace.recording.reader import Recording
from cltrace.recording.snapshot import write_snapshot
from cltrace_exporter.process import FollowedProcess
from cltrace_exporter.trouble import Trouble

_AGAIN_NS = 30_000_000_000


class Copies:
    def __init__(self, place: Path) -> None:
        self._place = place
        self._due: dict[FollowedProcess, int] = {}
        self._copied_at: dict[FollowedProcess, int] = {}
        self.trouble = Trouble("copying recordings to the state folder")

    def ask(self, process: FollowedProcess, now_ns: int) -> None:
        last = self._copied_at.get(process)
        self._due.setdefault(process, now_ns if last is None else last + _AGAIN_NS)

    def copy_one_due(self, now_ns: int) -> None:
        process = next((process for process, due in self._due.items() if due <= now_ns), None)
        if process is not None:
            self._copied_at[process] = now_ns
            del self._due[process]
            if not self._copy(process.recording):
                self.ask(process, now_ns)

    def finish(self, process: FollowedProcess) -> None:
        """The last copy also shows how the process ended, unless the ring has since moved on."""
        recording = process.recording
        is_whole = process.progress.next_seq <= recording.slots
        if process in self._due or (is_whole and self._path(recording).exists()):
            self._copy(recording)
        self.drop(process)

    def drop(self, process: FollowedProcess) -> None:
        self._due.pop(process, None)
        self._copied_at.pop(process, None)

    def _path(self, recording: Recording) -> Path:
        return self._place / f"{recording.id}{layout.SUFFIX}"

    def _copy(self, recording: Recording) -> bool:
        target = self._path(recording)
        unfinished = Path(f"{target}{folder.UNFINISHED_SUFFIX}")
        try:
            self._place.mkdir(exist_ok=True)
            with unfinished.open("wb") as file:
                write_snapshot(recording, file)
                file.flush()
                os.fsync(file.fileno())
            unfinished.replace(target)
            descriptor = os.open(self._place, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
        except (OSError, CltraceError) as error:
            with suppress(OSError):
                unfinished.unlink()
            if isinstance(error, OSError):
                self.trouble.report(f"{self._place}: {error.strerror}", "free some space there")
            return False
        self.trouble.clear()
        return True

    def prune(self, keep_days: float, keep_mb: float, now: Callable[[], float]) -> None:
        with suppress(FileNotFoundError):
            folder.prune(str(self._place), keep_days, keep_mb, now=now)
