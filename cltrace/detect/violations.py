"""Makes a Violation of a launch that touched memory which it must not, and got no error."""

from dataclasses import replace

from cltrace.detect.facts import (
    VIOLATION,
    Gaps,
    GuardDamage,
    HazardFacts,
    Violation,
    Work,
    incident_id,
)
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
        gaps=Gaps(),
    )


def guard_violation(process: Process, noted: HazardFacts) -> Violation:
    """The recorder keeps damaged guard zones in its table of hazards."""
    first = noted.calls[0]
    launch = Call(first.id, process.identity.pid, LAUNCH_API, first.time_ns, kernel=first.kernel)
    launch.site, launch.user_site, launch.queue = first.line.site, first.line.user_site, first.queue
    launch.job, launch.item = noted.job, noted.item
    reach = noted.amount if noted.what == "past_end" else -noted.amount
    return replace(
        violation_of(process, noted.device, launch),
        last_ns=noted.last_ns,
        repeats=noted.count,
        damage=GuardDamage(first.position, noted.argument, reach, noted.made),
    )
