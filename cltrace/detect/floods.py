"""Which failures of a flood may share an incident: only those that would get the same cause."""

from typing import TypeAlias

import numpy as np

from cltrace.detect.facts import NEARLY_FULL, WATCHDOG_SECONDS_AT_LEAST, Error
from cltrace.detect.limits import limit_exceeded_by
from cltrace.detect.size_counter import SizeCounter
from cltrace.recording import codes, layout, records
from cltrace.recording.assembler import Batch
from cltrace.recording.model import Names
from cltrace.recording.records import Table

FloodKind: TypeAlias = tuple[object, ...]


class Floods:
    def __init__(self, names: Names, sizes: SizeCounter) -> None:
        self._names = names
        self._sizes = sizes

    def kind_of_refusal(self, batch: Batch, failure: np.void, row: Table) -> FloodKind | None:
        """From its record alone, which is cheap. None if the device may have failed."""
        code = int(failure["code"])
        call = row[0]
        blocks = call["flags"] & layout.BLOCKING and not codes.is_misuse(code)
        if failure["flags"] or blocks or code == codes.ERROR_IN_WAIT_LIST:
            return None
        device = self._names.device(call["device"])
        kind = (int(call["api"]), _class_of(code), device.label, int(call["queue_flags"]))
        if codes.is_misuse(code):
            return *kind, limit_exceeded_by(call, device, code)
        # One code can mean a limit, a full device, or a timeout just before.
        largest = max(call["inline"]) if call["api"] == records.LAUNCH else call["bytes"]
        return (
            *kind,
            call["api"] == records.LAUNCH
            and call["local_mem"] > (device.local_mem_bytes or np.inf),
            largest > (device.max_alloc_bytes or np.inf),
            failure["live"] >= NEARLY_FULL * (device.global_mem_bytes or np.inf),
            self._last_long_launch(batch, int(failure["seq"])),
        )

    def _last_long_launch(self, batch: Batch, before: int) -> int:
        rows = batch.rows
        long = rows["seen"] > rows["time"] + int(WATCHDOG_SECONDS_AT_LEAST * 1e9)
        late = rows.compress(long & (rows["call"] < before))
        long = records.run_seconds(late) >= WATCHDOG_SECONDS_AT_LEAST
        return int(late["call"][long].max(initial=self._sizes.last_long_launch))


def kind_of_error(error: Error) -> FloodKind:
    ran_long = error.work.run_seconds >= WATCHDOG_SECONDS_AT_LEAST
    longest = error.work.longest
    return (
        error.api,
        _class_of(error.code),
        error.device.label,
        error.on_device,
        error.by_user_event,
        longest.kernel if ran_long and longest else None,
    )


def _class_of(code: int) -> object:
    """No cause tells apart the codes that have no name, and there is no end to them."""
    return code if codes.code_name(code) != str(code) else ("unnamed", codes.is_misuse(code))
