"""`cltrace replay`: a capsule's launch by itself, on real devices and on Oclgrind."""

import math
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import click
from rich.console import Console
from rich.text import Text

from cltrace.capsule.file import Capsule
from cltrace.capsule.model import BY_UPLOAD, Examination, Launch, NonFinite
from cltrace.commands.inputs import POSITIVE, complain, json_option, print_json
from cltrace.doctor.devices import ListedDevice, find_devices, most_like
from cltrace.errors import CltraceError
from cltrace.fetch.oclgrind import find_library
from cltrace.fetch.pocl import alone
from cltrace.instrument.options import sift
from cltrace.recording.model import POCL
from cltrace.replay.checked import CheckedRun, run_checked
from cltrace.replay.differences import OCLGRIND, Agreement, Freedoms, differences_in, freedoms_of
from cltrace.replay.examine import examine
from cltrace.replay.memory import lacks_contents
from cltrace.replay.report import ReplayReport
from cltrace.replay.script import write_script
from cltrace.replay.tracing import trace
from cltrace.replay.trials import Trial, run_trial
from cltrace.replay.verdict import has_stray_access, troubled_runs
from cltrace.text import format_seconds, listed, printable

_OCLGRIND = "oclgrind"
_SECONDS_BETWEEN_LINES = 10
_MOST_SIMULATED, _SECONDS_SIMULATED = 2**21, 10.0  # for its outputs: work-items, and time
_FOUND_SOMETHING = 3


@contextmanager
def _at_work(doing: str) -> Iterator[Callable[[str], None]]:
    """A spinner on a terminal, and elsewhere a line now and then. Gives a way to say how far."""
    console = Console(stderr=True)
    if console.is_terminal:
        with console.status(Text(printable(doing))) as status:
            yield lambda how_far: status.update(Text(printable(f"{doing}: {how_far}")))
        return
    said_at = time.monotonic()

    def say(how_far: str) -> None:
        nonlocal said_at
        if time.monotonic() - said_at > _SECONDS_BETWEEN_LINES:
            said_at = time.monotonic()
            click.echo(f"  {how_far}", err=True)

    click.echo(printable(doing), err=True)
    yield say


def _matching(wanted: str, devices: list[ListedDevice]) -> list[ListedDevice]:
    if wanted.isdecimal() and len(wanted) < 3:  # a longer number is part of a model's name
        return devices[int(wanted) : int(wanted) + 1]
    kinds = {
        "all": devices,
        "pocl": [each for each in devices if each.platform == POCL],
        "gpu": [each for each in devices if each.is_gpu],
        "cpu": [each for each in devices if each.is_cpu],
    }
    if wanted in kinds:
        return kinds[wanted]
    exact = [each for each in devices if wanted == each.place or _is_at(each, wanted)]
    named = [each for each in devices if wanted in f"{each.name}\n{each.platform}".lower()]
    return exact or (named if wanted else [])


def _is_at(device: ListedDevice, address: str) -> bool:
    """With a domain of four digits, of eight as nvidia-smi has it, or of none."""
    if not (device.pci and "." in address):
        return False
    return device.pci.endswith(address[-12:]) and address.count(":") in (1, 2)


def _choose(
    names: list[str], launch: Launch, devices: list[ListedDevice], trouble: str | None
) -> list[ListedDevice]:
    """With no name, the devices of the model that the capsule was saved on."""
    chosen = []
    for name in names or [launch.device.name]:
        if not (matches := _matching(name.strip().lower(), devices)):
            there = listed([f"{each.place} ({each.name})" for each in devices], most=32)
            problem = f"no device matches {name!r}" if names else "--times needs a --device"
            problem += f"; there is {there}" if there else "; there is no OpenCL device"
            raise CltraceError(problem + (f", and listing them {trouble}" if trouble else ""))
        chosen += matches
    return list(dict.fromkeys(chosen))


def _try(
    capsule: Capsule, device: ListedDevice, times: int, seconds: float, keep_going: bool, room: str
) -> Trial:
    trial = Trial(device.place, device.name, f"{device.platform} {device.driver_version}")
    trial.folder = Path(tempfile.mkdtemp(dir=room))
    with _at_work(f"Running it on device {trial.label}") as say:
        run_trial(
            capsule,
            trial,
            times=times,
            seconds=seconds,
            keep_going=keep_going,
            on_run=lambda _: say(f"{trial.runs:,} of {times:,} runs"),
        )
    return trial


def _check(capsule: Capsule, devices: list[ListedDevice], seconds: float) -> CheckedRun | None:
    """On the device that is most like the launch's own."""
    launch = capsule.launch
    if not (device := most_like(launch.device, devices)):
        return None
    run = CheckedRun(f"{device.place} ({device.name})", device.is_like(launch.device))
    with _at_work(f"Checking every access on device {run.device}"):
        run_checked(capsule, device.place, run, seconds)
    return run


def _compare(
    capsule: Capsule, trials: list[Trial], seconds: float, room: str, may_simulate: bool
) -> Agreement:
    folders = {each.label: each.folder for each in trials if each.has_saved and each.folder}
    if not folders:
        return Agreement([], Freedoms([]))
    is_small = math.prod(capsule.launch.global_size) <= _MOST_SIMULATED
    if may_simulate and is_small and (library := find_library()):
        folder = Path(tempfile.mkdtemp(dir=room))
        trial = Trial("0:0", OCLGRIND, OCLGRIND, folder=folder)
        with _at_work("Running it on Oclgrind, to compare its outputs"):
            run_trial(
                capsule,
                trial,
                times=1,
                seconds=min(seconds, _SECONDS_SIMULATED),
                keep_going=False,
                on_run=lambda _: None,
                driver=alone(library),
            )
        if trial.has_saved and not trial.failed:
            folders[OCLGRIND] = folder
    return Agreement(differences_in(capsule.launch, folders), freedoms_of(capsule))


def _trace(capsule: Capsule, devices: list[ListedDevice], seconds: float) -> NonFinite | None:
    """None unless its NaN or Inf comes again."""
    found, device = capsule.launch.non_finite, most_like(capsule.launch.device, devices)
    if not (found and device) or found.source == BY_UPLOAD:
        return None
    with _at_work(f"Following its NaN and Inf on device {device.place} ({device.name})"):
        traced = trace(capsule, found, device.place, seconds)
    return replace(found, trace=traced) if traced.line else None


def _examine(
    capsule: Capsule, checked: CheckedRun | None, seconds: float, may_run_all: bool
) -> Examination:
    if checked and checked.findings:
        return Examination(on_zeros=lacks_contents(capsule.launch), doubt=checked.doubt)
    learnt = checked.added_to if checked else lambda launch: launch
    run = partial(examine, capsule.path, seconds=seconds, learnt=learnt)
    with _at_work("Running the first and the last work-group on Oclgrind"):
        edges = run(all_groups=False, tell=complain)
    is_open = may_run_all and not (checked and checked.is_full) and not has_stray_access(edges)
    if not (is_open and 0 < edges.groups_run < edges.groups):
        return edges
    limit = format_seconds(seconds)
    with _at_work(
        f"Running all {edges.groups:,} work-groups on Oclgrind, for up to {limit}"
    ) as say:
        whole = run(
            all_groups=True,
            on_progress=lambda run, groups: say(f"{math.floor(100 * run / groups)}% done"),
        )
    return replace(
        whole,
        findings=whole.findings + edges.findings,
        groups_run=max(whole.groups_run, edges.groups_run),
        doubt=whole.doubt or edges.doubt,
    )


@click.command()
@click.argument("path", metavar="CAPSULE", type=click.Path(path_type=Path, readable=False))
@click.option(
    "--device",
    "names",
    multiple=True,
    metavar="D",
    help="Also run it on real devices: PLATFORM:DEVICE, a number, a PCI address, part of a name, "
    "gpu, cpu or all. May be repeated.",
)
@click.option(
    "--times",
    type=click.IntRange(1, 10**9),
    metavar="N",
    help="Runs on each device. Default: 1. Without --device, on the capsule's own model.",
)
@click.option(
    "--keep-going", is_flag=True, help="Go on with a device after a fault has killed its context."
)
@click.option(
    "--timeout",
    "seconds",
    type=POSITIVE,
    default=60,
    show_default=True,
    metavar="SECONDS",
    help="The limit for each run, on Oclgrind or on a device.",
)
@click.option(
    "--script",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="Also write a pyopencl program that makes the launch without cltrace.",
)
@json_option
def command(
    path: Path,
    names: tuple[str, ...],
    times: int | None,
    keep_going: bool,
    seconds: float,
    script: Path | None,
    as_json: bool,
) -> None:
    """Run a saved launch again: checked, to find its line, and on devices to compare them.

    This runs the capsule's kernel, which on a CPU device is native code. With --device oclgrind
    it uses no real device. Exits 3 if it finds a mistake or a run fails.
    """
    with Capsule(path) as capsule, tempfile.TemporaryDirectory(prefix="cltrace-") as room:
        launch = capsule.launch
        real = [name for name in names if name.strip().lower() != _OCLGRIND]
        found, trouble = find_devices() if real or not names else ([], None)
        there = [each for each in found if each.platform.lower() != _OCLGRIND]
        devices = _choose(real, launch, there, trouble) if real or (times and not names) else []
        if refused := sift(launch.options).refused:
            complain(f"left out of the build, since the allow-list lacks it: {listed(refused)}")
        if script:
            written = [str(each) for each in write_script(capsule, script)]
            click.echo(printable(f"Wrote {listed(written)}"), err=True)
        checked = _check(capsule, devices or there, seconds)
        trials = [_try(capsule, each, times or 1, seconds, keep_going, room) for each in devices]
        may_run_all = not trials or any(map(troubled_runs, trials))
        examination = _examine(capsule, checked, seconds, may_run_all)
        has_mistake = bool(checked and checked.findings) or has_stray_access(examination)
        may_simulate = bool(examination.groups_run) and not has_mistake
        agreement = _compare(capsule, trials, seconds, room, may_simulate)
        values = _trace(capsule, devices or there, seconds)
        report = ReplayReport(capsule, examination, trials, checked, agreement, values)
        if as_json:
            print_json(report.plain())
        else:
            click.echo("\n".join(report.lines()))
    if report.found_now or agreement.is_finding or any(each.failed for each in trials):
        raise SystemExit(_FOUND_SOMETHING)
