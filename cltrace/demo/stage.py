"""What the demo runs on: a folder of its own, PoCL's CPU device and an exporter."""

import itertools
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cltrace.doctor.child import plain_environment
from cltrace.doctor.devices import ListedDevice, find_devices
from cltrace.doctor.kernels import why_no_kernel_runs
from cltrace.doctor.loader import load_errors
from cltrace.errors import CltraceError
from cltrace.fetch import oclgrind, pocl
from cltrace.fetch.cache import Tell
from cltrace.recording.model import POCL

_PATIENCE_SECONDS = 60


def pocl_device(tell: Tell) -> ListedDevice:
    """The machine's own if it works. Otherwise this process's children get the fetched one."""
    try:
        return _working_pocl()
    except CltraceError as error:
        tell(f"{error}. The demo takes the driver of `cltrace fetch pocl`.")
    try:
        library = pocl.POCL.fetch(tell)
        os.environ.update(pocl.environment(library) | pocl.alone(library))
        return _working_pocl()
    except CltraceError as error:
        raise CltraceError(
            f"the demo crashes a kernel, so it runs only on PoCL's CPU device, but {error}"
        ) from error


def _working_pocl() -> ListedDevice:
    devices, trouble = find_devices()
    device = next((each for each in devices if each.platform == POCL and each.is_cpu), None)
    if device is None:
        causes = [f"listing the devices {trouble}"] if trouble else load_errors()
        raise CltraceError("; ".join(["OpenCL finds no PoCL CPU device", *causes]))
    if problem := why_no_kernel_runs(device):
        raise CltraceError(problem)
    return device


def provide_simulator(tell: Tell) -> None:
    """Without it, the last step names no line, and says why."""
    try:
        oclgrind.provide_library(tell)
    except CltraceError as error:
        tell(str(error))


def new_run_folder(parent: Path) -> Path:
    """A new one each time, so that the demo never has to remove or overwrite a file."""
    try:
        parent.mkdir(parents=True, exist_ok=True)
        names = (parent / f"run-{number}" for number in itertools.count(1))
        folder = next(name for name in names if not os.path.lexists(name))
        folder.mkdir()
        (folder / "recordings").mkdir()
    except OSError as error:
        raise CltraceError(f"{parent}: {error.strerror}; choose another --dir") from error
    return folder


def demo_environment() -> dict[str, str]:
    """Without the user's settings: the demo's failures must reach none of their backends."""
    return {
        name: value
        for name, value in plain_environment().items()
        if not name.startswith(("OTEL_", "NOTIFY_SOCKET"))
    }


@contextmanager
def running_exporter(folder: Path, port: int) -> Iterator[tuple["subprocess.Popen[bytes]", int]]:
    """Gives the process and its port. Port 0 is any free one."""
    command = [sys.executable, "-m", "cltrace_exporter", "--listen", f"127.0.0.1:{port}"]
    command += ["--dir", "recordings", "--state-dir", "state", "--no-nvml"]
    # A missing file shows as an unread log. An empty one would claim that the driver was quiet.
    command += ["--kernel-log", "no-kernel-log"]
    log_path = folder / "exporter.log"
    with log_path.open("wb") as log:
        process = subprocess.Popen(
            command, cwd=folder, env=demo_environment(), stdin=subprocess.DEVNULL, stderr=log
        )
    try:
        yield process, _wait_for_port(process, log_path)
    finally:
        process.terminate()
        try:
            process.wait(_PATIENCE_SECONDS)
        finally:
            process.kill()


def _wait_for_port(process: "subprocess.Popen[bytes]", log_path: Path) -> int:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        has_ended = process.poll() is not None
        lines = log_path.read_text(errors="replace").split("\n")[:-1]
        if has_ended:
            said = lines[-1].removeprefix("Error: ") if lines else f"status {process.returncode}"
            raise CltraceError(f"the exporter did not start: {said}")
        for entry in (json.loads(line) for line in lines if line.startswith("{")):
            if entry.get("event") == "serving":
                return int(entry["address"].rpartition(":")[2])
        time.sleep(0.05)
    raise CltraceError(f"the exporter did not start in time; see {log_path}")
