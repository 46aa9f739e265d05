"""A child process with a time limit, since a kernel can hang or kill whatever runs it."""

import json
import os
import select
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from cltrace.capsule.file import Capsule
from cltrace.instrument.program import Program
from cltrace.replay.inside import JOB_FILE, MARK

_LONGEST_LINE = 2**20


class Child:
    def __init__(self, process: subprocess.Popen[bytes], deadline: float) -> None:
        self.deadline = deadline  # on the monotonic clock; the caller may move it
        self.timed_out = False
        self.last_words = ""
        self._process = process

    def output(self) -> Iterator[str | dict[str, Any]]:
        """The lines of its stderr and what it says, until it ends or the deadline passes."""
        assert self._process.stderr
        pipe, rest = self._process.stderr.fileno(), b""
        waiting = select.poll()
        waiting.register(pipe, select.POLLIN)
        while (left := self.deadline - time.monotonic()) > 0:
            if not waiting.poll(min(left, 60) * 1000):
                continue
            if not (chunk := os.read(pipe, 2**16)):
                return
            *lines, rest = (rest[:_LONGEST_LINE] + chunk).split(b"\n")
            for line in lines:
                yield self._parse(line.decode(errors="replace"))
        self.timed_out = True

    def _parse(self, line: str) -> str | dict[str, Any]:
        if line.startswith(MARK):
            with suppress(ValueError):
                return dict(json.loads(line.removeprefix(MARK)))
        if line[:1].strip():
            self.last_words = line[:200]
        return line

    @property
    def was_killed(self) -> bool:
        """By the system, since this is asked before the child is killed here."""
        return self._process.returncode == -signal.SIGKILL

    def ending(self) -> str:
        """How it ended, once its output has."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        status = self._process.returncode
        if self.was_killed:
            return "was killed, probably for lack of memory"
        if status and status < 0:
            # An abort comes with its reason.
            said = self.last_words if status == -signal.SIGABRT else ""
            return f"crashed ({said or signal.strsignal(-status)})"
        return f"ended early ({self.last_words or f'status {status}'})"


def untraced_environment() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name != "CLTRACE_DEBUG"}
    return kept | {"CLTRACE_DISABLE": "1"}


@contextmanager
def started(
    module: str,
    job: Mapping[str, object],
    capsule: Capsule,
    program: Program,
    environment: Mapping[str, str],
    deadline: float,
) -> Iterator[Child]:
    """In a private folder that holds the headers. It gets the open capsule, not its path."""
    with tempfile.TemporaryDirectory(prefix="cltrace-") as folder:
        for name, text in program.headers.items():
            Path(folder, name).write_text(text, encoding="utf-8")
        whole = {**job, "parent": os.getpid(), "capsule": capsule.fileno()}
        Path(folder, JOB_FILE).write_text(json.dumps(whole))
        process = subprocess.Popen(
            [sys.executable, "-m", module],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,  # a kernel's printf
            stderr=subprocess.PIPE,
            pass_fds=[capsule.fileno()],
        )
        try:
            yield Child(process, deadline)
        finally:
            process.kill()
            # One that is stuck in a driver survives even that.
            with suppress(subprocess.TimeoutExpired):
                process.wait(5)
            assert process.stderr
            process.stderr.close()
