"""`cltrace debug`: from a failure to its line of kernel source."""

import os
import re
import secrets
import subprocess
from collections.abc import Sequence
from pathlib import Path

import click

from cltrace.attach.blocks import as_item
from cltrace.capsule.model import NON_FINITE
from cltrace.commands import inherited, run
from cltrace.commands.explain import print_verdicts
from cltrace.commands.findings import Shown, findings_in, hazards_in, ignore_option, verbose_option
from cltrace.commands.inputs import POSITIVE, complain, opened
from cltrace.commands.work import WorkFilter, not_blank
from cltrace.confidence import POSSIBLE
from cltrace.debug import supervisor
from cltrace.debug.examiner import Examiner
from cltrace.debug.unchecked import find_unchecked
from cltrace.diagnosis.causes import CAUSES
from cltrace.diagnosis.hazards import Hazard
from cltrace.diagnosis.ignoring import Ignored
from cltrace.diagnosis.source import belongs_to
from cltrace.diff.folders import finish_run
from cltrace.errors import CltraceError
from cltrace.evidence.evidence import Evidence
from cltrace.hazards import KINDS
from cltrace.recording.folder import capsule_folder, default_folder
from cltrace.reporters.terminal.hazards import print_hazards
from cltrace.text import listed, plural

_FOUND_SOMETHING = 3
_OBSTACLES_SHOWN = 5
_NO_PROOF = (
    "the checks cannot tell whether the results are right; to compare two runs, use `cltrace diff`"
)


@click.command(context_settings={"allow_interspersed_args": False})
@run.app_option
@run.folder_option
@click.option(
    "--kernel",
    "kernels",
    metavar="NAME[:N]",
    multiple=True,
    help="Check and save only this kernel's launches, or its Nth in each process. Repeat it, or "
    "give a list with commas.",
)
@click.option(
    "--item",
    metavar="TEXT",
    callback=not_blank,
    help="Check and save only the launches for items of cltrace.job() that contain this text.",
)
@click.option(
    "--keep", is_flag=True, help="Keep the chosen launches' capsules, though they look healthy."
)
@click.option(
    "--timeout",
    "time_limit",
    type=POSITIVE,
    default=300,
    show_default=True,
    metavar="SECONDS",
    help="The time limit for the replays that are left when the command has ended.",
)
@ignore_option
@verbose_option
@click.argument("argv", metavar="[-- COMMAND...]", nargs=-1, type=click.UNPROCESSED)
def command(
    app: str | None,
    folder: str | None,
    kernels: tuple[str, ...],
    item: str | None,
    keep: bool,
    time_limit: float,
    ignored: Ignored,
    verbose: bool,
    argv: tuple[str, ...],
) -> None:
    """Run a command under every check, and name the line of kernel source at fault.

    With no command, finish what a service with CLTRACE_DEBUG has left in --dir.
    It exits with 3 if it found something, and else ends as the command did.
    """
    if not argv and not folder:
        raise click.UsageError("give a command after --, or the --dir of a service")
    names = re.findall(r"[^\s,;\"']+", " ".join(kernels))
    for name in names:
        if not re.fullmatch(r"[^:]+(:0*[1-9][0-9]*)?", name):
            raise click.BadParameter(
                f"{name!r} is not NAME or NAME:N, from 1", param_hint="--kernel"
            )
    if not argv and (item or keep):
        raise click.UsageError("--item and --keep choose among the launches of a command")
    folder = folder or default_folder()
    token = secrets.token_hex(8) if argv else None
    environment = run.environment_for(app, folder) if argv else {}
    capsules = Path(capsule_folder(folder))
    examiner, status = Examiner(capsules, token, complain), 0
    if token:
        environment.pop("CLTRACE_DISABLE", None)
        environment["CLTRACE_DEBUG"] = ",".join(names) or "1"
        environment["CLTRACE_CAPSULE_DIR"] = str(capsules.absolute())
        environment["_CLTRACE_DEBUG_RUN"] = token
        environment["_CLTRACE_DEBUG_KEEP"] = str(int(keep))
        environment.pop("_CLTRACE_DEBUG_ITEM", None)
        if item:
            environment["_CLTRACE_DEBUG_ITEM"] = os.fsdecode(as_item(item.strip()))
        status = _supervise(argv, environment, examiner)
        finish_run(capsules, token, argv)
    _examine_the_rest(examiner, Path(folder), token, time_limit)
    with opened(Path(folder), run=token) as evidence:
        unchecked = find_unchecked(evidence, names, item)
        for line in unchecked.lines + _coverage(examiner):
            complain(line)
        found = findings_in(evidence, WorkFilter(), ignored)
        leads = _leads(evidence, ignored)
        print_hazards(leads, verbose)
        if found.incidents or found.hazards:
            print_verdicts(found, verbose)
        elif leads:
            complain(found.ending("found nothing above `possible`").removesuffix("."))
        elif not evidence.is_empty:
            complain(_NO_PROOF)
            complain(found.ending("found nothing").removesuffix("."))
        if _has_finding(found):
            status = _FOUND_SOMETHING
    lacks_evidence = not evidence.is_empty and found.silence.obstacle is not None
    supervisor.end_as(status or int(unchecked.missed_all_wanted or lacks_evidence))


def _supervise(argv: Sequence[str], environment: dict[str, str], examiner: Examiner) -> int:
    signals = inherited.signals()

    def start(words: Sequence[str]) -> supervisor.Child:
        return subprocess.Popen(
            words,
            env=environment,
            close_fds=False,
            restore_signals=False,
            preexec_fn=signals.restore,
        )

    return supervisor.supervise(
        lambda: run.start_command("debug", argv, start), examiner.examine_a_first_launch
    )


def _examine_the_rest(examiner: Examiner, folder: Path, token: str | None, seconds: float) -> None:
    with Evidence(folder, lambda _: None, run=token) as evidence:
        known = list(evidence.casebook.facts.values())
    examiner.start_clock(seconds)
    try:
        examiner.examine_bad_launches(lambda launch: any(belongs_to(launch, f) for f in known))
        while examiner.examine_a_first_launch():
            examiner.tell_of_progress()
    except KeyboardInterrupt:
        complain(f"interrupted; `cltrace debug --dir {folder}` goes on with the replays")
    except CltraceError as error:
        complain(str(error))
    examiner.tidy()


def _coverage(examiner: Examiner) -> list[str]:
    def launches(count: int) -> str:
        return plural(count, "first launch", "first launches")

    obstacles = examiner.not_replayed.most_common()
    lines = [
        f"{launches(count)} not replayed: {why}" for why, count in obstacles[:_OBSTACLES_SHOWN]
    ]
    if others := sum(count for _, count in obstacles[_OBSTACLES_SHOWN:]):
        lines.append(f"{launches(others)} not replayed, for other reasons")
    if examiner.replayed:
        replayed = launches(examiner.replayed)
        lines.insert(0, f"replayed the first and last work-group of {replayed} on Oclgrind")
    if kept := examiner.kept_though_healthy:
        lines.append(f"kept {listed([str(each) for each in kept], most=8)}")
    return lines


def _leads(evidence: Evidence, ignored: Ignored) -> list[Hazard]:
    """NaN that came from the host is only `possible`, yet it is what its seeker wants to know."""
    hazards = hazards_in(evidence, WorkFilter(), ignored).hazards
    return [each for each in hazards if each.cause == NON_FINITE and not each.is_above_possible]


def _has_finding(found: Shown) -> bool:
    """A refused call is the program's to handle, and shows in its own status if it does not."""
    for incident in found.incidents:
        is_guess = incident.kind == "violation" and incident.confidence == POSSIBLE
        if (incident.capsule or CAUSES[incident.cause].is_on_device) and not is_guess:
            return True
    return any(not KINDS[each.cause].only_wastes for each in found.hazards)
