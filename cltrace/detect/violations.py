"""Makes a Violation of a launch that touched memory which it must not, and got no error."""

from dataclasses import replace

from cltrace.capsule.strays import finding_of
from cltrace.detect.facts import VIOLATION, GuardDamage, Unseen, Violation, Work, incident_id
from cltrace.hazards.base import Noted
from cltrace.recording.calls import Call
from cltrace.recording.clock import wall_ns
from cltrace.recording.model import Device, Process

LAUNCH_API = "clEnqueueNDRangeKernel"


def violation_of(process: Process, device: Device, launch: Call) -> Violation:
    number = next((n for n, each in process.names.devices.items() if each == device), 0)
    return Violation(
        id=incident_id(process.id, VIOLATION, launch.id),
        recording=process.id,
        process=process.identity,
        host_pid=process.host_pid(),
        device=device,
        context=0,
        time_ns=launch.start_ns,
        wall_ns=wall_ns(process.cells, launch.start_ns),
        last_ns=launch.start_ns,
        call=replace(launch, code=0, status="complete", device=device.label),
        work=Work(launch.start_ns),
        memory=process.cells.memory(number),
        unseen=Unseen(),
    )


def guard_violation(process: Process, noted: Noted) -> Violation:
    """The recorder keeps bad accesses in its table of hazards."""
    common = noted.common
    first = common.calls[0]
    launch = Call(
        id=first.id,
        pid=process.identity.pid,
        api=LAUNCH_API,
        start_ns=first.time_ns,
        kernel=first.kernel,
        site=first.line.site,
        user_site=first.line.user_site,
        queue=first.queue,
        job=common.job,
        item=common.item,
    )
    reach = noted.tally.amount if noted.entry.what == "past_end" else -noted.tally.amount
    entry = noted.entry
    finding = finding_of(entry.stray) if entry.stray else None
    damage = GuardDamage(first.position, entry.argument, reach, noted.line(entry.made), finding)
    violation = violation_of(process, common.device, launch)
    return replace(violation, last_ns=common.last_ns, repeats=common.count, damage=damage)
