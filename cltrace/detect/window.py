"""The calls around one moment of a process, and the facts that can be read off them."""

from collections.abc import Iterable

import numpy as np

from cltrace.detect.facts import Facts, Unseen, Work, incident_id
from cltrace.recording import apis, layout, records
from cltrace.recording.assembler import lists_of
from cltrace.recording.calls import Call, CallMaker
from cltrace.recording.clock import wall_ns
from cltrace.recording.model import Process
from cltrace.recording.records import Mask, Table, Words, rows_of

PRESENT = 2**63  # as a record's number
CALLS_KEPT = 200
_UNFINISHED_KEPT = 48
_OLDEST_KEPT = _LIBRARIES_KEPT = 8
_LAUNCHES_FOR_USUAL = 3
_THREADS_KEPT = 64
_READ = apis.NUMBERS["clEnqueueReadBuffer"]
# A launch that was reported complete may still be the one that the watchdog ended: for this long
# in any case, and for the longer time if nothing has completed since.
JUST_BEFORE_NS = 2_000_000_000
LAST_BEFORE_NS = 30_000_000_000


class CallWindow:
    """Rows as they stood when record `seq` was written, at `time`."""

    def __init__(
        self, process: Process, words: Words, lists: Words, seq: int, time: int, lost: int
    ) -> None:
        self.calls_kept = CALLS_KEPT
        self._process = process
        self._lists = lists
        self.time = time
        self._lost = lost
        words = words[: np.searchsorted(words[:, 2], np.uint64(seq))]
        # Of what had long been over by then, only the latest matters.
        known = rows_of(words)
        over = (
            (known["end"] != 0) & (known["settled_by"] < seq) & (known["state"] != records.PENDING)
        )
        over[-2 * CALLS_KEPT :] = False
        self.words = words.compress(~over | (known["state"] >= records.FAILED), axis=0)
        rows = self.rows = rows_of(self.words)
        later = rows["settled_by"] > seq
        rows["state"][later] = records.PENDING
        for name in ("seen", "status", "status_flags", "settled_by", "device_start", "device_end"):
            rows[name][later] = 0

    def calls(self, chosen: Mask) -> list[Call]:
        needed = chosen.copy()
        needed[-self.calls_kept :] = True
        words = self.words[needed]
        maker = CallMaker(self._process.identity.pid, self._process.names)
        return maker.make(words, lists_of(self._lists, words), chosen[needed])

    def unfinished(self, context: int | None, after_seq: int = 0, known_by: int = 0) -> Mask:
        """Commands not known to have finished well (by the time `known_by`, if given)."""
        rows = self.rows
        state = rows["state"]
        commands = records.ENQUEUES[rows["api"]]
        if context is not None:
            commands &= rows["context"] == context
        complete = commands & (state == records.COMPLETE)
        if known_by:
            complete &= rows["seen"] < known_by
        pending = ((state == records.PENDING) | (rows["end"] == 0)) & (rows["doubtful"] == 0)
        unfinished: Mask = commands & (pending | (~complete & (rows["settled_by"] > after_seq)))
        # On an in-order queue, a command that has completed shows that all before it have ended.
        in_order = rows["queue_flags"] & layout.OUT_OF_ORDER == 0
        for queue in np.unique(rows["queue"][unfinished & in_order])[:64]:
            on_queue = rows["queue"] == queue
            newest = rows["time"][on_queue & complete].max(initial=0)
            passed = on_queue & (rows["end"] != 0) & (rows["end"] <= newest)
            unfinished &= ~passed | (state == records.FAILED)
        return unfinished

    def let_go(self, wait: Table, unfinished: Mask) -> Mask:
        """Commands that the recorder stopped tracking, and that may be what holds `wait` up."""
        rows = self.rows
        context = wait["context"][0]
        untracked: Mask = rows["status_flags"] & layout.UNTRACKED != 0
        untracked &= records.ENQUEUES[rows["api"]]
        awaited = np.zeros(len(rows), bool)
        for handle in wait["inline"][0, : wait["wait_count"][0]]:
            # Handles are reused, so it means the newest command that had it.
            had_it = (rows["handle"] == handle) & (rows["call"] < wait["call"][0])
            awaited[np.flatnonzero(had_it)[-1:]] = True
        awaited &= untracked
        if awaited.any() or unfinished.any():
            return untracked & np.isin(rows["queue"], rows["queue"][awaited])
        return untracked & (rows["context"] == context) if context else untracked

    def _worth_keeping(self, unfinished: Mask) -> Mask:
        """The oldest, and the first launch of each kernel."""
        at = np.flatnonzero(unfinished)
        firsts = at[np.unique(self.rows["kernel"][at], return_index=True)[1]]
        chosen = np.zeros(len(unfinished), bool)
        chosen[np.union1d(at[:_OLDEST_KEPT], firsts)[:_UNFINISHED_KEPT]] = True
        return chosen

    def _longest_launch(self, context: int, unfinished: Mask, after_seq: int) -> tuple[int, float]:
        """The call number and run time of the launch that had run longest; 0 if there is none."""
        rows = self.rows
        mine = rows["context"] == context
        complete = mine & (rows["state"] == records.COMPLETE) & (rows["settled_by"] > after_seq)
        age = self.time - rows["seen"].astype(np.float64)
        is_last = rows["seen"] == rows["seen"][complete].max(initial=0)
        recent = complete & ((age < JUST_BEFORE_NS) | (is_last & (age < LAST_BEFORE_NS)))
        seconds = np.nan_to_num(records.run_seconds(rows))
        # Of the commands still pending, only the head of each queue can be running.
        pending = np.flatnonzero(unfinished & (rows["seen"] == 0))
        for head in pending[np.unique(rows["queue"][pending], return_index=True)[1]][:64]:
            before = rows["seen"][(rows["queue"] == rows["queue"][head])].max(initial=0)
            started = max(int(rows["time"][head]), int(rows["started"][head]), int(before))
            seconds[head] = max(0, self.time - started) / 1e9
        seconds[~((recent | unfinished) & (rows["api"] == records.LAUNCH))] = -1
        if not len(seconds) or seconds.max() < 0:
            return 0, 0.0
        return int(rows["call"][seconds.argmax()]), float(seconds.max())

    def _usual_seconds(self, number: int) -> float | None:
        rows = self.rows
        for launch in rows[(rows["call"] == number) & (rows["api"] == records.LAUNCH)]:
            alike = (rows["kernel"] == launch["kernel"]) & (rows["call"] < number)
            alike &= (rows["api"] == records.LAUNCH) & (rows["state"] == records.COMPLETE)
            alike &= (rows["global_size"] >= launch["global_size"]).all(axis=1)
            alike &= rows["bytes"] >= launch["bytes"]
            if alike.sum() >= _LAUNCHES_FOR_USUAL:
                return float(np.median(np.nan_to_num(records.run_seconds(rows[alike]))))
        return None

    def _last_healthy(self, context: int, unfinished: Mask) -> int:
        rows = self.rows
        first_use = int(rows["time"][rows["context"] == context].min(initial=self.time))
        complete = (rows["context"] == context) & (rows["state"] == records.COMPLETE)
        seen = int(rows["seen"][complete].max(initial=0)) or first_use
        return min(seen, int(rows["time"][unfinished].min(initial=self.time)), self.time)

    def _has_read_after(self, launch: Call) -> bool:
        rows = self.rows
        reads = (
            (rows["api"] == _READ) & (rows["queue"] == launch.queue) & (rows["call"] > launch.id)
        )
        return bool((reads & (rows["state"] == records.COMPLETE)).any())

    def build_options(self, call: int) -> str | None:
        """None if they are not on record."""
        parts = records.view(self._lists, records.LIST)
        parts = parts.compress((parts["call"] == call) & (parts["kind"] == layout.OPTIONS))
        in_order = parts[np.unique(parts["first"], return_index=True)[1]]  # carrying copies them
        stored = b"".join(part["values"][: part["count"]].tobytes() for part in in_order)
        return stored.rstrip(b"\0").decode(errors="replace") if stored else None

    def unseen(self) -> Unseen:
        libraries = sorted(self._process.names.libraries.values(), key=lambda each: each.name)
        unrecorded = self._process.cells[layout.UNRECORDED_CALLS]
        return Unseen(libraries[:_LIBRARIES_KEPT], unrecorded, self._lost)

    def facts(
        self,
        kind: str,
        number: int,
        device: int,
        context: int,
        subject: int,
        unfinished: Mask,
        after_seq: int = 0,
        began: int | None = None,
    ) -> tuple[Facts, list[Call]]:
        """What every kind of incident has, and the calls to keep with it."""
        process = self._process
        began = self.time if began is None else began
        work, calls = self._work(context, subject, unfinished, after_seq)
        facts = Facts(
            id=incident_id(process.id, kind, number),
            recording=process.id,
            process=process.identity,
            host_pid=process.host_pid(),
            device=process.names.device(device),
            context=context,
            time_ns=began,
            wall_ns=wall_ns(process.cells, began),
            last_ns=self.time,
            call=calls.get(subject),
            work=work,
            memory=process.cells.memory(device),
            unseen=self.unseen(),
        )
        return facts, list(calls.values())

    def _work(
        self, context: int, subject: int, unfinished: Mask, after_seq: int
    ) -> tuple[Work, dict[int, Call]]:
        rows = self.rows
        kept = self._worth_keeping(unfinished)
        number, seconds = self._longest_launch(context, unfinished, after_seq)
        chosen = kept | (rows["call"] == subject) | (rows["call"] == number)
        chosen[-self.calls_kept :] = True
        calls = {call.id: call for call in self.calls(chosen)}
        listed = [calls[each] for each in rows["call"][kept].tolist()]
        longest = calls.get(number)
        healthy_ns = self._last_healthy(context, unfinished)
        work = Work(
            healthy_ns=min(healthy_ns, longest.start_ns)
            if longest and seconds >= 0.5
            else healthy_ns,
            unfinished=listed,
            unfinished_count=int(unfinished.sum()),
            kernels_left_out=len(
                np.setdiff1d(rows["kernel"][unfinished], [0, *rows["kernel"][kept]])
            ),
            longest=longest,
            run_seconds=seconds,
            usual_seconds=self._usual_seconds(number),
            read_since_longest=longest is not None and self._has_read_after(longest),
            chain=failed_chain([calls.get(subject), *listed], calls),
            commands_failed=bool((rows["state"][unfinished] == records.FAILED).any()),
            worked_before=bool((rows["state"] == records.COMPLETE).any()),
            threads=np.unique(rows["thread"])[:_THREADS_KEPT].tolist(),
        )
        return work, calls


def failed_chain(starts: Iterable[Call | None], calls: dict[int, Call]) -> list[Call]:
    """From a failed call back through wait lists to the first command that failed."""
    being_set = {
        number
        for call in calls.values()
        if call.api == "clSetUserEventStatus"
        for number in call.wait_for
    }

    def has_failed(call: Call) -> bool:
        # A dependent's failure can be seen before `set_status` has returned.
        return call.status == "failed" or (call.status == "pending" and call.id in being_set)

    longest: list[Call] = []
    for step in starts:
        chain: list[Call] = []
        while step is not None and len(chain) < 32:
            chain.append(step)
            earlier = (calls.get(number or 0) for number in step.wait_for)
            step = next((call for call in earlier if call and has_failed(call)), None)
        if len(chain) > 1 and chain[-1].api == "clCreateUserEvent":
            return chain
        longest = max(longest, chain, key=len)
    return longest if len(longest) > 1 else []
