"""Programs that some tests need, and what happens to a test whose program cannot be had."""

import os
import shutil
from pathlib import Path

import pytest

TOOLS_FOLDER = Path(__file__).resolve().parents[2] / ".tools"

_FETCHED = "`make test` unpacks it into .tools/ where apt-get or micromamba can get it"
_FROM_DEBIAN = "`make test` unpacks it into .tools/ where apt-get can get it"
_HOW_TO_GET = {
    "amtool": _FETCHED,
    "cc": "install a C compiler",
    "chromium": "install Chromium",
    "helm": "`make test` unpacks it into .tools/ where micromamba can get it",
    "prometheus": _FETCHED,
    "prometheus-alertmanager": _FETCHED,
    "promtool": _FETCHED,
    "qemu-x86_64": "install qemu-user",
    "systemd-analyze": "install systemd",
    "victoria-metrics": _FROM_DEBIAN,
    "vmalert": _FROM_DEBIAN,
}
# Distributions disagree on these.
_OTHER_NAMES = {
    "cc": ("gcc", "clang"),
    "chromium": ("chromium-browser",),
    "prometheus-alertmanager": ("alertmanager",),
}


def find_tool(name: str, tools_folder: Path = TOOLS_FOLDER) -> Path | None:
    """Look on PATH, then among the programs that scripts/fetch-tools unpacked."""
    search_path = os.pathsep.join([*os.get_exec_path(), str(tools_folder / "bin")])
    for candidate in (name, *_OTHER_NAMES.get(name, ())):
        if found := shutil.which(candidate, path=search_path):
            return Path(found)
    return None


def require_tool(name: str, tools_folder: Path = TOOLS_FOLDER) -> Path:
    """Return the program's path, or skip the test. In CI a skip would hide a gap, so it fails."""
    how_to_get = _HOW_TO_GET[name]
    if found := find_tool(name, tools_folder):
        return found
    reason = f"{name} is neither on PATH nor in .tools/bin: {how_to_get}"
    if os.environ.get("CI") == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)
