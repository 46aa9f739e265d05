"""Runs one command twice: as it is, and under the installed `cltrace` command."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.programs import clean_environment

CLTRACE = Path(sys.executable).with_name("cltrace")

under_both = pytest.mark.parametrize("subcommand", ["run", "debug"])


def launcher(lab, subcommand="run", cltrace=(CLTRACE,)):
    return [*cltrace, subcommand, "--dir", lab.folder, "--"]


def run(lab, command, env=None, **popen):
    """A variable that `env` sets to None is left out."""
    environment = clean_environment() | (env or {})
    return subprocess.run(
        [str(each) for each in command],
        env={name: str(value) for name, value in environment.items() if value is not None},
        cwd=lab.place,
        capture_output=True,
        errors="surrogateescape",
        timeout=120,
        **popen,
    )


def run_beside_untraced(lab, command, subcommand="run", cltrace=(CLTRACE,), **options):
    """Holds the two runs to the same output and outcome, and gives the traced one."""
    plain = run(lab, command, **options)
    traced = run(lab, [*launcher(lab, subcommand, cltrace), *command], **options)
    assert traced.stdout == plain.stdout
    if subcommand == "run":
        assert traced.stderr == plain.stderr
    else:  # it goes on to say what it has checked
        assert traced.stderr.startswith(plain.stderr)
        assert "Traceback" not in traced.stderr
    assert traced.returncode == plain.returncode
    return traced
