"""`cltrace profile`: time by kernel, job or line, alone or against an earlier run."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click

from cltrace.commands.against import compare_with
from cltrace.commands.inputs import (
    PATH_HELP,
    POSITIVE,
    complain,
    json_option,
    opened,
    path_argument,
    print_json,
)
from cltrace.commands.work import job_named, job_option
from cltrace.detect.usage import Usage
from cltrace.diagnosis.idle import idle
from cltrace.diagnosis.jobs import job_entries
from cltrace.diagnosis.profile import Profile, profile_of, profile_of_costs
from cltrace.diagnosis.start_up import start_up_of
from cltrace.diagnosis.transfers import transfers_by_line
from cltrace.reporters.terminal.jobs import print_jobs, print_slowest
from cltrace.reporters.terminal.profile import (
    print_idle,
    print_profile,
    print_start_up,
    print_transfers,
)
from cltrace.reporters.timing import describe_timings

_SHOWN = 5  # of the jobs and the lines, beside the kernels


@click.command(epilog=PATH_HELP)
@path_argument
@click.option(
    "--by",
    type=click.Choice(["kernel", "job", "line"], case_sensitive=False),
    help="Only a row for each kernel and transfer, each job, or each line that transfers.",
)
@job_option
@click.option(
    "--against",
    type=click.Path(path_type=Path, readable=False),
    metavar="OLD",
    help="Compare with this earlier run: kernels, time, launches, bytes, waits, builds and memory.",
)
@click.option(
    "--fail-above",
    type=POSITIVE,
    metavar="RATIO",
    help="Exit with 3 if any of those is over RATIO times that in OLD, beyond the noise.",
)
@click.option("--idle", "only_idle", is_flag=True, help="Only where the device sat idle, in full.")
@json_option
def command(
    path: Sequence[Path],
    by: str | None,
    job: str | None,
    against: Path | None,
    fail_above: float | None,
    only_idle: bool,
    as_json: bool,
) -> None:
    """Show where the time went: by kernel, by job, by transferring line, and idle."""
    if fail_above is not None and against is None:
        raise click.UsageError("--fail-above needs --against OLD, the run to compare with.")
    if fail_above is not None and fail_above < 1:
        raise click.BadParameter(
            f"{fail_above:g} is below 1; a ratio of 1.1 allows 10% more", param_hint="--fail-above"
        )
    if only_idle and (by or job):
        raise click.UsageError("--idle lists the whole process's lines, so not with --by or --job.")
    if against and by == "line":
        raise click.UsageError("--against compares by kernel or by job, since lines move.")
    if against and job and by == "kernel":
        raise click.UsageError("--against compares kernels over all jobs; leave out --job or --by.")
    with opened(path) as evidence:
        usage = evidence.usage
        job = job and job_named(job, usage)
        if usage.is_partial and (only_idle or job or by in ("job", "line") or not as_json):
            complain(
                "a state folder has the jobs, lines and idle time only of the processes that had "
                "incidents"
            )
        if against is not None:
            compare_with(evidence, against, fail_above, by, job, only_idle, as_json)
            return
        if usage.lacks_costs and by in ("job", "line"):
            complain("recordings that cltrace 0.1 made have no figures by job or by line")
        if job is not None:
            usage = replace(usage, jobs={job: usage.jobs[job]}, costs=usage.costs_of(job))
        if only_idle:
            print_json(idle(usage.idle)) if as_json else print_idle(idle(usage.idle), in_full=True)
        elif by == "job":
            jobs = job_entries(usage.jobs, usage.costs)
            print_json(jobs) if as_json else print_jobs(jobs)
        elif by == "line":
            transfers = transfers_by_line(usage.costs)
            print_json(transfers) if as_json else print_transfers(transfers)
        else:
            if job is None:
                profile = profile_of(evidence.casebook.table.buckets, usage.costs)
            else:
                profile = profile_of_costs(usage.costs)
            if as_json:
                for line in describe_timings((), profile.false_times):
                    complain(line)
                print_json(profile.entries)
            elif not evidence.is_empty:
                print_profile(profile) if by else _print_all(profile, usage, job)


def _print_all(profile: Profile, usage: Usage, job: str | None) -> None:
    print_profile(profile)
    if transfers := transfers_by_line(usage.costs):
        click.echo()
        print_transfers(transfers, _SHOWN)
    if jobs := job_entries(usage.jobs, usage.costs):
        click.echo()
        print_jobs(jobs, _SHOWN)
    if job is not None:
        if jobs[0].slowest:
            click.echo()
            print_slowest(jobs[0])
        return
    if waits := idle(usage.idle):
        click.echo()
        print_idle(waits)
    if usage.time.processes:
        click.echo()
        print_start_up(start_up_of(usage))
