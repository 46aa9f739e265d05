"""Makes an Error from a failure's record and the calls around it."""

from dataclasses import replace

import numpy as np

from cltrace.detect.facts import ERROR, Error
from cltrace.detect.history import History
from cltrace.detect.window import CALLS_KEPT, CallWindow, failed_chain
from cltrace.recording import apis, layout, records
from cltrace.recording.calls import Call
from cltrace.recording.model import Memory, Note, Process
from cltrace.recording.records import Mask, Table

_CALLS_KEPT_IN_A_FLOOD = 16


def error_at(
    history: History, failure: np.void, row: Table, earlier: list[Error], flooded: bool
) -> tuple[Error, list[Call]]:
    """`earlier` has each context's latest error on the device."""
    seq, time, context = (int(failure[name]) for name in ("seq", "time", "context"))
    window = history.window(seq, time)
    if flooded:
        window.calls_kept = _CALLS_KEPT_IN_A_FLOOD
    unfinished, since = _unfinished(window, failure, row, earlier)
    device = int(row["device"][0])
    call = int(failure["call"])
    facts, calls = window.facts(ERROR, seq, device, context, call, unfinished, since)
    note = history.process.note(int(failure["note"])) or Note()
    error = Error(
        **vars(replace(facts, wall_ns=int(failure["wall"]), memory=_memory(failure))),
        code=int(failure["code"]),
        seq=seq,
        newest_context=int(window.rows["context"].max(initial=context)),
        note=note,
        sites=_sites(history.process, note),
        unnoticed=bool(failure["flags"] & layout.PROBED),
        dead=bool(failure["flags"] & layout.DEAD),
        largest_ok_bytes=_largest_like(window, row),
    )
    return error, calls


def noticed_by_program(
    error: Error, history: History, failure: np.void
) -> tuple[Error, list[Call]]:
    """The recorder saw it first; but people know the incident by the error that they got."""
    window = history.window(int(failure["seq"]), int(failure["time"]))
    numbers = [int(failure["call"]), *(call.id for call in error.work.unfinished)]
    shown = np.isin(window.rows["call"], numbers)
    shown[-CALLS_KEPT:] = True
    calls = window.calls(shown)
    note = history.process.note(int(failure["note"])) or Note()
    by_id = {call.id: call for call in calls}
    call = by_id.get(int(failure["call"]), error.call)
    chain = max(error.work.chain, failed_chain([call], by_id), key=len)
    commands_failed = error.work.commands_failed or not error.dead
    noticed = replace(
        error,
        call=call,
        code=int(failure["code"]),
        unnoticed=False,
        work=replace(error.work, commands_failed=commands_failed, chain=chain),
        memory=_memory(failure),
        unseen=window.unseen(),
        note=note,
        sites=_sites(history.process, note),
    )
    return noticed, calls


def _unfinished(
    window: CallWindow, failure: np.void, row: Table, earlier: list[Error]
) -> tuple[Mask, int]:
    """With the record after which a command's end counts."""
    context = int(failure["context"])
    since = next((error.seq for error in earlier if error.context == context), 0)
    # Statuses read after a wait had failed say nothing of what was running when it did.
    waited = not failure["flags"] & layout.PROBED and row["flags"][0] & layout.BLOCKING
    unfinished = window.unfinished(context, since, int(row["end"][0]) if waited else 0)
    if failure["flags"] & layout.DEAD:  # a fault kills all the process's contexts on the device
        since = max((error.seq for error in earlier), default=0)
        elsewhere = window.unfinished(None, since) & (window.rows["device"] == row["device"][0])
        given_up = [error.context for error in earlier if error.dead]
        unfinished |= elsewhere & ~np.isin(window.rows["context"], [context, *given_up])
    return unfinished, since


def _memory(failure: np.void) -> Memory:
    return Memory(*(int(failure[name]) for name in ("live", "peak", "pool_held")))


def _sites(process: Process, note: Note) -> dict[str, str]:
    holdings = [*note.allocations, *note.contexts]
    numbers = {number for held in holdings for number in (held.site, held.user_site)}
    return {str(n): site for n in sorted(numbers) if (site := process.names.site(n))}


def _largest_like(window: CallWindow, row: Table) -> int | None:
    rows = window.rows
    like = (rows["api"] == row["api"][0]) & (rows["kernel"] == row["kernel"][0])
    like &= (rows["end"] != 0) & (rows["code"] == 0) & (rows["state"] < records.FAILED)
    sized = apis.role(row["api"][0]) in (apis.LAUNCH, apis.ALLOCATE, apis.TRANSFER)
    return int(rows["bytes"][like].max()) if sized and like.any() else None
