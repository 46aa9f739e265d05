"""Output files that appear whole or not at all."""

import errno
import os
import secrets
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from cltrace.errors import CltraceError
from cltrace.recording import layout


@contextmanager
def replacing(
    target: Path, made_from: Sequence[Path] = (), private: bool = False
) -> Iterator[Path]:
    """Gives the path to write to. It takes the place of `target` once the block has ended well.

    A pipe or a device (`/dev/stdout`) must not be replaced, so it is given as it is.
    """
    if os.path.realpath(target) in map(os.path.realpath, made_from):
        raise CltraceError(f"{target}: is the input; choose another --output")
    try:
        mode = _mode(target)
        if mode is not None and stat.S_ISREG(mode) and _is_evidence(target):
            raise CltraceError(f"{target}: is a recording or a store; choose another --output")
        if mode is not None and not stat.S_ISREG(mode):
            yield target
            return
        final = Path(os.path.realpath(target))
        partial = final.with_name(f".cltrace-{secrets.token_hex(6)}.part")
        try:
            partial.touch(0o666 if mode is None and not private else 0o600, exist_ok=False)
            yield partial
            with partial.open("rb") as written:
                os.fsync(written.fileno())
            if mode is not None and not private:
                partial.chmod(stat.S_IMODE(mode))
            partial.replace(final)
        finally:
            with suppress(OSError):
                partial.unlink()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise CltraceError(f"{target}: cannot write it ({error.strerror or error})") from error


def sync_folder(folder: Path) -> None:
    """So that a file which was just renamed into it outlasts a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _is_evidence(file: Path) -> bool:
    with file.open("rb") as existing:
        return existing.read(16).startswith((layout.MAGIC, b"SQLite format 3"))


def _mode(target: Path) -> int | None:
    """None if there is no such file yet."""
    try:
        mode = target.stat().st_mode
    except FileNotFoundError:
        return None
    if stat.S_ISDIR(mode):
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
    if not os.access(target, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    return mode
