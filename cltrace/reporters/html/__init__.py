"""Reports as one self-contained HTML page."""

from pathlib import Path

from cltrace.evidence.evidence import Evidence
from cltrace.output import replacing
from cltrace.reporters.html.gather import report_on_evidence
from cltrace.reporters.html.page import render_report


def write_report(evidence: Evidence, target: Path, incident_id: str | None = None) -> None:
    """The report opens on `incident_id` (or the start of one), else on what matters most."""
    with replacing(target, evidence.paths) as partial:
        partial.write_bytes(render_report(report_on_evidence(evidence, incident_id)).encode())
