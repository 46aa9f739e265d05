"""Whether recordings can be written to the folder, and who else can touch them there."""

import os
import shlex
import stat
from collections.abc import Iterator
from pathlib import Path

from cltrace.doctor.finding import FAILED, OK, WARNING, CheckResult
from cltrace.recording.folder import ROOM_FOR_ONE, SHARED_FOLDER, private_folder
from cltrace.text import format_bytes

_COMFORTABLE = 10 * ROOM_FOR_ONE
_MEND_SHARED = "sudo systemd-tmpfiles --create cltrace.conf"


def check_folder(folder: Path, shared: Path = Path(SHARED_FOLDER)) -> Iterator[CheckResult]:
    """It creates nothing."""
    if str(folder) == private_folder() and os.path.isdir(shared) and not _is_writable(shared):
        problem = f"this user cannot write to {shared}, so its exporter misses their programs"
        yield CheckResult("folder", WARNING, problem, _MEND_SHARED)
    nearest = next(place for place in (folder, *folder.parents) if os.path.lexists(place))
    choose = _MEND_SHARED if folder == shared else "choose another with CLTRACE_DIR"
    if not os.path.isdir(nearest):
        yield CheckResult("folder", FAILED, f"{nearest} is not a folder", choose)
    elif not _is_writable(nearest):
        problem = f"this user cannot write to {nearest}, so their programs run untraced"
        yield CheckResult("folder", FAILED, problem, f"give them write access, or {choose}")
    elif nearest != folder and folder == shared:
        yield CheckResult("folder", FAILED, f"{folder} is missing", _MEND_SHARED)
    elif nearest != folder:
        yield CheckResult("folder", OK, f"{folder} will be made by the first traced program")
        yield check_space(nearest, os.statvfs(nearest))
    else:
        yield _check_mode(folder, folder == shared)
        yield check_space(folder, os.statvfs(folder))


def _is_writable(place: Path) -> bool:
    return os.access(place, os.W_OK | os.X_OK)


def _check_mode(folder: Path, is_shared: bool) -> CheckResult:
    if str(folder) == private_folder() and (
        folder.is_symlink() or folder.stat().st_uid != os.geteuid()
    ):
        problem = f"{folder} is a link or another user's, so the recorder refuses it"
        return CheckResult("folder", FAILED, problem, "have it removed, or set CLTRACE_DIR")
    mode = stat.S_IMODE(folder.stat().st_mode)
    has = f"{folder} has mode {mode:04o}"
    mend = _MEND_SHARED if is_shared else f"chmod 3777 {shlex.quote(str(folder))}"
    if mode & stat.S_IWOTH and not mode & stat.S_ISVTX:
        return CheckResult(
            "folder", FAILED, f"{has}: users can remove each other's recordings", mend
        )
    if mode & stat.S_IWOTH and not mode & stat.S_ISGID:
        problem = f"{has}: without setgid, the exporter cannot read other users' recordings"
        return CheckResult("folder", FAILED if is_shared else WARNING, problem, mend)
    if is_shared and not mode & stat.S_IWOTH:
        return CheckResult("folder", WARNING, f"{has}: not every user can record there", mend)
    return CheckResult("folder", OK, f"{has}, and this user can write to it")


def check_space(place: Path, disk: os.statvfs_result) -> CheckResult:
    if not disk.f_blocks:
        return CheckResult("space", OK, f"the file system of {place} states no limit")
    free = disk.f_bavail * disk.f_frsize
    has = f"{format_bytes(free)} free in {place}"
    remedy = "free some space, lower the exporter's --keep-mb, or enlarge the file system"
    if free < ROOM_FOR_ONE:
        return CheckResult("space", FAILED, f"{has}: new processes run untraced", remedy)
    if free < _COMFORTABLE:
        return CheckResult("space", WARNING, f"{has}: room for fewer than 10 recordings", remedy)
    return CheckResult("space", OK, has)
