"""Runs one command twice: as it is, and under the installed `cltrace` command."""

import subprocess
import sys
from pathlib import Path

from tests.support.programs import clean_environment

CLTRACE = Path(sys.executable).with_name("cltrace")


def launcher(lab, subcommand="run", cltrace=(CLTRACE,)):
    return [*cltrace, subcommand, "--dir", lab.folder, "--"]


def run(lab, command, env=None, **popen):
    return subprocess.run(
        [str(each) for each in command],
        env=clean_environment() | {name: str(value) for name, value in (env or {}).items()},
        cwd=lab.place,
        capture_output=True,
        text=True,
        timeout=120,
        **popen,
    )


def run_beside_untraced(lab, command, **options):
    """Holds the two runs to the same output and exit status, and gives the traced one."""
    plain = run(lab, command, **options)
    traced = run(lab, [*launcher(lab), *command], **options)
    assert (traced.stdout, traced.stderr) == (plain.stdout, plain.stderr)
    assert traced.returncode == plain.returncode
    return traced
