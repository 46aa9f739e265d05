"""Whether a process that left no mark of a clean exit died, or was only asked to end."""

import numpy as np

from cltrace.detect.detections import Detections
from cltrace.detect.facts import DEATH, Death, Error, Stall
from cltrace.detect.history import History
from cltrace.detect.window import PRESENT, CallWindow
from cltrace.recording import apis, layout, records, signals
from cltrace.recording.records import Mask

_FATAL_TO_LEAVE = records.DEVICE_WORK | records.having_role(apis.WAIT, apis.BUILD)
_LAST_KERNELS = 8
_FAILING_NS = 60_000_000_000
_JUST_REFUSED_NS = 2_000_000_000


def detect_death(
    history: History, stalls: list[Stall], newest_error: Error | None, found: Detections
) -> None:
    ending = history.process.cells.ending
    last = history.last_sign_of_life
    signal = ending.code if ending.how == "signal" else None
    since_error = last - newest_error.last_ns if newest_error else np.inf
    was_failing = newest_error is not None and newest_error.on_device and since_error < _FAILING_NS
    was_troubled = bool(stalls) or was_failing
    if signal in signals.ORDERLY and not was_troubled:
        return
    if stalls and all(stall.gate for stall in stalls) and signal not in signals.CRASHES:
        return  # nothing was running, and the stall has said it all
    window = history.window(PRESENT, last)
    rows = window.rows
    unfinished = _unfinished(history, window)
    is_fatal = _FATAL_TO_LEAVE[rows["api"]] | (rows["flags"] & layout.RELEASED_BEFORE != 0)
    inside = (rows["end"] == 0) & (rows["doubtful"] == 0) & is_fatal
    subjects = rows.compress(inside if inside.any() else unfinished)
    last_launches = []
    if len(subjects):
        if subjects["flags"][0] & layout.BLOCKING:
            unfinished |= window.let_go(subjects, unfinished)
        place = rows.compress(unfinished) if unfinished.any() else subjects
    else:
        # A program that aborts over an error has one incident, not two.
        is_echo = signal is not None and (was_failing or since_error < _JUST_REFUSED_NS)
        if is_echo or not len(rows) or signal not in (None, *signals.CRASHES):
            return
        latest = _last_launches(window)
        last_launches = window.calls(latest)[::-1]
        place = (rows.compress(latest) if latest.any() else rows)[::-1]
    subject = int(subjects["call"][0]) if len(subjects) else 0
    device = int(place["device"][0])
    context = int(place["context"][0])
    facts, calls = window.facts(DEATH, 0, device, context, subject, unfinished)
    death = Death(
        **vars(facts),
        signal=signal,
        last_launches=last_launches,
        build_options=window.build_options(subject),
    )
    # The recorder leaves SIGTERM alone, so an unknown ending is most often a plain shutdown.
    if signal is None and (death.is_idle or not was_troubled):
        found.unexplained = death
    else:
        found.report(death, calls)


def _unfinished(history: History, window: CallWindow) -> Mask:
    rows = window.rows
    unfinished = window.unfinished(None, PRESENT)
    if transfer := history.process.awaited_transfer():
        # The last thing that the process did may have been to wait for a dropped transfer.
        waited = rows["call"] == transfer
        before = np.isin(rows["queue"], rows["queue"][waited]) & (rows["call"] <= transfer)
        unfinished &= ~waited & ~(before & (rows["queue_flags"] & layout.OUT_OF_ORDER == 0))
    return unfinished


def _last_launches(window: CallWindow) -> Mask:
    at = np.flatnonzero((window.rows["api"] == records.LAUNCH) & (window.rows["code"] == 0))[::-1]
    newest = at[np.unique(window.rows["kernel"][at], return_index=True)[1]]
    return np.isin(np.arange(len(window.rows)), np.sort(newest)[-_LAST_KERNELS:])
