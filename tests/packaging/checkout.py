"""A copy of the checkout to build in."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.programs import clean_environment

CHECKOUT = Path(__file__).resolve().parents[2]
LIBRARY = "cltrace/native/libcltrace.so"
WARNS = "static int unused;\n"


def environment(**settings):
    inherited = clean_environment()
    return {k: v for k, v in inherited.items() if k not in ("CC", "MAKEFLAGS")} | settings


class Copy:
    def __init__(self, folder):
        self.folder = folder
        self.native = folder / "cltrace/native"
        self.library = folder / LIBRARY
        for name in ("cltrace", "exporter", "scripts"):
            litter = shutil.ignore_patterns("__pycache__", "*.so")
            shutil.copytree(CHECKOUT / name, folder / name, ignore=litter)
        for name in ("pyproject.toml", "README.md", "Makefile", ".gitignore"):
            shutil.copy(CHECKOUT / name, folder)

    def shrink_recorder(self):
        """One line compiles much faster than the real thing."""
        for source in self.native.rglob("*.c"):
            source.unlink()
        (self.native / "small.c").write_text("int small(void) { return 1; }\n")

    def run(self, *command, exit_code=0, **settings):
        # Its own session has no terminal, where the build's warnings would also go.
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=environment(**settings),
            capture_output=True,
            text=True,
            start_new_session=True,
        )
        assert done.returncode == exit_code, done.stdout + done.stderr
        return done

    def backend(self, call, **options):
        """Call the build backend as an installer does. The result is on stdout."""
        program = f"from hatchling.build import *; print({call})"
        return self.run(sys.executable, "-c", program, **options)

    def make_recorder(self, **options):
        return self.run("make", "recorder", f"PYTHON={sys.executable}", **options)

    def wheel(self):
        (wheel,) = (self.folder / "dist").glob("*.whl")
        return wheel

    def no_package_index(self):
        """Settings under which pip finds only what a test puts in `wheels/`."""
        wheels = self.folder / "wheels"
        wheels.mkdir(exist_ok=True)
        return {
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": wheels.as_uri(),
        }
