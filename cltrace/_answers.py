"""Answers one question of a traced program, in cltrace's own Python. See attach/asking.py."""

import gc
import json
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from cltrace.diagnosis.incident import Incident
from cltrace.diagnosis.profile import profile_of
from cltrace.errors import CltraceError
from cltrace.evidence.evidence import Evidence
from cltrace.recording import blind_spots
from cltrace.recording.calls import Call
from cltrace.recording.stream import Stream, calls_in_order
from cltrace.reporters.brief import brief_of


def main(asked: str) -> None:
    gc.disable()
    question = json.loads(asked)
    try:
        if "why" in question:
            print(json.dumps(_why(Path(question["why"]), question["call"], question["note"])))
        else:
            warnings: list[str] = []
            found = READERS[question["read"]](Path(question["path"]), warnings.append)
            pickle.dump((found, warnings), sys.stdout.buffer, protocol=5)
    except CltraceError as error:
        sys.exit(str(error))
    sys.stdout.flush()
    os._exit(0)  # someone is waiting


def _findings(path: Path, warn: Callable[[str], None]) -> dict[str, list[Any]]:
    with Evidence(path, warn) as evidence:
        if evidence.is_empty:
            warn(f"{path}: holds no recording yet")
        for line in blind_spots.describe(evidence.blind_spots.values()):
            warn(line)
        for sentence in evidence.silence.further_sentences:
            warn(sentence)
        return {
            "incidents": evidence.casebook.incidents(),
            "hazards": evidence.casebook.hazard_verdicts(),
            "profile": profile_of(evidence.casebook.table.buckets, evidence.usage.costs).entries,
        }


def _calls(path: Path, warn: Callable[[str], None]) -> list[Call]:
    calls: list[Call] = []
    with Evidence(path, warn) as evidence:
        evidence.each_recording(lambda each: calls.extend(calls_in_order(Stream(each))))
    return calls


READERS: dict[str, Callable[[Path, Callable[[str], None]], Any]] = {
    "findings": _findings,
    "calls": _calls,
}


def _why(recording: Path, call: int, note: int) -> dict[str, object] | None:
    with Evidence(recording, lambda _: None, watchdog_seconds=_watchdog_seconds()) as evidence:
        casebook = evidence.casebook
        errors = (each for each in casebook.facts.values() if each.kind == "error")
        own = next((each.id for each in errors if each.call and each.call.id == call), None)
        wanted = own or evidence.incident_by_note.get(note, "")
        judged = casebook.judge(only=[wanted])
        if not judged and evidence.silence.obstacle:
            raise CltraceError(evidence.silence.obstacle)
    if not judged:
        return None
    incident = judged[0].incident
    first = casebook.facts[incident.id].call
    brief = vars(brief_of([incident]))
    return {"verdict": _verdict(incident), "brief": brief, "first_call": first and first.id}


def _verdict(incident: Incident) -> dict[str, object]:
    shared = ("id", "cause", "confidence", "action", "summary", "job", "item", "advice", "evidence")
    first = incident.first_suspects
    return {
        **{name: getattr(incident, name) for name in shared},
        "kernel": first[0] if len(first) == 1 else None,
        "suspects": [each.kernel for each in incident.suspects],
    }


def _watchdog_seconds() -> float | None:
    with suppress(ValueError):
        if 0 < (seconds := float(os.environ.get("CLTRACE_WATCHDOG_SECONDS", ""))) <= 1e9:
            return seconds
    return None
