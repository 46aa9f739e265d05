"""The recordings folder: finds new files, remembers how far each was read, and prunes."""

import os
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from socket import gethostname

import structlog

from cltrace.capsule.model import SUFFIX as CAPSULE_SUFFIX
from cltrace.detect.facts import Facts
from cltrace.driverlog.boot import current_boot_id, same_boot
from cltrace.errors import CltraceError
from cltrace.plain import from_plain, to_plain
from cltrace.recording import folder, layout, unused_space
from cltrace.recording.model import Identity
from cltrace.recording.reader import Recording
from cltrace.text import printable
from cltrace_exporter.process import FollowedProcess, Progress
from cltrace_exporter.settings import Settings
from cltrace_exporter.trouble import Trouble

MAX_FOLLOWED = 2000
_OPENED_PER_ROUND = 50
_RESCAN_NS = 5_000_000_000
# File times tick coarsely: a folder that changed this lately may change again, unseen.
_SETTLE_NS = 100_000_000
_MAX_COMPLAINTS = 100
_FORGET_AFTER_NS = 600_000_000_000

Fingerprint = tuple[int, int, int, int]


class Recordings:
    def __init__(
        self,
        settings: Settings,
        stored: dict[str, object],
        incidents_of: Callable[[str], Iterable[Facts]],
    ) -> None:
        self._settings = settings
        self._incidents_of = incidents_of
        self.followed: dict[str, FollowedProcess] = {}  # by file name
        self.unreadable: dict[str, Fingerprint | None] = {}
        self.causes: dict[str, str] = {}  # why the first of those cannot be read
        self.trouble = Trouble("the recordings folder")
        self._progress = {key: from_plain(p, Progress, "a position") for key, p in stored.items()}
        self._done = {progress.name for progress in self._progress.values() if progress.done}
        self._changed: set[str] = set()
        self._missing_since: dict[str, int] = {}
        self._waiting: deque[str] = deque()
        self._present: set[str] = set()
        self._stamp: tuple[int, int] | None = None
        self._stamped_at = self._scanned_at = 0

    @property
    def has_backlog(self) -> bool:
        return bool(self._waiting) and len(self.followed) < MAX_FOLLOWED

    def rescan(self) -> None:
        self._stamp = None

    def discover(self, now_ns: int) -> None:
        if not self.has_backlog:
            self._scan(now_ns)
        for _ in range(_OPENED_PER_ROUND):
            if self.has_backlog:
                self._open(self._waiting.popleft())

    def _scan(self, now_ns: int) -> None:
        place = self._settings.folder
        try:
            if not place.is_dir():
                folder.make_folder(str(place))
                self.trouble.report(f"{place} is missing", "it has been made again")
            found = place.stat()
            if (stamp := (found.st_ino, found.st_mtime_ns)) != self._stamp:
                self._stamp = stamp
                self._stamped_at = now_ns
            elif self._stamped_at + _SETTLE_NS < self._scanned_at > now_ns - _RESCAN_NS:
                return
            self._scanned_at = now_ns
            self._present = set(os.listdir(place))
            self._check_room(place)
        except OSError as error:
            self.trouble.report(
                f"{place}: {error.strerror}", "check that it exists and is readable"
            )
            return
        self.unreadable = {
            name: seen for name, seen in self.unreadable.items() if name in self._present
        }
        self.causes = {name: self.causes[name] for name in self.causes.keys() & self.unreadable}
        self._waiting = deque(
            name
            for name in sorted(self._present - self._done - self.followed.keys())
            if not name.endswith((folder.UNFINISHED_SUFFIX, CAPSULE_SUFFIX))
            and (name not in self.unreadable or self.unreadable[name] != self._fingerprint(name))
        )
        self._forget_missing(now_ns)

    def _check_room(self, place: Path) -> None:
        disk = os.statvfs(place)
        if disk.f_flag & os.ST_RDONLY:
            self.trouble.report(f"{place} is read-only", "new processes run untraced; remount it")
        elif disk.f_blocks and disk.f_bavail * disk.f_frsize < folder.ROOM_FOR_ONE:
            self.trouble.report(f"{place} is full", "new processes run untraced; lower --keep-mb")
        elif not folder.admits_another(disk, self._running_bytes()):
            problem = f"running processes have taken their share of {place}"
            self.trouble.report(problem, "new ones run untraced; enlarge its file system")
        else:
            self.trouble.clear()

    def _running_bytes(self) -> int:
        running = (name for name, process in self.followed.items() if process.alive)
        return sum(size for _, size, *_ in filter(None, map(self._fingerprint, running)))

    def _fingerprint(self, name: str) -> Fingerprint | None:
        try:
            found = os.lstat(self._settings.folder / name)
        except OSError:
            return None
        return found.st_ino, found.st_size, found.st_mtime_ns, found.st_mode

    def _open(self, name: str) -> None:
        path = self._settings.folder / name
        if not name.endswith(layout.SUFFIX) and os.path.isdir(path):
            return
        recording = None
        try:
            recording = Recording(path, follow_links=False)
            recording.identity = self._placed(recording.identity)
            progress = self._progress.setdefault(recording.id, Progress(name))
            if progress.name != name and progress.name in self._present:
                raise CltraceError(f"{path}: a copy of {progress.name}, so not counted again")
            progress.name = name
            self._changed.add(recording.id)
            self.unreadable.pop(name, None)
            self.causes.pop(name, None)
            if progress.done:
                self._done.add(name)
                recording.close()
                return
            stored = self._incidents_of(recording.id) if progress.next_seq > 1 else ()
            process = FollowedProcess(recording, progress, self._settings.stall_seconds, stored)
            self.followed[name] = process
        except Exception as error:
            if recording is not None:
                recording.close()
            self.refuse(name, error)

    def _placed(self, process: Identity) -> Identity:
        """A folder may also hold what other machines have recorded."""
        is_other_boot = same_boot(process.boot_id, current_boot_id()) is False
        is_elsewhere = is_other_boot and process.machine not in (None, gethostname())
        return process if is_elsewhere else replace(process, node=self._settings.node)

    def refuse(self, name: str, error: Exception) -> None:
        """One file's damage, or a bug that it brings out, must not stop the others."""
        if (process := self.followed.pop(name, None)) is not None:
            process.recording.close()
        fingerprint = self._fingerprint(name)
        if fingerprint is None:  # pruned in the meantime
            return
        if name not in self.unreadable and len(self.unreadable) < _MAX_COMPLAINTS:
            cause = str(error)
            if not isinstance(error, CltraceError):
                cause = f"{self._settings.folder / name}: damaged ({error!r})"
            self.causes[name] = cause
            structlog.get_logger().warning("skipping a file", cause=printable(cause))
        self.unreadable[name] = fingerprint

    def progress_of(self, recording: str) -> Progress | None:
        return self._progress.get(recording)

    def note_progress(self, recording: str) -> None:
        self._changed.add(recording)

    def awaiting_copies(self) -> dict[str, Progress]:
        return {key: progress for key, progress in self._progress.items() if progress.copy_due}

    def close(self, name: str) -> None:
        process = self.followed[name]
        if process.progress.done:
            unused_space.give_back(process.recording)
        del self.followed[name]
        process.recording.close()
        self._changed.add(process.recording.id)
        if process.progress.done:
            self._done.add(name)
        self._stamp = None

    def _forget_missing(self, now_ns: int) -> None:
        """An unfinished one is kept a while: its writer puts a deleted file back."""
        for key, progress in list(self._progress.items()):
            if progress.name in self._present or progress.name in self.followed:
                self._missing_since.pop(key, None)
            elif (
                progress.done
                or self._missing_since.setdefault(key, now_ns) < now_ns - _FORGET_AFTER_NS
            ):
                del self._progress[key]
                self._missing_since.pop(key, None)
                self._done.discard(progress.name)
                self._changed.add(key)

    def prune(self, now: Callable[[], float]) -> None:
        """Only what has been read to its end, and copied if need be, goes."""
        settings = self._settings
        try:
            unread = set(os.listdir(settings.folder)) - self._done - self.unreadable.keys()
            unread |= {progress.name for progress in self.awaiting_copies().values()}
            folder.prune(
                str(settings.folder), settings.keep_days, settings.keep_mb, spare=unread, now=now
            )
        except OSError as error:
            self.trouble.report(f"{settings.folder}: {error.strerror}", "it cannot be pruned")

    def changes(self, everything: bool = False) -> dict[str, object]:
        keys = self._progress.keys() if everything else self._changed
        return {key: to_plain(self._progress.get(key)) for key in keys}

    def mark_saved(self) -> None:
        self._changed.clear()
