"""Run by epilog.sh, as root. It uses cltrace's private modules, so it is installed with them."""

import io
import os
import pwd
import re
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from pathlib import Path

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


def incidents_of(store: Store, job: str, uid: int) -> list[Incident]:
    """Oldest first. A requeued job keeps its id, and an array's id matches all of its tasks."""
    since_ns = int(os.environ.get("SLURM_JOB_START_TIME", 0)) * 10**9
    owner = {"slurm_job": job, "user": str(uid)}
    found = store.verdicts(Selection(since_ns=since_ns, limit=MOST_INCIDENTS, owner=owner))
    return [each for each in reversed(found) if each.owner and each.owner.slurm_job == job]


def output_if_failed(job: str, is_known_to_have_failed: bool) -> str | None:
    """Only a batch job has one. The Epilog's own variable still holds patterns such as %j."""
    command = ["scontrol", "show", "job", job]
    shown = os.fsdecode(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    if not (is_known_to_have_failed or re.search(r" ExitCode=(?!0:0)| Reason=TimeLimit", shown)):
        return None
    path = re.search(r"^ +StdErr=(/.*)", shown, re.MULTILINE)
    path = path or re.search(r"^ +StdOut=(/.*)", shown, re.MULTILINE)
    return path[1] if path else None


def words(job: str, incidents: list[Incident]) -> str:
    # Most jobs need not wait for this import.
    from cltrace.reporters.terminal.incidents import print_incidents

    with redirect_stdout(io.StringIO()) as text:
        print(f"\ncltrace: what went wrong with OpenCL in job {job} on {incidents[0].host}\n")
        print_incidents(incidents, [], verbose=True)
    return text.getvalue()


def append_as(uid: int, path: str, text: str) -> None:
    """The job chose the path, so it is opened with the job's rights, and never made."""
    user = pwd.getpwuid(uid)
    gid = int(os.environ.get("SLURM_JOB_GID", user.pw_gid))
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
        extra_groups=os.getgrouplist(user.pw_name, gid),
        cwd="/",
        check=True,
    )


def main() -> None:
    job, uid = os.environ["SLURM_JOB_ID"], int(os.environ["SLURM_JOB_UID"])
    # Older Slurms give neither. A job that is cancelled or out of time shows 0 in both.
    codes = {os.environ.get(name) for name in ("SLURM_JOB_EXIT_CODE", "SLURM_JOB_DERIVED_EC")}
    with Store(Path(os.environ["CLTRACE_STATE_DIR"], FILE_NAME)) as store:
        if codes != {"0"}:
            ended = ended_recordings(uid)
            wait_until(lambda: have_been_read(store, ended))
        incidents = incidents_of(store, job, uid)
        if not (incidents and (path := output_if_failed(job, bool(codes - {"0", None})))):
            return
        # The driver's word may still change a fresh verdict.
        ids = {each.id for each in incidents}
        wait_until(lambda: ids.isdisjoint(store.uncounted().incidents))
        append_as(uid, path, words(job, incidents_of(store, job, uid) or incidents))


if __name__ == "__main__":
    try:
        main()
    except (CltraceError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"no verdict for job {os.environ['SLURM_JOB_ID']}: {error}")
