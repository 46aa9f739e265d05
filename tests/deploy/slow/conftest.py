"""`make deploy-check`: builds deploy/Containerfile without an engine, and runs what it makes."""

import os
import re
import shutil
import ssl
import subprocess
from pathlib import Path

import pytest

from tests.deploy.manifests import DEPLOY
from tests.service.shipped import CHECKOUT
from tests.support.tools import TOOLS_FOLDER

WORK = TOOLS_FOLDER / "deploy"
# Slurm, a user, and an application's environment, which has no cltrace.
WITH_APPLICATION = """
FROM localhost/cltrace
USER root
RUN apt-get update && apt-get install --yes --no-install-recommends python3-venv \\
        iproute2 munge slurm-client slurmctld slurmd systemd-journal-remote \\
    && useradd --uid 1000 --create-home ada \\
    && python3 -m venv /opt/app && /opt/app/bin/pip install --quiet pyopencl \\
    && XDG_CACHE_HOME=/opt/drivers cltrace fetch pocl && mkdir -p /etc/OpenCL \\
    && cp -r /opt/drivers/cltrace/pocl-*/etc/OpenCL/vendors /etc/OpenCL/
ENV PATH=/opt/app/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin
"""


def buildah(*arguments, **options):
    storage = ["--storage-driver=vfs", f"--root={WORK}/storage", f"--runroot={WORK}/run"]
    done = subprocess.run(["buildah", *storage, *arguments], check=True, text=True, **options)
    return done.stdout and done.stdout.strip()


def answer(*arguments):
    return buildah(*arguments, stdout=subprocess.PIPE)


def make_base():
    """Debian's own packages stand in for its image, so that no registry is needed."""
    suite = re.search(r"debian:(\w+)", (DEPLOY / "Containerfile").read_text())[1]
    root = WORK / suite
    if not (root / "usr/sbin/policy-rc.d").exists():
        shutil.rmtree(root, ignore_errors=True)
        subprocess.run(["debootstrap", "--variant=minbase", suite, root], check=True)
        (root / "usr/sbin/policy-rc.d").write_text("#!/bin/sh\nexit 101\n")  # as in that image
        (root / "usr/sbin/policy-rc.d").chmod(0o755)
    shutil.copy(ssl.get_default_verify_paths().cafile, root / "etc/host-authorities.crt")
    base = answer("from", "scratch")
    buildah("add", "--quiet", base, root, "/")
    path = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
    trust = (f"--env={name}=/etc/host-authorities.crt" for name in ("PIP_CERT", "SSL_CERT_FILE"))
    buildah("config", "--env", path, *trust, base)
    buildah("commit", "--quiet", "--rm", base, "localhost/base")


def build(name, file, *options):
    options += ("--isolation=chroot", "--pull-never")
    buildah("build", *options, "--file", file, "--tag", name, CHECKOUT)
    container = answer("from", "--pull-never", name)
    template = "{{range .OCIv1.Config.Env}}{{println .}}{{end}}"
    variables = answer("inspect", "--format", template, container).splitlines()
    return Image(Path(answer("mount", container)), dict(each.split("=", 1) for each in variables))


class Image:
    def __init__(self, root, environment):
        self.root, self.environment = root, environment

    def command(self, *options, variables=None):
        """The start of a command line that runs in the image, with bubblewrap's `options`."""
        words = ["bwrap", "--die-with-parent", "--cap-add", "ALL", "--bind", self.root, "/"]
        words += ["--dev", "/dev", "--proc", "/proc", "--ro-bind", "/sys", "/sys", "--clearenv"]
        for name, value in (self.environment | (variables or {})).items():
            words += ["--setenv", name, value]
        return [str(each) for each in (*words, *options, "--chdir", "/", "--")]


@pytest.fixture(scope="session")
def image():
    missing = [each for each in ("buildah", "bwrap", "debootstrap") if not shutil.which(each)]
    if missing or os.geteuid() != 0:
        pytest.exit("this needs root, and Debian's buildah, bubblewrap and debootstrap")
    shutil.rmtree(WORK / "storage", ignore_errors=True)
    WORK.mkdir(parents=True, exist_ok=True)
    make_base()
    yield build("localhost/cltrace", DEPLOY / "Containerfile", "--build-arg=BASE=localhost/base")
    shutil.rmtree(WORK / "storage")


@pytest.fixture(scope="session")
def application_image(image):
    (WORK / "Containerfile").write_text(WITH_APPLICATION)
    return build("localhost/application", WORK / "Containerfile")
