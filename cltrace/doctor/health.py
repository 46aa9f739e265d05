"""Whether the devices are fit for work: by the exporter's metrics, or else by its state folder."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from prometheus_client.samples import Sample

from cltrace.doctor.finding import FAILED, OK, WARNING, CheckResult
from cltrace.driverlog.actions import NEED_RESET, Action
from cltrace.errors import CltraceError
from cltrace.health.files import read_status
from cltrace.health.marks import OK as FIT
from cltrace.health.marks import UNUSABLE
from cltrace.text import plural

METRIC = "cltrace_device_health"
_WORDS = {action.value: action.words for action in Action}


def _marked(device: str, state: str, reason: str | None, action: str) -> CheckResult:
    remedy = f"{_WORDS.get(action, action)} If it still shows: sudo cltrace health --clear {device}"
    status = FAILED if state == UNUSABLE else WARNING
    return CheckResult("health", status, f"{device} is {state}: {reason}", remedy)


def by_metrics(samples: Sequence[Sample]) -> Iterator[CheckResult]:
    for each in samples:
        if each.name == f"{METRIC}_info":
            labels = ("device", "state", "reason", "action")
            yield _marked(*(each.labels.get(label, "") for label in labels))
    fit = sum(s.value for s in samples if s.name == METRIC and s.labels.get("state") == FIT)
    if fit:
        yield CheckResult("health", OK, f"no trouble is known of {plural(int(fit), 'device')}")


def awaits_reset(samples: Sequence[Sample]) -> bool:
    return any(s.name == f"{METRIC}_info" and s.labels.get("action") in NEED_RESET for s in samples)


def by_folder(state_folder: Path) -> Iterator[CheckResult]:
    """A mark outlasts its exporter. Most users may not read the folder, which is no fault."""
    with suppress(CltraceError):
        for each in read_status(state_folder).devices():
            if each.state != FIT:
                yield _marked(each.device, each.state, each.reason, each.action.value)
