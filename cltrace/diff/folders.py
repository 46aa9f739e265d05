"""Where a run's summaries are: in `summaries/RUN/` beside its capsules, a file for each process."""

import json
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from cltrace.diff.records import SUFFIX
from cltrace.errors import CltraceError
from cltrace.plain import from_json
from cltrace.recording.folder import capsule_folder

KEPT_RUNS = 8
_FOLDER, _COMMAND, _OF_SERVICES = "summaries", "command.json", "service"


def files_of(run: Path) -> list[Path]:
    """The oldest first, since a name begins with the time."""
    return sorted(run / name for name in os.listdir(run) if name.endswith(SUFFIX))


def _time_of(run: Path) -> str | None:
    """As the names of its files begin. One that launched nothing has only its command."""
    if files := files_of(run):
        return files[0].name
    command = run / _COMMAND
    return f"{command.stat().st_mtime_ns:016x}" if command.exists() else None


def runs_in(folder: Path) -> list[Path]:
    """The oldest first. The folder may also be `summaries/`, or one run's."""
    if _time_of(folder):
        return [folder]
    within = folder / _FOLDER if (folder / _FOLDER).is_dir() else folder
    runs = [(_time_of(each), each) for each in within.iterdir() if each.is_dir()]
    if within == folder and folder.name != _FOLDER:
        return []
    return [run for _, run in sorted((time, run) for time, run in runs if time)]


def _runs_or_why_not(folder: Path) -> list[Path]:
    try:
        if runs := runs_in(folder):
            return runs
    except NotADirectoryError:
        raise CltraceError(f"{folder}: not a folder; give the --dir of `cltrace debug`") from None
    except OSError as error:
        raise CltraceError(f"{error.filename or folder}: {error.strerror}") from error
    if (elsewhere := Path(capsule_folder(str(folder)))) != folder:
        raise CltraceError(
            f"{folder}: has no summaries; with these settings they go to {elsewhere}"
        )
    raise CltraceError(f"{folder}: has no summaries; they come from `cltrace debug --dir {folder}`")


def choose_runs(first: Path, second: Path) -> tuple[Path, Path]:
    """The latest in each, or the last two of a folder that is given twice."""
    firsts, seconds = _runs_or_why_not(first), _runs_or_why_not(second)
    is_twice = firsts[-1].samefile(seconds[-1])
    if is_twice and len(firsts) < 2:
        raise CltraceError(f"{first}: is given twice, and holds only one run")
    chosen = firsts[-1 - is_twice], seconds[-1]
    for run in chosen:
        if not files_of(run):
            raise CltraceError(
                f"{run}: this run has no summaries; it launched no kernel, "
                "or they were turned off or could not be saved"
            )
    return chosen


def command_of(run: Path) -> list[str] | None:
    with suppress(OSError, CltraceError):
        return from_json((run / _COMMAND).read_bytes(), list[str], _COMMAND)
    return None


def finish_run(capsules: Path, token: str, command: Sequence[str]) -> None:
    """Notes its command, for the advice of `diff`, and removes the summaries of the oldest runs."""

    def private(path: str, flags: int) -> int:
        return os.open(path, flags, 0o600)

    with suppress(OSError):
        for folder in (capsules / _FOLDER, capsules / _FOLDER / token):  # if it launched nothing
            folder.mkdir(0o700, exist_ok=True)
        with open(capsules / _FOLDER / token / _COMMAND, "x", opener=private) as file:
            json.dump(list(command), file)
        runs = [each for each in runs_in(capsules / _FOLDER) if each.name != _OF_SERVICES]
        for run in runs[:-KEPT_RUNS]:
            if (run / _COMMAND).exists() or len(runs) > 2 * KEPT_RUNS:  # else it may still go on
                shutil.rmtree(run)
