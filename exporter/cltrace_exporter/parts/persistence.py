"""Holds the state folder and its store, and saves all parts together."""

import errno
import fcntl
import os
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from cltrace.errors import CltraceError
from cltrace.store.encoding import StoreError
from cltrace.store.store import FILE_NAME, Store
from cltrace_exporter.metrics import catalogue as metric
from cltrace_exporter.metrics.present import Gauges
from cltrace_exporter.parts.base import Part
from cltrace_exporter.trouble import Trouble

_REMEDY = "free some space; new incidents wait in memory"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
_LEAST_ROOM = 256 * 1024  # more than a new store takes, with its log and that log's index
# Opening an older store means migrating it, so trying takes no more than one part in this many.
_RETRY_SHARE = 20


class _DiskFull(CltraceError):
    def __init__(self, place: Path) -> None:
        super().__init__(f"{place}: the disk is full")


class Persistence(Part):
    """If the disk is full at the start, the store is only read until there is room."""

    store: Store

    def __init__(self, place: Path) -> None:
        self._place = place
        self._lock: int | None = None
        self.trouble = Trouble("the store")
        self.tried_at_ns = self._retry_at_ns = 0
        self.is_writable = self._is_new_store = False
        self._open()

    def _open(self) -> None:
        path = self._place / FILE_NAME
        began_ns = time.monotonic_ns()
        try:
            if self._lock is None:
                self._lock = _lock_folder(self._place)
            self.store = _open_to_write(path)
            self.is_writable = True
        except _DiskFull as error:
            self.store = Store(path, is_empty=not path.exists())
            self.trouble.report(str(error), _REMEDY)
            self._retry_at_ns = began_ns + _RETRY_SHARE * (time.monotonic_ns() - began_ns)

    def _try_to_open_again(self) -> None:
        self.store.close()  # first, or SQLite would share its read-only index with the writer
        self._is_new_store |= not self.store.path.exists()
        try:
            self._open()
        except CltraceError as error:
            self.store = Store(self.store.path, is_empty=True)
            self.trouble.report(str(error), "check the state folder; new incidents wait in memory")

    def commit(self, parts: Sequence[Part], durable: bool) -> None:
        """Positions, counts and incidents go in one transaction: after a crash they agree."""
        self.tried_at_ns = time.monotonic_ns()
        if not self.is_writable and self.tried_at_ns >= self._retry_at_ns:
            self._try_to_open_again()
        if not self.is_writable:
            return
        try:
            with self.store.transaction(durable=durable):
                for part in parts:
                    part.save(self.store, everything=self._is_new_store)
        except StoreError as error:
            self.trouble.report(str(error), _REMEDY)
            return
        self.trouble.clear()
        self._is_new_store = False
        for part in parts:
            part.mark_saved()

    def replace_store_if_deleted(self) -> None:
        path = self.store.path
        if path.exists():
            return
        self.trouble.report(f"{path} was deleted", "it is made again")
        if not self._place.exists():
            lock = _lock_folder(self._place)
            self._unlock()
            self._lock = lock
        for suffix in ("-wal", "-shm"):
            path.with_name(FILE_NAME + suffix).unlink(missing_ok=True)
        old = self.store
        self.store = Store(path, writable=True)
        old.close()
        self._is_new_store = True

    def collect(self, gauges: Gauges) -> None:
        gauges.put(metric.SOURCE_UP, ("store",), int(self.trouble.problem is None), min)

    def close(self) -> None:
        self.store.close()
        self._unlock()

    def _unlock(self) -> None:
        if self._lock is not None:
            os.close(self._lock)


def _open_to_write(path: Path) -> Store:
    try:
        return Store(path, writable=True)
    except StoreError as error:
        # SQLite often reports a full disk as any other error of input or output.
        if "disk is full" in str(error) or _is_full(path.parent):
            raise _DiskFull(path.parent) from error
        raise


def _is_full(place: Path) -> bool:
    try:
        with tempfile.TemporaryFile(dir=place) as file:
            file.write(os.urandom(_LEAST_ROOM))
    except OSError as error:
        return error.errno in _NO_ROOM
    return False


def _lock_folder(place: Path) -> int:
    try:
        place.mkdir(mode=0o750, parents=True, exist_ok=True)
        descriptor = os.open(place, os.O_RDONLY | os.O_DIRECTORY)
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError as error:
        os.close(descriptor)
        raise CltraceError(f"{place}: another exporter uses this state folder") from error
    except OSError as error:
        if error.errno in _NO_ROOM:
            raise _DiskFull(place) from error
        raise CltraceError(f"{place}: {error.strerror}; choose another --state-dir") from error
    return descriptor
