"""Writes a report to a file, whole or not at all."""

import os
import secrets
from pathlib import Path

from cltrace.errors import CltraceError
from cltrace.reporters.html.gather import report_on_evidence
from cltrace.reporters.html.page import render_report
from cltrace.store.evidence import Evidence


def write_report(evidence: Evidence, target: Path, incident_id: str | None = None) -> None:
    """The report opens on `incident_id` (or the start of one), else on what matters most."""
    page = render_report(report_on_evidence(evidence, incident_id)).encode()
    try:
        if target.exists() and target.samefile(evidence.path) and target.is_file():
            raise CltraceError(f"{target}: is the report's own input; name another file")
        if target.exists() and not target.is_file():  # /dev/stdout must not be replaced
            target.write_bytes(page)
        else:
            _replace(Path(os.path.realpath(target)), page)
    except OSError as error:
        raise CltraceError(f"{target}: cannot write the report ({error.strerror})") from error


def _replace(target: Path, page: bytes) -> None:
    unfinished = target.with_name(f".cltrace-{secrets.token_hex(8)}.part")
    with unfinished.open("xb") as file:
        try:
            file.write(page)
            file.flush()
            os.fsync(file.fileno())
            unfinished.replace(target)
        finally:
            unfinished.unlink(missing_ok=True)
