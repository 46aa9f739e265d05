"""The rewriter's results, by their content. They hold users' source, so they are private."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import platformdirs

from cltrace import instrument

_REWRITER = Path(__file__).with_name("rewriter.py")
_MOST_BYTES, _MOST_FILES = 256 * 2**20, 8192


class Entry:
    """A cache that cannot be used is only slower."""

    def __init__(self, *parts: bytes) -> None:
        own = [*sorted(Path(instrument.__file__).parent.glob("*.py")), _REWRITER]
        key = hashlib.sha256()
        for part in (*parts, *(each.read_bytes() for each in own)):
            key.update(hashlib.sha256(part).digest())
        self._path = platformdirs.user_cache_path("cltrace") / "twins" / key.hexdigest()

    def read(self) -> bytes | None:
        with suppress(OSError):
            digest, _, contents = self._path.read_bytes().partition(b"\n")
            if digest == _digest(contents):  # else a crash has cut it short
                os.utime(self._path)
                return contents
        return None

    def write(self, contents: bytes) -> None:
        partial = self._path.with_suffix(f".{os.getpid()}")
        with suppress(OSError):
            self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
            partial.write_bytes(_digest(contents) + b"\n" + contents)
            partial.replace(self._path)
            self._remove_oldest()

    def _remove_oldest(self) -> None:
        files = sorted(os.scandir(self._path.parent), key=lambda each: -each.stat().st_mtime)
        total = 0
        for count, file in enumerate(files):
            total += file.stat().st_size
            if total > _MOST_BYTES or count >= _MOST_FILES:
                os.unlink(file)


def _digest(contents: bytes) -> bytes:
    return hashlib.sha256(contents).hexdigest().encode()
