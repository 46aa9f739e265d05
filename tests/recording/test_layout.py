"""Python's view of a recording is the one that format.h spells."""

import re
import subprocess
from pathlib import Path
from struct import calcsize

import pytest

import cltrace
from cltrace.detect.workload import DIMENSIONS
from cltrace.recording import apis, jobs, layout, records
from tests.support.tools import require_tool

HEADER = Path(cltrace.__file__).parent / "native" / "file" / "format.h"

CELLS = """totals_used holdings_used ending ending_code cpu_at_heartbeat stops stopped_ns resumed_at
    false_times sight state heartbeat wall_at_heartbeat dictionary_used counters_used notes_written
    unrecorded_calls unnamed host_pid polling_since head memory awake_at gravest
    sleeps hazards_used gaps_used hazards_lost doubtful_lost jobs_used costs_used first_launch_at
    cpu_at_first_launch cpu_waited_ns"""
ENUMS = {
    "": """MAX_DEVICES MAX_SLEEPS INLINE_VALUES INLINE_RANGES LIST_VALUES STATUS_CALLS
        NOTE_HISTORY_RECORDS MAX_SECTIONS OTHER_JOBS DURATION_CLASSES SLOWEST_RUNS""",
    "COST_": "FIRST_LAUNCH FIRST_RUN START_UP",
    "FORMAT_": "VERSION",
    "STATE_": "RUNNING EXITED SNAPSHOT MOVED DIED",
    "KIND_": """BEGIN END STATUS ARGS WAITS TIMES FAILURE SCOPE SCOPE_END CARRIED USES ITEM CAUGHT
        OPTIONS""",
    "CALL_": "BLOCKING IMPLICIT GATED BY_RECORDER RELEASED_BEFORE",
    "QUEUE_": "OUT_OF_ORDER INHERITED",
    "OUTCOME_": "RETURNED FAILED RAISED",
    "STATUS_": "WAITED LATE UNREADABLE UNTRACKED HELD_BACK",
    "FAILURE_": "DEAD PROBED",
    "ACCESS_": "READ WRITE PARTIAL PARENT",
}
WRITERS_OWN = {
    *("MAX_LISTED", "MAX_ITEM", "FIRST_ROUTINE"),
    *("SECTION_COUNT", "DIMENSION_COUNT", "HELD_KINDS"),
}
BODIES = {
    "begin": records.BEGIN,
    "end": records.END,
    "status": records.STATUS,
    "list": records.LIST,
    "times": records.TIMES,
    "failure": records.FAILURE,
    "scope": records.SCOPE,
}
TABLES = {
    "total": records.TOTAL,
    "job": jobs.JOB,
    "run_sums": jobs.RUN_SUMS,
    "slow_run": jobs.SLOW_RUN,
    "cost": jobs.COST,
    "cost_key": jobs.COST_KEY,
}
PACKED = {
    "header": (layout.PREAMBLE, "magic version record_size id"),
    "place": (layout.PLACE, "offset size"),
    "counter": (layout.COUNTER, "device api expected code count"),
    "holding": (layout.HOLDING, "device kind site user_site job count bytes pooled at_peak peak"),
    "gap": (layout.GAP, "device is_start_up after_site after_user_site site user_site ns"),
    "hazard_tally": (layout.HAZARD_TALLY, "count last_ns amount per_second"),
    "use": (layout.USE, "buffer site position access"),
    "note": (layout.NOTE_HEADER, "number json_size record_count"),
}


def enums():
    named = {
        prefix + name: getattr(layout, name)
        for prefix, names in ENUMS.items()
        for name in names.split()
    }
    for prefix, names in (
        ("HELD", layout.HELD),
        ("ENDING", layout.ENDINGS),
        ("GRAVITY", layout.GRAVITIES),
        ("SECTION", layout.SECTIONS),
        ("DIMENSION", DIMENSIONS),
    ):
        named |= {f"{prefix}_{name.upper()}": number for number, name in enumerate(names)}
    named |= {f"SIGHT_{name.upper()}": 1 << bit for bit, name in enumerate(layout.SIGHTS)}
    calls = {
        name.replace(".", "_").replace("other", "OTHER"): n for name, n in apis.NUMBERS.items()
    }
    named["ACCESS_NONE"] = 0
    return named | {f"API_{name}": number for name, number in calls.items()}


def member(struct, name, offset, size):
    return {
        f"offsetof(struct {struct}, {name})": offset,
        f"sizeof(((struct {struct} *)0)->{name})": size,
    }


def places():
    known = {f"offsetof(struct header, {n})": 8 * getattr(layout, n.upper()) for n in CELLS.split()}
    for body, view in BODIES.items():
        for name, (kind, offset) in view.fields.items():
            within = f"body.{body}.{'values' if name == 'inline' else name}"
            known |= member("record", name if offset < 24 else within, offset, kind.itemsize)
    for struct, view in TABLES.items():
        known[f"sizeof(struct {struct})"] = view.itemsize
        for name, (kind, offset) in view.fields.items():
            known |= member(struct, name, offset, kind.itemsize)
    for struct, (packed, names) in PACKED.items():
        codes = re.finditer(r"\d*[A-Za-wyz]", packed.format)
        for name, code in zip(names.split(), codes, strict=True):
            offset = calcsize(packed.format[: code.start()])
            known |= member(struct, name, offset, calcsize(f"<{code[0]}"))
    return known | {
        "offsetof(struct header, sections)": layout.SECTIONS_AT,
        "offsetof(struct header, memory[MAX_DEVICES])": 8 * layout.SLEEPS,
        "offsetof(struct header, sleeps[MAX_SLEEPS])": layout.SECTIONS_AT,
        "sizeof(struct header)": layout.CELLS_END,
        "DURATION_CLASSES": len(jobs.DURATION_BOUNDS_NS) + 1,
        "offsetof(struct header, sleeps[0].ns)": 8 * layout.SLEEPS + 8,
        "offsetof(struct header, memory[0].peak)": 8 * layout.MEMORY + 8,
        "offsetof(struct header, memory[0].pool_held)": 8 * layout.MEMORY + 16,
        "offsetof(struct note, history)": layout.NOTE_HISTORY_AT,
        "offsetof(struct note, json)": layout.NOTE_HEADER.size,
        "offsetof(struct range, size)": 8,
        "offsetof(struct record, seq_again)": layout.RECORD_SIZE - 8,
        "sizeof(struct counter)": layout.COUNTER.size,
        "sizeof(struct gap)": layout.GAP.size,
        "sizeof(struct holding)": layout.HOLDING.size,
        "sizeof(struct note)": layout.NOTE_SIZE,
        "sizeof(struct record)": layout.RECORD_SIZE,
        "sizeof(struct use)": layout.USE.size,
        "SECTION_COUNT": len(layout.SECTIONS),
    }


@pytest.fixture
def evaluate(tmp_path):
    def by_the_compiler(expressions, form="%lld", cast="long long"):
        lines = "".join(f'printf("{form}\\n", ({cast})({each}));' for each in expressions)
        source = f'#include <stddef.h>\n#include <stdio.h>\n#include "{HEADER}"\n'
        (tmp_path / "show.c").write_text(f"{source}int main(void) {{ {lines} }}")
        subprocess.run([require_tool("cc"), "show.c", "-o", "show"], cwd=tmp_path, check=True)
        return subprocess.check_output([tmp_path / "show"], text=True).split()

    return by_the_compiler


@pytest.mark.parametrize("view", [enums, places])
def test_every_number_is_the_same_in_c(evaluate, view):
    in_python = view()

    assert dict(zip(in_python, map(int, evaluate(in_python)), strict=True)) == in_python


def test_the_magic_and_the_suffix_are_the_same_in_c(evaluate):
    magic, suffix = evaluate(["FORMAT_MAGIC", "FORMAT_SUFFIX"], "%s", "const char *")

    assert (f"{magic}\0".encode(), suffix) == (layout.MAGIC, layout.SUFFIX)


def test_python_knows_every_enumerator():
    source = re.sub(r"/\*.*?\*/", "", HEADER.read_text(), flags=re.DOTALL)
    bodies = " ".join(re.findall(r"enum \w* ?\{(.*?)\}", source, flags=re.DOTALL))

    assert set(re.findall(r"[A-Z]\w+", bodies)) - WRITERS_OWN == set(enums())


def test_a_row_begins_with_its_record():
    assert records.BEGIN.fields.items() <= records.ROW.fields.items()
