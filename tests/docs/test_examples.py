"""The docs' commands and Python snippets run, on a real recording with one incident."""

import gzip
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.docs.examples import PAGES, TUTORIAL, commands, snippets, transcripts
from tests.support.capsules import make_capsule
from tests.support.exporter import running_exporter
from tests.support.programs import PRELUDE, Lab, clean_environment, cltrace

APP = PRELUDE + "launch('blur').wait()\nfails(allocate, 0)\n"
KERNEL_LOG = "[ 12.5] NVRM: Xid (PCI:0000:7f:00): 79, GPU has fallen off the bus.\n"
# What a snippet may take from the text around it.
SNIPPET_CONTEXT = "import cltrace\npixels = 1024\n"
# The process and the time; and a death's confidence, which depends on the moment of the crash.
VARYING = r"(?<=Where ).*|(?<=process_died,).*"

COMMANDS = [example for page in PAGES for example in commands(page)]
SNIPPETS = [example for page in PAGES if page != TUTORIAL for example in snippets(page)]


@pytest.fixture(scope="module")
def recorded(tmp_path_factory, compiled_kernels):
    """`recorded.files` holds what the examples name by a relative path."""
    lab = Lab(tmp_path_factory.mktemp("docs"))
    lab.run(APP, prelude=False)
    lab.files = files = lab.place / "files"
    for name in ("traces", "old", "new"):
        shutil.copytree(lab.folder, files / name)
    (files / "app.py").write_text(APP)
    (files / "dmesg.txt").write_text(KERNEL_LOG)
    (files / "kern.log.2.gz").write_bytes(gzip.compress(KERNEL_LOG.encode()))
    source = "kernel void blur(global int *a) { a[get_global_id(0)] = 1; }"
    make_capsule(files / "blur-1.capsule", source, (4,), a=np.zeros(4, np.int32))
    cltrace("export", lab.folder, "--format", "bundle", "-o", files / "ticket.zip")
    with running_exporter(lab) as lab.exporter:
        yield lab


@pytest.fixture
def environment(recorded, tmp_path, monkeypatch):
    """In a copy of those files, with defaults that lead to nothing of this host's."""
    shutil.copytree(recorded.files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CLTRACE_DIR", str(tmp_path / "traces"))
    return clean_environment() | {
        "CLTRACE_DIR": os.environ["CLTRACE_DIR"],
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    }


def filled_in(text, recorded):
    """With every option of a synopsis, and with real values for its placeholders."""
    values = {
        r"[\[\]]": "",
        r"\b(PATH|DIR)\b(?!=)|/run/cltrace|/var/lib/cltrace": "traces",
        r"/var/log/": "",
        r"\bFILE\b": "dmesg.txt",
        r"\bNAME\b": "resample",
        r"\bCOMMAND\.\.\.": "python app.py",
        r"\bHOST:PORT\b": recorded.exporter.address,
        r"(?<=--incident )\w+": recorded.explain()[0]["id"][:8],
        r"cltrace doctor(?!.*--exporter)": f"cltrace doctor --exporter {recorded.exporter.address}",
    }
    for placeholder, value in values.items():
        text = re.sub(placeholder, value, text)
    return text


def succeeds(command, environment):
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "cltrace:" not in done.stderr


def test_examples_are_found():
    assert len([example for example in COMMANDS if not example.needs]) > 10
    assert SNIPPETS


@pytest.mark.parametrize("example", COMMANDS, ids=str)
def test_a_command_succeeds(example, recorded, environment, tmp_path):
    if example.needs:
        pytest.skip(f"{example} needs {example.needs}")
    text = filled_in(example.text, recorded)
    program, *arguments = shlex.split(text)

    if "--once" in arguments:
        succeeds([program, *arguments, "--no-kernel-log", "--no-nvml"], environment)
    elif program == "cltrace-exporter":
        with running_exporter(Lab(tmp_path / "exporter"), *arguments) as exporter:
            exporter.wait_for("cltrace_incidents_total", 1)
    elif program == "cltrace" and arguments[0] == "debug":
        done = subprocess.run([program, *arguments], env=environment, capture_output=True)
        assert (done.returncode, b"invalid_call" in done.stdout) == (0, True), done.stderr
    elif program == "cltrace" and arguments[0] != "run" and not re.search("[|<>&;$]", text):
        cltrace(*arguments)
    else:
        succeeds(["bash", "-o", "pipefail", "-c", text], environment)


@pytest.mark.parametrize("example", SNIPPETS, ids=str)
def test_a_snippet_succeeds(example, environment):
    context = "" if "import cltrace" in example.text else SNIPPET_CONTEXT
    succeeds([sys.executable, "-c", context + example.text], environment)


def test_the_tutorial_prints_what_it_shows(environment, tmp_path):
    (program,) = snippets(TUTORIAL)
    (tmp_path / "app.py").write_text(program.text)
    shutil.rmtree(tmp_path / "traces")
    statuses = []

    for command, shown in transcripts(TUTORIAL):
        done = subprocess.run(
            ["bash", "-c", f"ulimit -c 0; exec {command} 2>&1"],
            env=environment,
            stdout=subprocess.PIPE,
            text=True,
        )
        statuses.append(done.returncode)
        printed = done.stdout.replace(f"{tmp_path}/", "")
        lasting = [re.sub(VARYING, "", line) for line in shown]
        assert [line for line in lasting if line not in printed] == [], done.stdout

    assert statuses == [-signal.SIGSEGV, 0, 3]
