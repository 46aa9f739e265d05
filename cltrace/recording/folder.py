"""Which folder holds the recordings, and how it is kept within its caps."""

import fcntl
import os
import signal
import stat
import time
from collections.abc import Callable, Container
from enum import IntEnum
from typing import NamedTuple

from cltrace.recording import layout

SHARED_FOLDER = "/run/cltrace"
KEEP_DAYS = 7.0
KEEP_MB = 1024.0
MAX_FILES = 2000
# A recording of the default size, and what its writer leaves free for others.
ROOM_FOR_ONE = 18 * 2**20
_SMALLEST_RECORDING = 6 * 2**20
UNFINISHED_SUFFIX = ".part"
_UNFINISHED_SECONDS = 3600
# Pruning goes a little below a cap, so that the next process to start has none to do.
_PRUNE_TO = 0.9
_ORDERLY_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
_REFUSAL = layout.GRAVITIES.index("refusal")
_BY_SIGNAL = layout.ENDINGS.index("signal")


class _Worth(IntEnum):
    EXPIRED = 0
    HEALTHY = 1
    MINOR = 2  # refused calls, or an unknown ending
    GRAVE = 3


class _Finished(NamedTuple):
    worth: _Worth
    last_active: float
    size: int
    name: str


def private_folder() -> str:
    # Not TMPDIR or XDG_RUNTIME_DIR: a cron job and a login shell must agree on it.
    return f"/tmp/cltrace-{os.geteuid()}"


def default_folder() -> str:
    chosen = os.environ.get("CLTRACE_DIR")
    if chosen:
        return os.path.abspath(chosen)
    if os.access(SHARED_FOLDER, os.W_OK | os.X_OK):
        return SHARED_FOLDER
    return private_folder()


def capsule_folder(of_recordings: str) -> str:
    """A capsule holds the user's data, and so stays out of a folder that users share."""
    chosen = os.environ.get("CLTRACE_CAPSULE_DIR") or of_recordings
    mode = os.stat(chosen).st_mode if os.path.exists(chosen) else 0
    is_shared = os.path.abspath(chosen) == SHARED_FOLDER or mode & (stat.S_ISVTX | stat.S_IWOTH)
    return private_folder() if is_shared else chosen


def make_folder(folder: str) -> None:
    if folder != private_folder():
        os.makedirs(folder, exist_ok=True)
        return
    os.makedirs(folder, 0o700, exist_ok=True)
    found = os.lstat(folder)
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid():
        raise PermissionError(13, "it belongs to another user", folder)


def writer_is_alive(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    fcntl.flock(descriptor, fcntl.LOCK_UN)
    return False


def admits_another(disk: os.statvfs_result, running_bytes: int) -> bool:
    """Whether the recorder of a process that starts now would find room, as far as it can prune."""
    share = disk.f_blocks * disk.f_frsize / 2 - running_bytes
    spare = (disk.f_bavail * disk.f_frsize - running_bytes) / 2
    return not disk.f_blocks or min(share, spare) >= _SMALLEST_RECORDING


def prune(
    folder: str,
    keep_days: float = KEEP_DAYS,
    keep_mb: float = KEEP_MB,
    *,
    spare: Container[str] = (),
    all_had_incidents: bool = False,
    now: Callable[[], float] = time.time,
) -> list[str]:
    """Remove finished recordings beyond the caps, those of least worth first. Returns their names.

    Names in `spare` are not even opened: a writer that opened its own file would drop its lock.
    With `all_had_incidents`, a recording that looks healthy had one that its writer could not see.
    """
    files = _listing(folder, now())
    disk = os.statvfs(folder)
    half_the_disk = disk.f_blocks * disk.f_frsize / 2
    oldest = now() - keep_days * 86400
    total = sum(size for _, size, _ in files)
    room = keep_mb * 2**20
    crowded = len(files) > MAX_FILES or total > min(room, half_the_disk or room)
    place = os.stat(folder)
    finished = []
    for changed, size, name in files:
        if name not in spare and (crowded or changed < oldest):
            header = _header_if_removable(os.path.join(folder, name), place)
            if header is not None:
                # Writes through a mapping need not move the file's own time.
                last_active = max(changed, header[layout.WALL_AT_HEARTBEAT] / 1e9)
                is_expired = last_active < oldest
                worth = _Worth.EXPIRED if is_expired else _worth(header, all_had_incidents)
                finished.append(_Finished(worth, last_active, size, name))
    # Running processes count only against the disk: many of them must not push all evidence out.
    left = half_the_disk - (total - sum(file.size for file in finished)) if half_the_disk else room
    surplus = _surplus(sorted(finished), room, left)
    return [name for name in surplus if _remove(os.path.join(folder, name))]


def _surplus(finished: list[_Finished], room: float, left_on_disk: float) -> list[str]:
    names: list[str] = []
    kept = sum(file.size for file in finished)
    last_worth = _Worth.HEALTHY
    for file in finished:
        # Where the others alone fill the disk's share, no failure is given up for it.
        minds_disk = left_on_disk > 0 or file.worth <= _Worth.HEALTHY
        cap = min(room, left_on_disk) if minds_disk else room
        # Nor is the first of a higher worth given up for the margin alone.
        share = 1 if file.worth > max(last_worth, _Worth.HEALTHY) else _PRUNE_TO
        fits = len(finished) - len(names) <= MAX_FILES * share and kept <= cap * share
        if fits and file.worth != _Worth.EXPIRED:
            break
        names.append(file.name)
        kept = kept - file.size
        last_worth = file.worth
    return names


def _listing(folder: str, now: float) -> list[tuple[float, int, str]]:
    files = []
    with os.scandir(folder) as entries:
        for entry in entries:
            try:
                found = entry.stat(follow_symlinks=False)
            except FileNotFoundError:
                continue
            if not stat.S_ISREG(found.st_mode):
                continue
            if entry.name.endswith(layout.SUFFIX):
                files.append((found.st_mtime, found.st_blocks * 512, entry.name))
            elif (
                entry.name.endswith(layout.SUFFIX + UNFINISHED_SUFFIX)
                and found.st_mtime < now - _UNFINISHED_SECONDS
            ):
                _remove(entry.path)
    return files


def _header_if_removable(path: str, folder: os.stat_result) -> memoryview | None:
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError as error:
        if error.errno is None:  # raised by a signal handler, not by the system
            raise
        return None
    try:
        header = os.pread(descriptor, layout.CELLS_END, 0)
        if len(header) < layout.CELLS_END or not header.startswith(layout.MAGIC):
            return None
        if not _may_remove(os.fstat(descriptor), folder) or writer_is_alive(descriptor):
            return None
    finally:
        os.close(descriptor)
    return memoryview(header).cast("Q")


def _worth(cells: memoryview, had_incident: bool) -> _Worth:
    is_current = layout.PREAMBLE.unpack_from(cells)[1] == layout.VERSION
    failures = _worth_of_failures(cells, is_current)
    if had_incident and failures == _Worth.HEALTHY:
        return _Worth.GRAVE
    return max(_worth_of_ending(cells, is_current), failures)


def _may_remove(file: os.stat_result, folder: os.stat_result) -> bool:
    return not folder.st_mode & stat.S_ISVTX or os.geteuid() in (0, folder.st_uid, file.st_uid)


def _worth_of_ending(cells: memoryview, is_current: bool) -> _Worth:
    if cells[layout.STATE] in (layout.EXITED, layout.SNAPSHOT):
        return _Worth.HEALTHY
    if not is_current:
        return _Worth.GRAVE
    if cells[layout.ENDING] == _BY_SIGNAL:
        return _Worth.HEALTHY if cells[layout.ENDING_CODE] in _ORDERLY_SIGNALS else _Worth.GRAVE
    return _Worth.MINOR


def _worth_of_failures(cells: memoryview, is_current: bool) -> _Worth:
    gravest = cells[layout.GRAVEST] if is_current else 0
    if gravest == _REFUSAL:
        return _Worth.MINOR
    return _Worth.GRAVE if gravest or cells[layout.NOTES_WRITTEN] else _Worth.HEALTHY


def _remove(path: str) -> bool:
    try:
        os.unlink(path)
    except OSError as error:
        if error.errno is None:
            raise
        return False
    return True
