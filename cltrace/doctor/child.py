"""Runs OpenCL in another process, since a sick driver can hang or kill its caller."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

PATIENCE_SECONDS = 60.0


@dataclass(frozen=True)
class ChildOutcome:
    said: list[dict[str, Any]]  # the JSON lines that it printed
    complaints: list[str]  # the lines of its stderr
    trouble: str | None  # how it ended, unless it ended well


def plain_environment() -> dict[str, str]:
    """This process's own, less the settings that would change what a child records."""
    return {
        name: value
        for name, value in os.environ.items()
        if name == "CLTRACE_KMSG" or not name.startswith("CLTRACE_")
    }


def run_module(
    module: str, *arguments: str, environment: Mapping[str, str], patience: float = PATIENCE_SECONDS
) -> ChildOutcome:
    # Files, not pipes: a child stuck in the driver survives SIGKILL, and would hold a pipe open.
    # And an empty folder, because `-m` imports from the current one.
    with (
        tempfile.TemporaryFile("w+", errors="replace") as output,
        tempfile.TemporaryFile("w+", errors="replace") as errors,
        tempfile.TemporaryDirectory(prefix="cltrace-") as empty,
    ):
        process = subprocess.Popen(
            [sys.executable, "-m", module, *arguments],
            env=environment,
            cwd=empty,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=errors,
        )
        try:
            trouble = _ending(process.wait(patience))
        except subprocess.TimeoutExpired:
            trouble = f"did not end within {patience:g} s"
        finally:
            process.kill()
            with suppress(subprocess.TimeoutExpired):
                process.wait(2)
        output.seek(0)
        errors.seek(0)
        said = []
        for line in output:
            if line.startswith("{"):
                with suppress(ValueError):  # drivers print too
                    said.append(json.loads(line))
        complaints = [line.strip() for line in errors if line.strip()]
    if trouble and complaints:
        trouble += f" ({complaints[-1][:300]})"
    return ChildOutcome(said, complaints, trouble)


def _ending(status: int) -> str | None:
    if status < 0:
        return f"was killed: {signal.strsignal(-status)}"
    return f"ended with status {status}" if status else None
