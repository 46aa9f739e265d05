"""The files in systemd/, as tests read them."""

import subprocess
from collections import defaultdict
from pathlib import Path

from tests.support.tools import require_tool

CHECKOUT = Path(__file__).resolve().parents[2]
SYSTEMD = CHECKOUT / "systemd"
UNIT = SYSTEMD / "cltrace-exporter.service"


def settings_of(path):
    """Each key of a unit file, with all of its values."""
    settings = defaultdict(list)
    for line in path.read_text().splitlines():
        if "=" in line and not line.startswith("#"):
            key, _, value = line.partition("=")
            settings[key].append(value)
    return dict(settings)


def environment_of(path):
    return dict(
        word.split("=", 1) for line in settings_of(path)["Environment"] for word in line.split()
    )


def folder_mode():
    (line,) = (x for x in (SYSTEMD / "tmpfiles.conf").read_text().splitlines() if x[0] != "#")
    return int(line.split()[2], 8)


def analyze(*arguments):
    command = [require_tool("systemd-analyze"), *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done
