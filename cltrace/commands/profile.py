"""`cltrace profile`: time by kernel and transfer, alone or against an earlier run."""

from pathlib import Path

import click

from cltrace.commands.inputs import (
    PATH_HELP,
    POSITIVE,
    complain,
    gate,
    json_option,
    opened,
    path_argument,
    print_json,
)
from cltrace.diagnosis.comparison import FEWEST_LAUNCHES, Change, Compared, Comparison, compare
from cltrace.diagnosis.idle import idle
from cltrace.diagnosis.profile import profile_of
from cltrace.diagnosis.silence import Silence, silence_of
from cltrace.errors import CltraceError
from cltrace.reporters.terminal.comparison import describe_ratio, describe_size, print_comparison
from cltrace.reporters.terminal.profile import print_idle, print_profile
from cltrace.reporters.timing import describe_timings
from cltrace.text import listed


@click.command(epilog=PATH_HELP)
@path_argument
@click.option(
    "--against",
    type=click.Path(path_type=Path, readable=False),
    metavar="OLD",
    help="Compare with this earlier run, by kernel and size.",
)
@click.option(
    "--fail-above",
    type=POSITIVE,
    metavar="RATIO",
    help="Exit with 3 if a kernel takes over RATIO times as long as in OLD, beyond the noise.",
)
@click.option("--idle", "only_idle", is_flag=True, help="Only where the device sat idle, in full.")
@json_option
def command(
    path: Path, against: Path | None, fail_above: float | None, only_idle: bool, as_json: bool
) -> None:
    """Show where the device's time went: by kernel and transfer, and idle, by line."""
    if fail_above is not None and against is None:
        raise click.UsageError("--fail-above needs --against OLD, the run to compare with.")
    if fail_above is not None and fail_above < 1:
        raise click.BadParameter(
            f"{fail_above:g} is below 1; a ratio of 1.1 allows 10% more", param_hint="--fail-above"
        )
    with opened(path) as evidence:
        buckets, waits = evidence.casebook.table.buckets, idle(evidence.usage.idle)
    if evidence.is_state_folder and (only_idle or (waits and not as_json)):
        complain("a state folder has the idle time only of the processes that had incidents")
    profile, comparison, old_waits = profile_of(buckets), None, None
    unreadable = len(evidence.unreadable)
    if against is not None:
        with opened(against) as old:
            comparison, old_waits = (
                compare(buckets, old.casebook.table.buckets),
                idle(old.usage.idle),
            )
        unreadable += len(old.unreadable)
    if as_json:
        for line in describe_timings((), profile.false_times):
            complain(line)
        rows = [_plain(row) for row in comparison.rows] if comparison else profile.entries
        print_json(waits if only_idle else rows)
    elif only_idle:
        print_idle(waits, old_waits, in_full=True)
    elif not evidence.is_empty:
        if comparison and comparison.rows:
            print_comparison(comparison)
        else:
            print_profile(profile)
        if waits:
            click.echo()
            print_idle(waits, old_waits)
    if comparison and fail_above is not None:
        _gate(comparison, fail_above, silence_of(unreadable_files=unreadable))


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
    return {**vars(row.entry), **_plain_change(row.change), "remark": remark, "sizes": sizes}


def _gate(comparison: Comparison, ratio: float, silence: Silence) -> None:
    """Kernels only: a transfer's time follows the host's memory more than the program."""
    kernels = [row for row in comparison.rows if row.entry.is_kernel]
    if unjudged := [f"{row.entry.kernel} ({row.remark})" for row in kernels if not row.is_judged]:
        complain(f"not judged: {listed(unjudged, most=10)}")
    slower = [row for row in kernels if row.exceeds(ratio)]
    if noisy := [row.entry.kernel for row in kernels if row.could_hide(ratio)]:
        complain(f"too noisy to rule out {ratio:g}x: {listed(noisy, most=10)}; launch them more")
    for row in slower:
        found = [
            f"{describe_ratio(size.change) or 'far slower'} at {describe_size(size)}"
            for size in row.sizes
            if size.change.exceeds(ratio)
        ]
        told = listed(found) if found else row.change and describe_ratio(row.change)
        complain(f"{row.entry.kernel} is above {ratio:g}x: {told}")
    gate(bool(slower), silence)
    if len(unjudged) == len(kernels):
        raise CltraceError(
            f"no kernel could be compared: both runs need {FEWEST_LAUNCHES} launches of one at "
            "the same size, timed in the same way"
        )
