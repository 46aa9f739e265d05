"""Reads off a recording what its commands, waits and builds cost, by job and line."""

from collections.abc import Iterator

from cltrace.detect.figures import Cost, CostKey
from cltrace.recording import apis, layout
from cltrace.recording.model import Line
from cltrace.recording.reader import Recording


def costs_in(recording: Recording) -> Iterator[tuple[CostKey, Cost]]:
    """A key can come twice, since two numbers may stand for one name."""
    table = recording.costs()
    recording.refresh()  # for names that came meanwhile
    names = recording.names
    for key, calls, waits, size, host_ns, sampled_ns, device_ns, *others in table.tolist():
        job, api, flags, _, kernel_or_site, user_site = key
        if not calls:
            continue
        role = apis.role(api)
        is_launch = role == apis.LAUNCH
        named = CostKey(
            job=names.job_in_row(job),
            name=names.kernel(kernel_or_site) if is_launch else names.api(api),
            role=role,
            line=Line() if is_launch else Line(names.site(kernel_or_site), names.site(user_site)),
            is_first_launch=bool(flags & layout.FIRST_LAUNCH),
            is_first_run=bool(flags & layout.FIRST_RUN),
            is_start_up=bool(flags & layout.START_UP),
        )
        seconds = (ns / 1e9 for ns in (host_ns, sampled_ns, device_ns))
        yield named, Cost(calls, waits, size, *seconds, *others)
