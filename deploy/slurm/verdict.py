"""Run by epilog.sh, as root. It uses cltrace's private modules, so it is installed with them.

It calls no command of Slurm's, since an Epilog must not. It finds the job's file by
SLURM_JOB_STDERR, or else by the default name. %x and %N match anything there, and if several files
of that time fit, it writes to none.
"""

import glob
import io
import os
import pwd
import re
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout, suppress
from pathlib import Path

from cltrace.detect.facts import FINISHED, Stall
from cltrace.diagnosis.incident import Incident
from cltrace.errors import CltraceError
from cltrace.recording.folder import writer_is_alive
from cltrace.recording.layout import SUFFIX
from cltrace.store.selection import Selection
from cltrace.store.store import FILE_NAME, Store

PATIENCE_SECONDS = 8
MOST_INCIDENTS = 200


def wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.2)


def ended_recordings(uid: int) -> set[str]:
    names = set()
    for path in Path(os.environ["CLTRACE_DIR"]).glob(f"*{SUFFIX}"):
        with suppress(OSError):
            if path.lstat().st_uid == uid:
                flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
                with open(os.open(path, flags), "rb") as file:
                    if not writer_is_alive(file.fileno()):
                        names.add(path.name)
    return names


def have_been_read(store: Store, names: set[str]) -> bool:
    return names <= {each["name"] for each in store.progress("recordings").values() if each["done"]}


def incidents_of(store: Store, uid: int) -> list[Incident]:
    """Oldest first. A requeued job keeps its id, and an array's id matches all of its tasks."""
    found = []
    # A process that has lost its variables knows its job only by the SLUID in its cgroup.
    for job in filter(None, map(os.environ.get, ("SLURM_JOB_ID", "SLURM_JOB_SLUID"))):
        owner = {"slurm_job": job, "user": str(uid)}
        selection = Selection(since_ns=started_at() * 10**9, limit=MOST_INCIDENTS, owner=owner)
        found += [each for each in store.verdicts(selection) if each.owner.slurm_job == job]
    return sorted(found, key=lambda each: each.time)


def started_at() -> int:
    return int(os.environ.get("SLURM_JOB_START_TIME", 0))


def has_failed(store: Store, incidents: list[Incident], codes: set[str | None]) -> bool:
    """A job that is cancelled or out of time has 0 as its codes, and older Slurms give none."""
    if codes == {None}:
        return not all(each.recovered for each in incidents)
    stored = filter(None, (store.incident(each.id) for each in incidents))
    is_stuck = any(isinstance(facts, Stall) and facts.ended != FINISHED for facts, _ in stored)
    return is_stuck or bool(codes - {"0", None})


def output_glob(variables: Mapping[str, str], array_task: str | None) -> str:
    """Slurm gives the name as sbatch got it. An Epilog is not told the job's name, for one."""
    job = variables["SLURM_JOB_ID"]
    array, _, task = (array_task or job).partition("_")
    default = "slurm-%A_%a.out" if task else "slurm-%j.out"
    name = variables.get("SLURM_JOB_STDERR") or variables.get("SLURM_JOB_STDOUT") or default
    folder = variables.get("SLURM_JOB_WORK_DIR", "/")
    if "\\" in name:  # it turns the patterns off
        return glob.escape(os.path.join(folder, name.replace("\\", "")))
    numbers = {"j": job, "J": job, "A": array, "a": task, "b": task[-1:], "n": "0", "t": "0"}
    numbers["r"] = variables.get("SLURM_JOB_RESTART_COUNT", "")
    texts = {"%": "%", "s": "batch", "u": variables.get("SLURM_JOB_USER", "")}
    texts["S"] = variables.get("SLURM_JOB_SLUID", "")

    def fill(found: re.Match[str]) -> str:
        width, letter = found.groups()
        if number := numbers.get(letter):
            return number.zfill(min(int(width or 0), 10))
        return glob.escape(texts.get(letter, "")) or "*"

    filled = re.sub(r"%(\d*)([%AabJjNnrSstux])", fill, glob.escape(name))
    return os.path.join(glob.escape(folder), filled)


def groups_of(uid: int) -> tuple[int, list[int]]:
    user = pwd.getpwuid(uid)
    gid = int(os.environ.get("SLURM_JOB_GID", user.pw_gid))
    return gid, os.getgrouplist(user.pw_name, gid)


def find_as(uid: int, pattern: str) -> list[str]:
    """With the job's rights, since root has none on most shared file systems."""
    own_gid, own_groups = os.getegid(), os.getgroups()
    gid, groups = groups_of(uid)
    try:
        os.setgroups(groups)
        os.setegid(gid)
        os.seteuid(uid)
        paths = [path for path in glob.glob(pattern) if os.path.isfile(path)]
        return [x for x in paths if not paths[1:] or os.path.getmtime(x) >= started_at()]
    finally:
        os.seteuid(0)
        os.setegid(own_gid)
        os.setgroups(own_groups)


def words(job: str, incidents: list[Incident]) -> str:
    # Most jobs need not wait for this import.
    from cltrace.reporters.terminal.incidents import print_incidents

    with redirect_stdout(io.StringIO()) as text:
        print(f"\ncltrace: what went wrong with OpenCL in job {job} on {incidents[0].host}\n")
        print_incidents(incidents, [], verbose=True)
    return text.getvalue()


def append_as(uid: int, path: str, text: str) -> None:
    """The job chose the path, so it is opened with the job's rights, and never made."""
    gid, groups = groups_of(uid)
    subprocess.run(
        [
            "dd",
            f"of={path}",
            "oflag=append,nonblock",
            "conv=notrunc,nocreat",
            "bs=1M",
            "status=none",
        ],
        input=text.encode(errors="replace"),
        stdout=subprocess.DEVNULL,
        user=uid,
        group=gid,
        extra_groups=groups,
        cwd="/",
        check=True,
    )


def main() -> None:
    job, uid = os.environ["SLURM_JOB_ID"], int(os.environ["SLURM_JOB_UID"])
    codes = {os.environ.get(name) for name in ("SLURM_JOB_EXIT_CODE", "SLURM_JOB_DERIVED_EC")}
    with Store(Path(os.environ["CLTRACE_STATE_DIR"], FILE_NAME)) as store:
        if codes != {"0"}:
            ended = ended_recordings(uid)
            wait_until(lambda: have_been_read(store, ended))
        incidents = incidents_of(store, uid)
        if not (incidents and has_failed(store, incidents, codes)):
            return
        pattern = output_glob(os.environ, incidents[0].owner.slurm_array_task)
        if len(paths := find_as(uid, pattern)) != 1:
            raise CltraceError(f"{len(paths)} files could be its output, {pattern}")
        # The driver's word may still change a fresh verdict.
        ids = {each.id for each in incidents}
        wait_until(lambda: ids.isdisjoint(store.uncounted().incidents))
        append_as(uid, paths[0], words(job, incidents_of(store, uid) or incidents))


if __name__ == "__main__":
    try:
        main()
    except (CltraceError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"no verdict for job {os.environ['SLURM_JOB_ID']}: {error}")
