"""Which folder holds the recordings, and how it is kept within its caps."""

import fcntl
import os
import stat
import time
from collections.abc import Callable, Container

from cltrace.recording import layout

SHARED_FOLDER = "/run/cltrace"
KEEP_DAYS = 7.0
KEEP_MB = 1024.0
MAX_FILES = 2000
# A recording of the default size, and what its writer leaves free for others.
ROOM_FOR_ONE = 17 * 2**20
UNFINISHED_SUFFIX = ".part"
_UNFINISHED_SECONDS = 3600
# Pruning goes a little below a cap, so that the next process to start has none to do.
_PRUNE_TO = 0.9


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


def prune(
    folder: str,
    keep_days: float = KEEP_DAYS,
    keep_mb: float = KEEP_MB,
    *,
    spare: Container[str] = (),
    now: Callable[[], float] = time.time,
) -> list[str]:
    """Remove finished recordings beyond the caps, healthy ones first. Returns their names.

    Names in `spare` are not even opened: a writer that opened its own file would drop its lock.
    """
    files = _listing(folder, now())
    disk = os.statvfs(folder)
    half_the_disk, oldest = disk.f_blocks * disk.f_frsize / 2, now() - keep_days * 86400
    total = sum(size for _, size, _ in files)
    room = min(keep_mb * 2**20, half_the_disk or float("inf"))
    crowded = len(files) > MAX_FILES or total > room
    finished = []
    for changed, size, name in files:
        if name not in spare and (crowded or changed < oldest):
            worth = _worth_keeping(os.path.join(folder, name))
            if worth is not None:
                finished.append((changed >= oldest, worth, changed, size, name))
    # Running processes count only against the disk: many of them must not push all evidence out.
    count, kept = len(finished), sum(size for _, _, _, size, _ in finished)
    if half_the_disk:
        room = min(room, half_the_disk - (total - kept))
    removed = []
    for recent, _, _, size, name in sorted(finished):
        if recent and count <= MAX_FILES * _PRUNE_TO and kept <= room * _PRUNE_TO:
            break
        if _remove(os.path.join(folder, name)):
            count, kept = count - 1, kept - size
            removed.append(name)
    return removed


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


def _worth_keeping(path: str) -> int | None:
    """2 with a failure, 1 if it may be a death, 0 if it is healthy; None if it must stay."""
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
        if writer_is_alive(descriptor):
            return None
    finally:
        os.close(descriptor)
    cells = memoryview(header).cast("Q")
    return 2 if cells[layout.NOTES_WRITTEN] else int(cells[layout.STATE] != layout.EXITED)


def _remove(path: str) -> bool:
    try:
        os.unlink(path)
    except OSError as error:
        if error.errno is None:
            raise
        return False
    return True
