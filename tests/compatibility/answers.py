"""What the commands say of stored evidence, less the sentences, whose wording may change."""

import json
import math
from pathlib import Path

from tests.support.programs import cltrace

RELEASE = Path(__file__).parents[1] / "fixtures" / "release-0.1.0"
QUESTIONS = ("calls", "explain", "hazards", "sizes", "profile", "profile --idle", "memory")
_SENTENCES = ("summary", "evidence", "unseen", "advice")


def ask(question, *arguments, exit_code=0):
    printed = cltrace(*question.split(), *arguments, "--json", exit_code=exit_code).stdout
    if question == "calls":
        return [json.loads(line) for line in printed.splitlines()]
    return json.loads(printed)


def without_sentences(answer):
    if isinstance(answer, dict):
        return {key: without_sentences(answer[key]) for key in answer if key not in _SENTENCES}
    return [without_sentences(each) for each in answer] if isinstance(answer, list) else answer


def cut_to(found, expected):
    """Later releases may add fields, at any depth."""
    if isinstance(found, dict) and isinstance(expected, dict):
        return {key: cut_to(found[key], expected[key]) for key in expected if key in found}
    if isinstance(found, list) and isinstance(expected, list):
        return [*map(cut_to, found, expected), *found[len(expected) :]]
    # Python 3.12 changed how `sum` rounds.
    are_floats = isinstance(found, float) and isinstance(expected, float)
    return expected if are_floats and math.isclose(found, expected, rel_tol=1e-12) else found
