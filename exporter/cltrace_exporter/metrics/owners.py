"""The opt-in `owner` label: a process's namespace or its account."""

from cltrace.diagnosis.incident import Incident
from cltrace.recording.model import Identity
from cltrace.recording.owner import Owner
from cltrace_exporter.metrics import catalogue as metric
from cltrace_exporter.metrics.series import SeriesSet

OWNER_LABELS = {"namespace": "namespace", "account": "slurm_account"}  # the owner's field


class OwnerLabel:
    def __init__(self, series: SeriesSet, choice: str | None) -> None:
        self._series, self._field = series, OWNER_LABELS.get(choice or "")

    def note_process(self, process: Identity) -> None:
        if value := self.of(process.owner):
            self._series.set(metric.OWNER_INFO, (process.app, value), 1)

    def count_incident(self, incident: Incident) -> None:
        if value := self.of(incident.owner):
            labels = (incident.app, incident.device, incident.cause, value)
            self._series.add(metric.OWNER_INCIDENTS, labels)

    def of(self, owner: Owner) -> str:
        """To Prometheus, an empty label is no label."""
        return (getattr(owner, self._field) or "") if self._field else ""
