"""`cltrace profile --against`: the comparison with an earlier run, and its gate."""

from dataclasses import replace
from pathlib import Path

import click

from cltrace.commands.inputs import complain, gate, opened, print_json
from cltrace.diagnosis import load
from cltrace.diagnosis.comparison import FEWEST_LAUNCHES, Change, Compared, Comparison, compare
from cltrace.diagnosis.idle import idle
from cltrace.diagnosis.measures import CPU_TIME, TIME, Measure, Measures, Release, measure
from cltrace.diagnosis.silence import silence_of
from cltrace.errors import CltraceError
from cltrace.evidence.evidence import Evidence
from cltrace.reporters.terminal.comparison import describe_ratio, describe_size, print_comparison
from cltrace.reporters.terminal.measures import describe_rise, describe_subject, print_measures
from cltrace.reporters.terminal.profile import print_idle
from cltrace.reporters.timing import describe_timings
from cltrace.text import listed

_BUSY = 1.5  # threads that were ready to run for this many times as long as they ran


def compare_with(
    evidence: Evidence,
    against: Path,
    fail_above: float | None,
    by: str | None,
    job: str | None,
    only_idle: bool,
    as_json: bool,
) -> None:
    new = Release(evidence.casebook.table.buckets, evidence.usage)
    with opened(against) as earlier:
        old = Release(earlier.casebook.table.buckets, earlier.usage)
    on_host = load.allowance(new.usage.time, old.usage.time) if new.usage.time.is_on_cpu else 1
    kernels = compare(new.buckets, old.buckets, on_host)
    measures = measure(new, old)
    if job is not None:
        if job not in measures.runs:
            raise CltraceError(f"job {job!r} cannot be compared: it must have ended in both runs")
        own = [row for row in measures.rows if row.job == job]
        measures = replace(measures, rows=own, unjudged=[])
        by = "job"  # the kernels' times by size are over all jobs
    if by == "job":
        kernels = Comparison([], [])
    if by == "kernel":
        measures = replace(measures, rows=[], unjudged=[])
    elif any(each.usage.lacks_costs for each in (new, old)):
        complain(
            "not compared: the whole time, waits and builds, since cltrace 0.1 made a recording"
        )
    if only_idle and as_json:
        print_json(idle(new.usage.idle))
    elif only_idle:
        print_idle(idle(new.usage.idle), idle(old.usage.idle), in_full=True)
    elif as_json and by == "job":
        print_json([_plain_measure(row) for row in measures.rows])
    elif as_json:
        for line in describe_timings((), kernels.false_times):
            complain(line)
        print_json([_plain(row) for row in kernels.rows])
    elif not evidence.is_empty:
        _print(kernels, measures, new, old, by)
    if fail_above is not None:
        trips = _tell_of_kernels(kernels, fail_above) | _tell_of_measures(measures, fail_above)
        gate(trips, silence_of(unreadable_files=len(evidence.unreadable + earlier.unreadable)))
        is_timed = any(row.measure == TIME for row in measures.rows)
        if by == "job" and not is_timed:
            raise CltraceError("no time could be compared: both runs need a job or a launch")
        if not is_timed and not any(row.entry.is_kernel and row.is_judged for row in kernels.rows):
            raise CltraceError(
                f"no kernel could be compared: both runs need {FEWEST_LAUNCHES} launches of one "
                "at the same size, timed in the same way"
            )


def _print(
    kernels: Comparison, measures: Measures, new: Release, old: Release, by: str | None
) -> None:
    if by != "job":
        print_comparison(kernels)
    if measures.rows:
        if by is None:
            click.echo()
        print_measures(measures)
    stretches = load.stretch(old.usage.time), load.stretch(new.usage.time)
    if max(stretches) >= _BUSY:
        before, now = (f"{1 - 1 / each:.0%}" for each in stretches)
        click.echo(
            f"The machine was busy: the program's threads waited for a CPU {now} of the time "
            f"(before: {before}). The noise allows for that."
        )
    if by is None and (waits := idle(new.usage.idle)):
        click.echo()
        print_idle(waits, idle(old.usage.idle))


def _plain_change(change: Change | None) -> dict[str, object]:
    return {
        "ratio": change and change.ratio,
        "noise": change and change.ratio_noise,
        "change": change.verdict if change else "unknown",
        "seconds_each": change and change.seconds,
        "old_seconds_each": change and change.old_seconds,
    }


def _plain(row: Compared) -> dict[str, object]:
    sizes = [{**vars(size), **_plain_change(size.change)} for size in row.sizes]
    remark = row.remark or None
    change = _plain_change(row.change) | {"change": row.verdict}
    return {**vars(row.entry), **change, "remark": remark, "sizes": sizes}


def _plain_measure(row: Measure) -> dict[str, object]:
    return {
        "job": row.job,
        "measure": row.measure,
        "now": row.now,
        "before": row.before,
        "growth": row.growth,
        "ratio": row.ratio,
        "least_ratio": row.least / row.expected if row.expected else None,
        "change": row.change,
        "mostly": row.part.name if row.part and row.change == "more" else None,
    }


def _tell_of_kernels(comparison: Comparison, ratio: float) -> bool:
    """Gives whether one trips the gate. A transfer's own time follows the host's memory more than
    the program, so only its bytes and its part of the whole time do."""
    kernels = [row for row in comparison.rows if row.entry.is_kernel]
    if unjudged := [f"{row.entry.kernel} ({row.remark})" for row in kernels if not row.is_judged]:
        complain(f"not judged: {listed(unjudged, most=10)}")
    slower = [row for row in kernels if row.exceeds(ratio)]
    if noisy := [row.entry.kernel for row in kernels if row.could_hide(ratio)]:
        is_load = any(row.change and row.change.load > ratio for row in kernels)
        remedy = "the machine was busy" if is_load else "launch them more"
        complain(f"too noisy to rule out {ratio:g}x: {listed(noisy, most=10)}; {remedy}")
    for row in slower:
        found = [
            f"{describe_ratio(size.change) or 'far slower'} at {describe_size(size)}"
            for size in row.sizes
            if size.change.exceeds(ratio)
        ]
        told = listed(found) if found else row.change and describe_ratio(row.change)
        complain(f"{row.entry.kernel} is above {ratio:g}x: {told}")
    return bool(slower)


def _tell_of_measures(measures: Measures, ratio: float) -> bool:
    """Gives whether one trips the gate. Each reason is told once."""
    if measures.unjudged:
        complain(f"jobs that the earlier run lacks: {listed(measures.unjudged, most=10)}")
    above = [row for row in measures.rows if row.exceeds(ratio)]
    timed = {row.job for row in above if row.measure == TIME}
    in_jobs = {row.measure for row in above if row.job is not None}
    for row in above:
        is_told = row.job in timed if row.measure == CPU_TIME else False
        if not is_told and (row.job is not None or row.measure not in in_jobs):
            complain(f"above {ratio:g}x: {describe_rise(row)}")
    noisy = [row for row in measures.rows if row.measure == TIME and row.could_hide(ratio)]
    if noisy and not above:
        complain(f"too noisy to rule out {ratio:g}x: {listed(list(map(describe_subject, noisy)))}")
    return bool(above)
