"""Hazards in a synthetic recording, as the recorder would note them."""

import time

from cltrace.recording import apis
from tests.support.synthetic import LAUNCH

READ = apis.NUMBERS["clEnqueueReadBuffer"]


def _call(process, api, queue, kernel=None):
    """The entry of a call that is made now. A synthetic process's queue is its context."""
    context, process.context = process.context, queue
    began, call = time.monotonic_ns(), process.enqueue(api, kernel)
    process.context = context
    entry = {"call": call, "api": api, "queue": queue, "time_ns": began, "site": process.site}
    return entry | {"kernel": process._kernels.get(kernel, 0), "writes": kernel is not None}


def add_race(process, kernel="blur", confidence="likely", count=1, seconds_later=0):
    """A launch on queue 1, and a read on queue 2. Returns the hazard's number."""
    calls = [_call(process, LAUNCH, 1, kernel), _call(process, READ, 2)]
    process.finish()
    made = {"site": process.site, "bytes": 4096}
    when = time.monotonic_ns() + seconds_later * 10**9
    fields = {"calls": calls, "buffer": 1, "made": made, "time_ns": when}
    return process.hazard("missing_dependency", confidence, count, **fields)


def add_long_run(process, seconds):
    """It is a hazard only where the watchdog's limit is about as long."""
    calls = [_call(process, LAUNCH, 1, "slow")]
    process.finish()
    return process.hazard("cut_short", amount=int(seconds * 1e9), calls=calls)
