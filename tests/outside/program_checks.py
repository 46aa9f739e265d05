"""Small programs on other OpenCL libraries: the same output traced, and each launch seen once."""

import ctypes.util
import subprocess
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tests.outside.checked import Checked, checked_in
from tests.outside.drivers import Driver
from tests.outside.hazards import HAZARD_HEADING, Hazards, hazard_columns
from tests.outside.launches import miscounts, wrong_sites
from tests.outside.traces import (
    FOUND_SOMETHING,
    hazards_in,
    incidents_in,
    recorded_launches,
    tracing_prefix,
)
from tests.outside.venv import PYTHON
from tests.support.tools import find_tool

_HERE = Path(__file__).resolve().parent
_DEBIAN_PACKAGES = {"OpenCL": "ocl-icd-libopencl1", "clblast": "libclblast1"}
_TIME_LIMIT_SECONDS = 300


@dataclass(frozen=True)
class Program:
    name: str
    file: str
    requirement: str | None = None
    system_libraries: tuple[str, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)
    check_sites: bool = False
    has_bug: bool = False  # of KNOWN_BUGS, which `cltrace debug` must find
    site_package: str | None = None  # whose Python makes the calls, if not the program's own

    @property
    def source(self) -> Path:
        return _HERE / "programs" / self.file


PROGRAMS = (
    Program("pyclesperanto", "on_pyclesperanto.py", "pyclesperanto==0.25.1"),
    Program("tinygrad", "on_tinygrad.py", "tinygrad==0.14.0", ("OpenCL",), {"DEV": "CL"}),
    Program("clblast", "on_clblast.py", system_libraries=("OpenCL", "clblast")),
    Program("plain-c", "plain.c", system_libraries=("OpenCL",)),
    Program("reikna", "on_reikna.py", "reikna==0.9.0", check_sites=True, site_package="reikna"),
    Program(
        "opencv",
        "on_opencv.py",
        "opencv-python-headless==5.1.0.95",
        ("OpenCL",),
        {"OPENCV_OPENCL_DEVICE": ":CPU:"},
        check_sites=True,
    ),
    Program(
        "openmm",
        "on_openmm.py",
        "openmm==8.6.1",
        ("OpenCL",),
        check_sites=True,
        has_bug=True,
        site_package="openmm",
    ),
    Program("silx-codec", "on_silx.py", has_bug=True),
)


@dataclass
class ProgramResult:
    name: str
    launched: int
    problems: list[str]
    seen: int | None = None
    hazards: Hazards | None = None
    checked: Checked | None = None

    HEADING = ("program", "launches", "seen by cltrace", *HAZARD_HEADING)

    def row(self) -> list[str]:
        seen = "-" if self.seen is None else str(self.seen)
        return [self.name, str(self.launched), seen, *hazard_columns(self.hazards)]


def missing_packages(programs: Sequence[Program]) -> list[str]:
    needed = {library for program in programs for library in program.system_libraries}
    missing = [_DEBIAN_PACKAGES[name] for name in needed if not ctypes.util.find_library(name)]
    return sorted(missing + (["gcc"] if programs and not find_tool("cc") else []))


def check_program(
    program: Program, driver: Driver, folder: Path, *, plain_only: bool, subcommand: str
) -> ProgramResult:
    command = _command(program, folder)
    witness = _compile(_HERE / "witness.c", folder / "witness.so", "-shared", "-fPIC")
    witness_log = folder / "witness.log"
    witness_log.touch()

    def run(label: str, *prefix: str) -> tuple[int | str, str]:
        print(f"Running {program.name} on {driver.name}, {label}", flush=True)
        environment = driver.environment(folder / f"cache-{label}") | program.variables
        return _run([*prefix, *command], environment, folder / f"{label}.log")

    witnessing = (f"LD_PRELOAD={witness}", f"OPENCL_LAYERS={witness}", f"WITNESS_LOG={witness_log}")
    status, output = run("plain", "env", *witnessing)
    witnessed = Counter(witness_log.read_text().split())
    result = ProgramResult(program.name, witnessed.total(), [])
    if status != 0 or not output or not witnessed:
        result.problems.append(f"it does not work even without cltrace (exit status {status})")
    if plain_only or result.problems:
        return result

    recordings = folder / "recordings"
    traced = run("traced", *tracing_prefix(program.name, recordings, subcommand))
    if program.has_bug and subcommand == "debug":  # whose verdict follows the output
        status, traced = FOUND_SOMETHING, (traced[0], traced[1][: len(output)])
    if traced != (status, output):
        result.problems.append(f"status and output are {(status, output)} plain, {traced} traced")
    if not any(recordings.glob("*.cltrace")):
        result.problems.append("it left no recording")
        return result
    launches = recorded_launches(recordings)
    result.seen = len(launches)
    result.problems += miscounts(witnessed, launches)
    if program.check_sites:
        result.problems += wrong_sites(launches, program.source, program.site_package)
    result.hazards = hazards_in(program.name, recordings)
    causes = result.hazards.unexplained(incidents_in(recordings))
    result.problems += [f"a healthy run was diagnosed with {cause}" for cause in causes]
    result.checked = checked_in(folder / "traced.log")
    result.problems += result.hazards.problems
    return result


def _command(program: Program, folder: Path) -> list[str | Path]:
    if program.source.suffix == ".py":
        return [PYTHON, program.source]
    return [_compile(program.source, folder / program.name, "-l:libOpenCL.so.1")]


def _compile(source: Path, output: Path, *flags: str) -> Path:
    subprocess.run([find_tool("cc"), "-std=c11", "-O1", source, *flags, "-o", output], check=True)
    return output


def _run(
    command: list[str | Path], environment: dict[str, str], log: Path
) -> tuple[int | str, str]:
    with log.open("wb") as errors:
        try:
            done = subprocess.run(
                command,
                env=environment,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                timeout=_TIME_LIMIT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return "none in time", ""
    return done.returncode, done.stdout
