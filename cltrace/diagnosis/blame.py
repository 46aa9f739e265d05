"""Which launches an incident counts against, by size. That follows its verdict."""

from cltrace.detect.facts import Facts
from cltrace.detect.workload import DIMENSIONS, Bucket, Counts, Key, steps_of
from cltrace.recording.calls import Call


def count_failures(facts: Facts, suspects: list[Call]) -> Counts:
    """One against the oldest suspect launch of each kernel."""
    is_shared = len({(call.kernel, call.bytes, call.work_items) for call in suspects}) > 1
    oldest = {call.kernel: call for call in reversed(suspects) if not call.expected}
    return [
        (
            Key(facts.process.app, kernel, True, call.device, name, int(steps_of(float(size)))),
            Bucket(failures=1, shared_failures=int(is_shared), smallest_failed=float(size)),
        )
        for kernel, call in oldest.items()
        for name, size in zip(DIMENSIONS, (call.bytes, call.work_items, call.job_size), strict=True)
        if kernel is not None and size is not None and size >= 0
    ]
