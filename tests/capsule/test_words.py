import pytest

from cltrace.capsule.model import Argument, Examination, Finding, Image, Launch, SavedMemory
from cltrace.capsule.words import coverage, describe
from tests.support.capsules import MADE_AT

ARGUMENTS = [
    Argument("in", memory=SavedMemory(2**26, 1, site=MADE_AT)),
    Argument(memory=SavedMemory(4000, 2)),
    Argument("tile", local_bytes=256),
    Argument("photo", memory=SavedMemory(48, 3, image=Image(0, 0, 0, [4, 3, 1]))),
]
LAUNCH = Launch("blur", [8], ARGUMENTS)
IN = "its argument `in` (64 MiB, made at pipeline.py:31)"
OVERRUN = "buffer_overrun"


@pytest.mark.parametrize(
    ("finding", "deed"),
    [
        (Finding(OVERRUN, 0, "global", "read", 4), f"reads 4 bytes past the end of {IN}"),
        (
            Finding(OVERRUN, 0, "global", "write", -(2**31)),
            f"writes 2 GiB before the start of {IN}",
        ),
        (
            Finding(OVERRUN, 1, access="write", bytes_outside=1),
            "writes 1 byte past the end of its argument 1 (4,000 bytes)",
        ),
        (
            Finding(OVERRUN, 2, "local", "write", 4),
            "writes 4 bytes past the end of its argument `tile` (256 bytes of local memory)",
        ),
        (Finding(OVERRUN, None, "local", "read", 8), "reads 8 bytes past the end of a local array"),
        (Finding(OVERRUN, None, "private", "write"), "writes outside a private array"),
        (
            Finding(OVERRUN, 3, "global", "write"),
            "writes outside its argument `photo` (an image of 4 x 3 pixels)",
        ),
        (
            Finding(OVERRUN, None, "global", "read"),
            "reads at an address outside all of its arguments",
        ),
        (
            Finding("misaligned_access", 0, "global", "write"),
            f"writes {IN} at an address that is not aligned for the type",
        ),
        (
            Finding("data_race", None, "local", line=7, other_line=5),
            "has work-items that race on a local array",
        ),
        (Finding("data_race", 0, line=7, other_line=7), f"has work-items that race on {IN}"),
        (Finding("uninitialised_value"), "uses an uninitialised value"),
        (
            Finding("uninitialised_value", 0, "global", "write"),
            f"writes an uninitialised value to {IN}",
        ),
    ],
)
def test_a_finding_is_one_sentence(finding, deed):
    assert describe(LAUNCH, finding) == f"blur {deed}"


def test_names_cannot_act_on_a_terminal():
    launch = Launch("a\x1b[2J", [1], [Argument("b\n", local_bytes=4)])
    assert describe(launch, Finding(OVERRUN, 0)).isprintable()


@pytest.mark.parametrize(
    ("examination", "sentence"),
    [
        (Examination([], 1, 1, edges_only=True), "Oclgrind ran the only work-group"),
        (Examination([], 4096, 4096), "Oclgrind ran all 4,096 work-groups"),
        (
            Examination([], 16, 2, edges_only=True),
            "Oclgrind ran the first and the last of 16 work-groups",
        ),
        (
            Examination([Finding(OVERRUN)], 16, 2),
            "Oclgrind ran 2 of 16 work-groups, and stopped at its first finding",
        ),
        (Examination([], 16, 3, "Time ran out."), "Oclgrind ran 3 of 16 work-groups. Time ran out"),
        (Examination([], 16, 0, "Oclgrind is not installed."), "Oclgrind is not installed"),
    ],
)
def test_coverage_claims_only_what_ran(examination, sentence):
    assert coverage(examination) == sentence
