"""Installs packages of PyPI or conda-forge into a folder, and changes nothing outside it."""

import importlib.resources
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from cltrace.errors import CltraceError

# It takes 86 MB and is needed once, so it is fetched for the occasion and is no dependency.
_RATTLER = "py-rattler==0.30.0"


def install_wheel(requirement: str, folder: Path) -> None:
    """With the user's settings for pip, so from their mirror or their folder of wheels."""
    # By its path, since `-m` would prefer a `pip` in the current folder.
    pip = str(importlib.resources.files("pip"))
    options = ["--quiet", "--disable-pip-version-check", "--no-input", "--retries=1"]
    options += ["--no-user", "--no-deps", "--only-binary=:all:", f"--target={folder}"]
    _run_python([pip, "install", *options, requirement], f"pip could not get {requirement}")


def install_from_conda_forge(specs: Sequence[str], folder: Path, final_folder: Path) -> None:
    """Paths inside the packages will name `final_folder`. Scratch files go beside `folder`."""
    rattler = folder.with_name("rattler")
    install_wheel(_RATTLER, rattler)
    mirror = os.environ.get("CONDA_CHANNEL_ALIAS", "").strip().rstrip("/")
    channel = f"{mirror.removesuffix('/conda-forge')}/conda-forge" if mirror else "conda-forge"
    script = Path(__file__).with_name("with_rattler.py")
    _run_python(
        ["-I", script, rattler, channel, folder, final_folder, *specs],
        "conda-forge, or the mirror that CONDA_CHANNEL_ALIAS names, did not deliver",
    )


def _run_python(arguments: Sequence[str | Path], failure: str) -> None:
    done = subprocess.run(
        [sys.executable, *arguments],
        env=os.environ | {"CLTRACE_DISABLE": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        said = " ".join(done.stderr.split())[-600:] or f"status {done.returncode}"
        raise CltraceError(f"{failure} ({said})")
