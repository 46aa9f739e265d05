"""Whose process it is, from the clues that `native/process/owner.c` noted."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

# Slurm's folder for a job is `job_N`, or from 26.05 its SLUID, which is not the job's number.
_SLURM = re.compile(
    r"(?:/slurm[^/]*/uid_\d+|slurmstepd\.scope)/(?:job_(?P<job>\d+)|(?P<sluid>\w+))"
    r"/step_(?P<step>[\w+]+)"
)
# With systemd as the cgroup driver, `_` stands for `-`. A static pod's id has neither.
_POD = re.compile(r"kubepods.*[-/]pod([0-9a-f][0-9a-f_-]{30,34}[0-9a-f])(?:\.slice|/|$)")
_CONTAINER = re.compile(r"[-/:]([0-9a-f]{64})(?:\.scope)?(?=/|$)")
_SHORT_ID = 12
# Scripts on a host set these too, for a container or a pod that they start or talk to.
_OF_CONTAINERS = ("CONTAINER_NAME", "POD_NAMESPACE", "POD_NAME", "POD_UID")


@dataclass(frozen=True)
class Owner:
    """Its field names are public, as JSON."""

    user: str | None = None
    uid: int | None = None
    slurm_job: str | None = None
    slurm_step: str | None = None
    slurm_array_task: str | None = None  # as squeue shows it: 36_2
    slurm_account: str | None = None
    namespace: str | None = None
    pod: str | None = None
    pod_uid: str | None = None
    container: str | None = None
    container_id: str | None = None

    @property
    def words(self) -> str:
        job = self.slurm_job and ".".join(filter(None, (self.slurm_job, self.slurm_step)))
        parts = {
            "user": self.user or (None if self.uid is None else str(self.uid)),
            "Slurm job": job,
            "array task": self.slurm_array_task,
            "account": self.slurm_account,
            "namespace": self.namespace,
            "pod": self.pod or self.pod_uid,
            "container": self.container or (self.container_id or "")[:_SHORT_ID],
        }
        return ", ".join(f"{name} {value}" for name, value in parts.items() if value)


def owner_of(clues: Mapping[str, str], host: str, has_own_pids: bool = False) -> Owner:
    """The cgroup wins over a variable, which a process may have inherited from elsewhere."""

    def first(*names: str) -> str | None:
        return next(filter(None, (clues.get(name, "").strip() for name in names)), None)

    cgroup, uid = clues.get("cgroup", ""), clues.get("uid", "")
    slurm, pod, containers = _SLURM.search(cgroup), _POD.search(cgroup), _CONTAINER.findall(cgroup)
    job, sluid = slurm.group("job", "sluid") if slurm else (None, None)
    array = first("SLURM_ARRAY_JOB_ID"), first("SLURM_ARRAY_TASK_ID")
    in_pod = bool(pod) or "in_kubernetes" in clues
    names_pod = first("POD_NAMESPACE") and first("POD_NAME")
    if not (in_pod or containers or has_own_pids or names_pod):
        clues = {name: text for name, text in clues.items() if name not in _OF_CONTAINERS}
    return Owner(
        user=first("SLURM_JOB_USER", "login", "USER", "LOGNAME"),
        uid=int(uid) if re.fullmatch(r"[0-9]{1,10}", uid) else None,
        slurm_job=job or first("SLURM_JOB_ID") or sluid,
        slurm_step=slurm["step"] if slurm else first("SLURM_STEP_ID"),
        slurm_array_task="{}_{}".format(*array) if all(array) else None,
        slurm_account=first("SLURM_JOB_ACCOUNT"),
        namespace=first("POD_NAMESPACE"),
        pod=first("POD_NAME") or (host if in_pod else None),
        pod_uid=pod[1].replace("_", "-") if pod else first("POD_UID"),
        container=first("CONTAINER_NAME"),
        container_id=containers[-1] if containers else None,
    )
