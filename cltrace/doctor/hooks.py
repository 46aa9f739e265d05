"""Whether each hook fires on this pyopencl: traces the exercise, and reads its recording back."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from cltrace.attach.environment import is_set
from cltrace.commands.run import traced_environment
from cltrace.doctor.child import PATIENCE_SECONDS, plain_environment, run_module
from cltrace.doctor.devices import ListedDevice
from cltrace.doctor.finding import FAILED, NOT_CHECKED, OK, WARNING, CheckResult
from cltrace.recording import apis, layout
from cltrace.recording.reader import Recording
from cltrace.recording.stream import Stream, calls_in_order
from cltrace.text import plural

HOOKED = tuple(name for name, _ in apis.TABLE[1:])
_REPORT = "install the newest cltrace, or report it with this output"
_NEVER_TRIED = (
    "OpenGL, peer copies, native kernels, Intel's USM and command buffers are never tried"
)

# How often each API was called with each number of bytes.
Tally = Counter[tuple[str, int]]


@dataclass
class Exercise:
    """What the program says that it called, and what its recording says, in the steps it ended."""

    pyopencl: str = ""
    called: Tally = field(default_factory=Counter)
    recorded: Tally = field(default_factory=Counter)
    unsupported: list[str] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)
    complaints: list[str] = field(default_factory=list)
    trouble: str | None = None


def run_exercise(place: str, patience: float = PATIENCE_SECONDS) -> Exercise:
    with tempfile.TemporaryDirectory(prefix="cltrace-doctor-") as folder:
        settings = {"CLTRACE_DIR": folder, "CLTRACE_APP": "doctor", "CLTRACE_RING_MB": "1"}
        environment = traced_environment(plain_environment() | settings)
        outcome = run_module(
            "cltrace.doctor.exercise", place, environment=environment, patience=patience
        )
        done, ended, latest = Exercise(), set(), "start"
        for said in outcome.said:
            done.pyopencl = said.get("pyopencl", done.pyopencl)
            latest = said.get("begun", latest)
            if "calls" in said:
                ended.add(said["step"])
                done.called.update((api, size) for api, size in said["calls"])
            elif said.get("refused"):
                done.refusals.append(f"{said['step']}: {said['reason']}")
            elif "reason" in said:
                done.unsupported.append(said["reason"])
        for path in Path(folder).glob(f"*{layout.SUFFIX}"):
            with Recording(path) as recording:
                done.recorded.update(
                    (call.api, call.bytes or 0)
                    for call in calls_in_order(Stream(recording))
                    if call.job in ended and not call.implicit
                )
    done.complaints = [line for line in outcome.complaints if line.startswith("cltrace:")]
    done.trouble = outcome.trouble and f"{outcome.trouble} in the step {latest}"
    return done


def check_hooks(devices: list[ListedDevice]) -> Iterator[CheckResult]:
    if is_set("CLTRACE_DISABLE"):
        problem = "CLTRACE_DISABLE is set, so programs started from here run untraced"
        yield CheckResult("hooks", WARNING, problem, "unset CLTRACE_DISABLE")
    if not devices:
        yield CheckResult("hooks", NOT_CHECKED, "there is no working device to try them on")
        return
    device = next((each for each in devices if each.is_cpu), devices[0])
    yield from judge(run_exercise(device.place), device.name)


def judge(done: Exercise, device: str) -> Iterator[CheckResult]:
    if done.trouble:
        remedy = "see whether a small pyopencl program works untraced; if it does, " + _REPORT
        yield CheckResult("hooks", FAILED, f"the trial on {device} {done.trouble}", remedy)
    for complaint in done.complaints:
        yield CheckResult("hooks", FAILED, f"the recorder said: {complaint}", _REPORT)
    if done.called and not done.recorded:
        yield CheckResult("hooks", FAILED, f"no call on {device} was recorded", _REPORT)
        return
    tried = {api for api, _ in done.called}
    wrong = {api for api, _ in (done.called - done.recorded) + (done.recorded - done.called)}
    for api in sorted(wrong):
        called, recorded = (_describe(tally, api) for tally in (done.called, done.recorded))
        problem = f"{api} on pyopencl {done.pyopencl}: made {called}, but recorded {recorded}"
        yield CheckResult("hooks", FAILED, problem, _REPORT)
    if right := tried - wrong:
        kinds = plural(len(right), "kind of call", "kinds of call")
        yield CheckResult(
            "hooks", OK, f"{kinds} recorded exactly, with pyopencl {done.pyopencl} on {device}"
        )
    for refusal in done.refusals:
        yield CheckResult("hooks", NOT_CHECKED, f"the driver refused the step {refusal}")
    if tried and (untried := [api for api in HOOKED if api not in tried]):
        for reason in dict.fromkeys(done.unsupported):
            yield CheckResult("hooks", NOT_CHECKED, reason)
        kinds = plural(len(untried), "kind of call", "kinds of call")
        yield CheckResult("hooks", NOT_CHECKED, f"{kinds} in all; {_NEVER_TRIED}")


def _describe(tally: Tally, api: str) -> str:
    sizes = sorted(size for name, size in tally.elements() if name == api)
    in_bytes = f" ({', '.join(map(str, sizes))} bytes)" if any(sizes) else ""
    return plural(len(sizes), "call") + in_bytes
