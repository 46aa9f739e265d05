"""systemd/install.sh, always with DESTDIR."""

import os
import re
import stat
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.packaging.libraries import newest_glibc_needed
from tests.service.shipped import CHECKOUT, SYSTEMD, environment_of, settings_of
from tests.support.programs import clean_environment

HOST_TOOLS = ("systemctl", "systemd-sysusers", "systemd-tmpfiles")


def install(root, **settings):
    """The tools that would change this host are stand-ins that leave a mark beside `root`."""
    stand_ins = root.parent / "stand-ins"
    stand_ins.mkdir(exist_ok=True)
    for tool in HOST_TOOLS:
        (stand_ins / tool).write_text(f"#!/bin/sh\ntouch '{root.parent}/host-was-changed'\n")
        (stand_ins / tool).chmod(0o755)
    environment = clean_environment() | {"DESTDIR": str(root), "PYTHON": sys.executable}
    environment |= {"PATH": f"{stand_ins}:{os.environ['PATH']}", "PREFIX": "", "EXTRAS": ""}
    return subprocess.run(
        [SYSTEMD / "install.sh"],
        env=environment | settings,
        umask=0o077,
        capture_output=True,
        text=True,
    )


@contextmanager
def mounted(folder, place):
    """Like a container's bind mount, a descriptor holds the folder and not its name."""
    descriptor = os.open(folder, os.O_RDONLY)
    place.parent.mkdir(exist_ok=True)
    place.symlink_to(f"/proc/{os.getpid()}/fd/{descriptor}")
    try:
        yield place
    finally:
        os.close(descriptor)


def lay_out_an_earlier_install(root):
    """With another Python, and the link that installs once made."""
    home, package = root / "usr/local/lib/cltrace", "venv/lib/python3.0/site-packages/cltrace"
    (home / package).mkdir(parents=True)
    (home / package / "retired.py").touch()
    (home / "cltrace").symlink_to(package)
    return home / "cltrace"


def staged(root, path):
    return root / path.lstrip("/")


def check_program_is_staged(root, prefix):
    program = staged(root, f"{prefix}/bin/cltrace-exporter")
    assert program.resolve().is_relative_to(root)
    assert program.read_text().count(f"{prefix}/lib/cltrace/venv/bin/python") == 1
    assert str(root) not in program.read_text()
    python = staged(root, f"{prefix}/lib/cltrace/venv/bin/python")
    subprocess.run([python, "-I", program, "--version"], check=True)


def check_everyone_can_read_it(root):
    for path in root.rglob("*"):
        if not path.is_symlink() and path.name != "exporter.env":
            assert path.stat().st_mode & stat.S_IROTH, path


def check_the_drop_in_traces(root, lab):
    settings = environment_of(root / "usr/local/share/cltrace/trace.conf")
    check_it_traces(lab, settings | {"PYTHONPATH": staged(root, settings["PYTHONPATH"])})


def check_a_new_process_in_the_container_is_traced(mount, lab):
    check_it_traces(lab, {"PYTHONPATH": mount / "shim/boot"})
    check_it_traces(lab, {"OPENCL_LAYERS": mount / "native/libcltrace.so"})


def check_it_traces(lab, settings):
    # Unlike the prelude, this program does not import cltrace.
    program = "import pyopencl as cl; cl.Context(cl.get_platforms()[0].get_devices()[:1])"
    lab.run(program, prelude=False, traced=False, env=settings | {"CLTRACE_DIR": lab.folder})
    assert [call["api"] for call in lab.calls()] == ["clCreateContext"]
    lab.recordings()[0].unlink()


def check_rules_dashboards_and_runbook_are_there(share):
    sources = [CHECKOUT / "docs/runbook.md"]
    for pattern in ("prometheus/*.yml", "prometheus/rules/*.yml", "grafana/json/*.json"):
        found = list(CHECKOUT.glob(f"dashboards/{pattern}"))
        assert found
        sources += found
    for source in sources:
        name = str(source.relative_to(CHECKOUT)).removeprefix("dashboards/")
        assert (share / name).read_bytes() == source.read_bytes()


def check_slurms_scripts_name_only_what_is_installed(root, prefix):
    scripts = staged(root, f"{prefix}/share/cltrace/slurm")
    named = re.findall(r"=(/.*)", (scripts / "slurm.conf").read_text())
    assert [os.access(staged(root, path), os.X_OK) for path in named] == [True] * 3
    texts = "".join(staged(root, path).read_text() for path in named)
    texts += (scripts.parent / "node-problem-detector/cltrace-monitor.json").read_text()
    texts += (scripts.parent / "node-problem-detector/check.sh").read_text()
    assert "/usr/local" not in texts
    for path in re.findall(rf"{prefix}/[\w/.-]+", texts):
        assert staged(root, path).exists(), path


def check_an_old_glibc_loads_the_layer_that_the_drop_in_offers(root):
    drop_in = (root / "usr/local/share/cltrace/trace.conf").read_text()
    layer = re.search(r"^#Environment=OPENCL_LAYERS=(.*)", drop_in, re.M)[1]
    assert newest_glibc_needed(staged(root, layer)) <= (2, 17)


# One test, since an install takes long and parallel workers would each make their own.
@pytest.mark.slow
def test_a_staged_install_is_complete_and_a_second_keeps_settings_and_mounts(tmp_path, lab):
    root = tmp_path / "root"
    with mounted(lay_out_an_earlier_install(root), tmp_path / "first/cltrace") as mount:
        done = install(root)
        assert done.returncode == 0, done.stderr
        check_a_new_process_in_the_container_is_traced(mount, lab)
        assert not (mount / "retired.py").exists()
    check_rules_dashboards_and_runbook_are_there(root / "usr/local/share/cltrace")
    unit = settings_of(root / "usr/local/lib/systemd/system/cltrace-exporter.service")
    assert unit["ExecStart"] == ["/usr/local/bin/cltrace-exporter"]
    for kind in ("sysusers.d", "tmpfiles.d"):
        assert (root / "usr/local/lib" / kind / "cltrace.conf").is_file()
    check_program_is_staged(root, "/usr/local")
    check_everyone_can_read_it(root)
    check_the_drop_in_traces(root, lab)
    check_an_old_glibc_loads_the_layer_that_the_drop_in_offers(root)

    settings = staged(root, unit["EnvironmentFile"][0].lstrip("-"))
    assert stat.S_IMODE(settings.stat().st_mode) == 0o600
    settings.write_text("CLTRACE_KEEP_DAYS=1\n")
    # Moved, so that the install under another prefix finds its dependencies in place.
    (root / "opt/lib").mkdir(parents=True)
    (root / "usr/local/lib/cltrace").rename(root / "opt/lib/cltrace")
    with mounted(root / "opt/lib/cltrace/cltrace", tmp_path / "second/cltrace") as mount:
        (mount / "shim/boot/sitecustomize.py").write_text("# of an older version")
        done = install(root, PREFIX="/opt/")
        assert done.returncode == 0, done.stderr
        check_a_new_process_in_the_container_is_traced(mount, lab)
    assert settings.read_text() == "CLTRACE_KEEP_DAYS=1\n"
    unit = settings_of(root / "etc/systemd/system/cltrace-exporter.service")
    assert unit["ExecStart"] == ["/opt/bin/cltrace-exporter"]
    check_program_is_staged(root, "/opt")
    check_slurms_scripts_name_only_what_is_installed(root, "/opt")
    assert not list(root.glob("**/*.wants"))
    assert not (root.parent / "host-was-changed").exists()


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"PREFIX": "relative"}, "absolute path"),
        ({"PREFIX": "/opt/two words"}, "only letters"),
        ({"PREFIX": "/home/me/.local"}, "sandbox hides"),
        ({"PYTHON": "/bin/false"}, "needs Python 3.10"),
    ],
)
def test_a_bad_choice_is_refused_before_anything_is_written(tmp_path, settings, said):
    done = install(tmp_path / "root", **settings)
    assert done.returncode == 1
    assert said in done.stderr
    assert not (tmp_path / "root").exists()


def test_a_mirror_keeps_folders_and_open_files_and_drops_what_has_gone(tmp_path):
    def lay_out(folder, files):
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)

    source, target = tmp_path / "source", tmp_path / "target"
    wanted = {"kept/changed": "new", "was-a-file/a": "b", "was-a-folder": "c"}
    lay_out(source, wanted)
    lay_out(target, {"kept/changed": "old", "was-a-file": "", "was-a-folder/a": "", "gone/a/b": ""})
    with mounted(target / "kept", tmp_path / "mount") as mount, (mount / "changed").open() as held:
        subprocess.run(
            [sys.executable, CHECKOUT / "scripts/mirror_folder.py", source, target], check=True
        )
        assert (held.read(), (mount / "changed").read_text()) == ("old", "new")
    found = {str(p.relative_to(target)): p.read_text() for p in target.rglob("*") if p.is_file()}
    assert found == wanted
    assert not (target / "gone").exists()
