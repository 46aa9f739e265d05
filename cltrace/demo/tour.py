"""The demo's steps. Each shows a command, and what that command really printed."""

import os
import shlex
import shutil
import subprocess
import sys
import time
from itertools import takewhile
from pathlib import Path

import click

from cltrace.demo.stage import demo_environment
from cltrace.doctor.exporter import fetch
from cltrace.errors import CltraceError
from cltrace.text import printable

# PoCL then reports 1 GiB, and refuses a larger buffer.
_SMALL_DEVICE = {"POCL_MEMORY_LIMIT": "1"}
_PATIENCE_SECONDS = 300
_CATCH_UP_SECONDS = 30
_METRICS = ("cltrace_errors_total{", "cltrace_transfer_bytes_total{")


class Tour:
    def __init__(self, folder: Path, port: int) -> None:
        self._folder, self._port = folder, port

    def run_pipeline(self) -> None:
        shutil.copyfile(Path(__file__).with_name("pipeline.py"), self._folder / "pipeline.py")
        _heading("1. An image pipeline, which says no more than that it failed")
        _show_command("POCL_MEMORY_LIMIT=1 cltrace run --dir recordings -- python pipeline.py")
        self._cltrace("run", "--dir", "recordings", "--", sys.executable, "pipeline.py")

    def show_calls(self) -> None:
        _heading("2. Its last calls, on record although the worker died")
        arguments = ("calls", "recordings", "--last", "4")
        _show_command(shlex.join(["cltrace", *arguments]))
        lines = self._cltrace(*arguments, capture=True)
        click.echo(lines.replace(f"{self._folder.resolve()}{os.sep}", ""), nl=False)

    def show_metrics(self) -> None:
        _heading("3. A few of the metrics that Prometheus would scrape")
        _show_command(f"curl http://127.0.0.1:{self._port}/metrics")
        deadline = time.monotonic() + _CATCH_UP_SECONDS
        while not _has_caught_up(page := self._scrape()) and time.monotonic() < deadline:
            time.sleep(0.1)
        for line in page:
            if line.startswith(_METRICS):
                click.echo(printable(line))

    def _scrape(self) -> list[str]:
        try:
            return fetch("127.0.0.1", self._port, "/metrics")[1].splitlines()
        except OSError as error:
            log = self._folder / "exporter.log"
            raise CltraceError(f"the exporter does not answer ({error}); see {log}") from error

    def show_sizes(self) -> None:
        _heading("4. Whether size is to blame")
        title, *rest = self._cltrace("sizes", "recordings", capture=True).splitlines()
        first = [title, *takewhile(lambda line: not line.startswith("  By job_size"), rest)]
        _show_command(f"cltrace sizes recordings | head -{len(first)}")
        click.echo("\n".join(line.rstrip() for line in first))

    def show_diagnosis(self) -> None:
        _heading("5. Why it failed, and the race that gave no error")
        _show_command("cltrace explain recordings")
        self._cltrace("explain", "recordings")

    def find_the_line(self) -> None:
        _heading("6. The crash's line of kernel source, and a stray read that nothing has shown")
        arguments = ("debug", "--dir", "debugged", "--kernel", "watermark,tint", "--")
        _show_command(f"cltrace {shlex.join(arguments)} python pipeline.py | grep -A4 overrun")
        done = self._run(*arguments, sys.executable, "pipeline.py", capture=True, status=3)
        lines = done.stdout.replace(f"{self._folder.resolve()}{os.sep}", "").splitlines()
        for at in (at for at, line in enumerate(lines) if "overrun" in line):
            click.echo("\n".join(lines[at : at + 5]))
        for line in done.stderr.splitlines():
            if "only guard zones:" in line:  # as without the `debug` extra
                click.echo(line)

    def write_report(self) -> Path:
        self._cltrace("report", "debugged", "-o", "report.html", capture=True)
        return self._folder / "report.html"

    def _cltrace(self, *arguments: str, capture: bool = False) -> str:
        return self._run(*arguments, capture=capture, status=0).stdout or ""

    def _run(self, *arguments: str, capture: bool, status: int) -> subprocess.CompletedProcess[str]:
        try:
            done = subprocess.run(
                [sys.executable, "-m", "cltrace", *arguments],
                cwd=self._folder,
                env=demo_environment() | _SMALL_DEVICE,
                stdin=subprocess.DEVNULL,
                capture_output=capture,
                text=True,
                timeout=_PATIENCE_SECONDS,
            )
        except subprocess.TimeoutExpired as error:
            raise CltraceError(f"`cltrace {arguments[0]}` hangs; try `cltrace doctor`") from error
        if done.returncode != status:
            click.echo(done.stderr or "", err=True, nl=False)
            raise CltraceError(
                f"`cltrace {arguments[0]}` ended with status {done.returncode}; "
                "try `cltrace doctor`"
            )
        return done


def _has_caught_up(page: list[str]) -> bool:
    """Whether the exporter has counted errors, and seen every process end."""
    running = (line for line in page if line.startswith("cltrace_processes{"))
    return any(line.startswith(_METRICS[0]) for line in page) and not any(
        float(line.rpartition(" ")[2]) for line in running
    )


def _heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True, fg="cyan")


def _show_command(command: str) -> None:
    click.secho(f"$ {command}", dim=True)
