"""A small writer of recordings, with no OpenCL: for tests that need very many, or exact ones."""

import fcntl
import json
import math
import mmap
import os
import time
from itertools import accumulate
from struct import Struct

from cltrace.recording import apis, layout
from cltrace.recording.model import HOST_PID_NAMESPACE

LAUNCH, FINISH = apis.NUMBERS["clEnqueueNDRangeKernel"], apis.NUMBERS["clFinish"]
MIN_SLOTS = 2048
MAX_TOTALS = 4096
SAMPLE_SECONDS = 0.001

_NOTES, _COUNTERS = 8, 1024
_SIZES = {
    "identity": layout.PAGE,
    "counters": _COUNTERS * layout.COUNTER.size,
    "dictionary": 2**22,
    "notes": _NOTES * layout.NOTE_SIZE,
    "totals": MAX_TOTALS * layout.TOTAL_SIZE,
    "holdings": layout.PAGE,
    "hazards": layout.PAGE,
    "gaps": layout.PAGE,
    "jobs": 8 * layout.PAGE,
    "costs": 2 * layout.PAGE,
}
_AT = dict(zip([*_SIZES, "ring"], accumulate([layout.PAGE, *_SIZES.values()]), strict=True))
RING_AT = _AT["ring"]

_RECORD = Struct("<QQQ160sQ")
_BEGIN = Struct("<BBBBIIIBBHHBxdII4Q8xHHHHQ4Q4Q")
_END = Struct("<BBxxiQ")
_STATUS = Struct("<BBHiQQ")
_LIST = Struct("<BBH4x")
_FAILURE = Struct("<BBxxiQ24xII")
_TOTAL = Struct("<BBBBH10x8Q6d")
# Words of a total.
_CALLS, _COMPLETED, _FAILED, _BYTES, _HOST_NS, _SAMPLED_NS, _DEVICE_NS, _SAMPLES = range(2, 10)
_SQUARED_US = 1
_SMALLEST, _LARGEST = 10, 13


def use(buffer, position=0, access=layout.READ | layout.WRITE, site=0):
    return int.from_bytes(layout.USE.pack(buffer, site, position, access), "little")


def last_active(path, wall_seconds):
    with open(path, "r+b") as file:
        file.seek(8 * layout.WALL_AT_HEARTBEAT)
        file.write(_packed([int(wall_seconds * 1e9)]))
    os.utime(path, (wall_seconds, wall_seconds))


def _packed(values):
    return b"".join(value.to_bytes(8, "little") for value in values)


def _inline(values):
    return (*values, 0, 0, 0, 0)[: layout.INLINE_VALUES]


def _step(size):
    return math.ceil(4 * math.log2(max(size, 1)))


class Synthetic:
    """A process with one device and one queue at a time. It counts as alive until `end()`.

    Calls take their context, lines and flags from the attributes of those names.
    """

    def __init__(self, folder, app="app", ring_mb=0, pci="0000:01:00.0", pid=None, **identity):
        self.slots = max(MIN_SLOTS, int(ring_mb * 2**20) // layout.RECORD_SIZE)
        self.head, self.context, self.queue_flags, self.expected = 0, 1, 0, False
        self.sized_totals = MAX_TOTALS // 2
        self._lacks = identity.pop("lacks", ())  # sections
        self.pending, self.job_size = [], math.nan
        self._ids, self._kernels, self._totals, self._counters, self._calls = {}, {}, {}, {}, {}
        token = os.urandom(16)
        self.path = os.path.join(folder, f"{os.getpid()}-{token[:6].hex()}{layout.SUFFIX}")
        self._descriptor = os.open(f"{self.path}.part", os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o640)
        fcntl.flock(self._descriptor, fcntl.LOCK_EX)
        os.ftruncate(self._descriptor, RING_AT + self.slots * layout.RECORD_SIZE)
        self.map = mmap.mmap(self._descriptor, 0)
        self.map.madvise(mmap.MADV_RANDOM)  # or each first touch reads ahead through the holes
        self.cells, self._floats = memoryview(self.map).cast("Q"), memoryview(self.map).cast("d")
        device = {"name": "GPU", "vendor": "NVIDIA", "pci": pci} | identity.pop("device", {})
        identity |= {"app": app, "pid": pid or os.getpid()}
        identity.setdefault("pid_namespace", HOST_PID_NAMESPACE)
        identity |= {"started_ns": time.monotonic_ns(), "started_wall_ns": time.time_ns()}
        self._write_header(token, json.dumps({"host": "test", **identity}).encode())
        self.define("device", **device, global_mem_bytes=2**30)
        self.site = self.user_site = self.define("site", file="app.py", line=1)
        os.rename(f"{self.path}.part", self.path)

    def _write_header(self, token, identity):
        preamble = (layout.MAGIC, layout.VERSION, layout.RECORD_SIZE, token)
        layout.PREAMBLE.pack_into(self.map, 0, *preamble)
        sizes = _SIZES | {"identity": len(identity), "ring": self.slots * layout.RECORD_SIZE}
        for index, name in enumerate(layout.SECTIONS):
            at = layout.SECTIONS_AT + index * layout.PLACE.size
            if name not in self._lacks:
                layout.PLACE.pack_into(self.map, at, _AT[name], sizes[name])
        self._put(_AT["identity"], identity)
        self.cells[layout.TOTALS_USED] = 1
        self.beat()

    def _put(self, at, data):
        self.map[at : at + len(data)] = data

    def put_section(self, name, data):
        self._put(_AT[name], data)

    def beat(self):
        self.cells[layout.HEARTBEAT] = time.monotonic_ns()
        self.cells[layout.WALL_AT_HEARTBEAT] = time.time_ns()

    def define(self, kind, **fields):
        """Surrogate escapes in a name become the bytes that they stand for."""
        self._ids[kind] = self._ids.get(kind, 0) + 1
        entry = {"kind": kind, "id": self._ids[kind], **fields}
        line = json.dumps(entry, ensure_ascii=False).encode(errors="surrogateescape") + b"\n"
        self._put(_AT["dictionary"] + self.cells[layout.DICTIONARY_USED], line)
        self.cells[layout.DICTIONARY_USED] += len(line)
        return entry["id"]

    def hold(self, count, size):
        at = _AT["holdings"] + self.cells[layout.HOLDINGS_USED] * layout.HOLDING.size
        line = (1, False, self.site, self.user_site, 0)
        layout.HOLDING.pack_into(self.map, at, *line, count, size, 0, 0, 0)
        self.cells[layout.HOLDINGS_USED] += 1

    def hazard(self, cause, confidence="likely", count=1, amount=0, per_second=0.0, **fields):
        """`fields` are those of a HazardEntry. Returns its number, for `tally`."""
        entry = {"cause": cause, "confidence": confidence, "device": 1, **fields}
        number = self.define("hazard", **{"time_ns": time.monotonic_ns(), **entry})
        self.tally(number, count, amount, per_second)
        self.cells[layout.HAZARDS_USED] = number
        return number

    def tally(self, hazard, count, amount=0, per_second=0.0):
        at = _AT["hazards"] + (hazard - 1) * layout.HAZARD_TALLY.size
        layout.HAZARD_TALLY.pack_into(self.map, at, count, time.monotonic_ns(), amount, per_second)

    def append(self, call, body):
        seq = self.head = self.head + 1
        at = RING_AT + seq % self.slots * layout.RECORD_SIZE
        _RECORD.pack_into(self.map, at, seq, time.monotonic_ns(), call, body, seq)
        self.cells[layout.HEAD] = seq
        return seq

    def _append_list(self, kind, call, values):
        for first in range(layout.INLINE_VALUES, len(values), layout.LIST_VALUES):
            part = values[first : first + layout.LIST_VALUES]
            self.append(call, _LIST.pack(kind, len(part), first) + _packed(part))

    def _total(self, api, kernel, size):
        """The entry's index. Its sizes take this call's in."""
        sizes = (size, size // 4 if api == LAUNCH else math.nan, self.job_size)
        key = (api, kernel, self.expected, _step(size), _step(size // 4))
        if key not in self._totals and len(self._totals) >= self.sized_totals:
            key = key[:3]
        if key not in self._totals and len(self._totals) >= MAX_TOTALS - 1024:
            kernel, key = 0, (api, 0, self.expected)
        if key not in self._totals:
            index = self._totals[key] = self.cells[layout.TOTALS_USED]
            fields = (api, 1, self.expected, len(key) > 3, kernel, *[0] * 8, *sizes, *sizes)
            _TOTAL.pack_into(self.map, _AT["totals"] + index * layout.TOTAL_SIZE, *fields)
            self.cells[layout.TOTALS_USED] = index + 1
        at = self._word_of(self._totals[key])
        for word, value in enumerate(sizes, at):
            self._floats[word + _SMALLEST] = min(self._floats[word + _SMALLEST], value)
            self._floats[word + _LARGEST] = max(self._floats[word + _LARGEST], value)
        return self._totals[key]

    @staticmethod
    def _word_of(total):
        return (_AT["totals"] + total * layout.TOTAL_SIZE) // 8

    def begin(self, api, kernel=None, size=0, flags=0, waits=(), uses=(), ranges=()):
        """A launch's `size` is that of each of its buffers; `ranges` is flat."""
        if kernel is not None and kernel not in self._kernels:
            self._kernels[kernel] = self.define("kernel", name=kernel)
        number, values, geometry = self._kernels.get(kernel, 0), waits, _inline(ranges)
        if api == LAUNCH:
            uses = uses or [use(1)]
            values, geometry = [size] * len(uses), (size // 4, 1, 1, 0)
            size *= len(uses)
        total = self._total(api, number, size)
        body = _BEGIN.pack(
            *(layout.BEGIN, api, flags, len(waits), 7, self.context, self.context, 1),
            *(self.queue_flags, self.site, 0, self.expected, self.job_size, 0, api == LAUNCH),
            *(*geometry, number, len(uses), self.user_site, total, size),
            *(*_inline(values), *_inline(uses)),
        )
        call = self.append(self.head + 1, body)
        self._append_list(layout.ARGS if api == LAUNCH else layout.WAITS, call, values)
        self._append_list(layout.USES, call, uses)
        self._calls[call] = (self._word_of(total), size)
        self.cells[self._word_of(total) + _CALLS] += 1
        return call

    def end_call(self, call, code=0, handle=0):
        outcome = layout.FAILED if code else layout.RETURNED
        self.append(call, _END.pack(layout.END, outcome, code, handle))
        at, size = self._calls[call] if handle else self._calls.pop(call)
        self.cells[at + _BYTES] = (self.cells[at + _BYTES] + (0 if code else size)) % 2**64
        if not handle:
            self.cells[at + (_FAILED if code else _COMPLETED)] += 1

    def enqueue(self, api, kernel=None, size=4096, sampled=0.0, on_device=0.0, **others):
        """The command is charged the seconds `sampled`, or `on_device`."""
        call = self.begin(api, kernel, size, **others)
        self.end_call(call, handle=call)
        self.pending.append(call)
        if sampled or on_device:
            at = self._calls[call][0]
            self.cells[at + _SAMPLED_NS] += round(sampled * 1e9)
            self.cells[at + _SAMPLES] += round(sampled / SAMPLE_SECONDS)
            self.cells[at + _DEVICE_NS] += round(on_device * 1e9)
            self.cells[at + _SQUARED_US] += round(((sampled + on_device) * 1e6) ** 2)
        return call

    def launch(self, kernel, size=4096, **others):
        return self.enqueue(LAUNCH, kernel, size, **others)

    def status(self, calls, flags, status, started=0):
        body = _STATUS.pack(layout.STATUS, flags, len(calls), status, started, 0)
        self.append(calls[0], body + _packed(calls))

    def retire(self, flags=layout.WAITED, status=0):
        while calls := self.pending[: layout.STATUS_CALLS]:
            self.status(calls, flags, status)
            for call in calls:
                at, _ = self._calls.pop(call)
                if not flags & layout.UNTRACKED:
                    self.cells[at + (_FAILED if status else _COMPLETED)] += 1
            del self.pending[: len(calls)]

    def finish(self):
        self.end_call(self.begin(FINISH, flags=layout.BLOCKING))
        self.retire()
        self.beat()

    def _count_error(self, api, code):
        if (api, code) not in self._counters and len(self._counters) >= _COUNTERS - 1:
            api = code = 0
        if (api, code) not in self._counters:
            at = _AT["counters"] + len(self._counters) * layout.COUNTER.size
            layout.COUNTER.pack_into(self.map, at, 1, api, False, code, 0)
            self._counters[api, code] = at // 8 + 1
            self.cells[layout.COUNTERS_USED] += 1
        self.cells[self._counters[api, code]] += 1

    def _write_note(self, fields):
        number = self.cells[layout.NOTES_WRITTEN] + 1
        text = json.dumps(fields, ensure_ascii=False).encode(errors="surrogateescape")
        at = _AT["notes"] + (number - 1) % _NOTES * layout.NOTE_SIZE
        self._put(at, layout.NOTE_HEADER.pack(number, len(text), 0) + text)
        self.cells[layout.NOTES_WRITTEN] = number
        return number

    def fail(self, call, api, code, dead=False, note=None):
        self.end_call(call, code)
        self._count_error(api, code)
        if dead:
            self.retire(layout.UNREADABLE, -9999)
        gravity = layout.GRAVITIES.index("device" if dead or api == FINISH else "refusal")
        self.cells[layout.GRAVEST] = max(gravity, self.cells[layout.GRAVEST])
        number = 0 if note is None else self._write_note(note)
        body = _FAILURE.pack(layout.FAILURE, dead, code, time.time_ns(), number, self.context)
        self.append(call, body)
        self.beat()

    def fault(self):
        """The wait fails and the context is dead; a new one takes its place."""
        self.fail(self.begin(FINISH, flags=layout.BLOCKING), FINISH, -36, dead=True)
        self.context += 1

    def refuse(self, kernel, size=4096, code=-5, note=None):
        self.fail(self.begin(LAUNCH, kernel, size), LAUNCH, code, note=note)

    def end(self, clean=True, signal=0):
        if clean and not signal:
            self.beat()
            self.cells[layout.STATE] = layout.EXITED
            self.cells[layout.ENDING] = layout.ENDINGS.index("exit")
        elif signal:
            self.cells[layout.ENDING] = layout.ENDINGS.index("signal")
            self.cells[layout.ENDING_CODE] = signal
        self.cells.release()
        self._floats.release()
        self.map.close()
        os.close(self._descriptor)
        return self.path
