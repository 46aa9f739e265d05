"""Each way to reach memory, as a line that is right until `by` moves it."""

from typing import NamedTuple

from tests.instrument.running import PARAMETERS


class Case(NamedTuple):
    line: str
    by: int
    found: str  # the access, the memory, and the furthest index or "misaligned"


BEFORE = """\
typedef struct { int first; int rest[3]; } quad;
typedef struct __attribute__((packed)) { char tag; int values[2]; } packed;
typedef struct { global int *values; } view;
typedef int __attribute__((aligned(1))) unaligned;
typedef struct { union { struct { short low, high; }; int both; }; } halves;
constant int PRIMES[4] = {2, 3, 5, 7};
#define AT(p, index) (p)[index]
#define NEGATED(x) -x
int declared_first(int values[2], int at);
int fetch(global const int *p, int at) { return AT(p, at); }
global int *row(global int *p, int at) { if (at < 0) return 0; return p + 8 * at; }
__attribute__((overloadable)) int either(global int *p, int at) { return p[at]; }
__attribute__((overloadable)) int either(local int *p, int at) { return p[at]; }
"""
AFTER = "int declared_first(int values[2], int at) { return *(values + at); }"
# `i` is the work-item, from 0 to 15, and `l` its place in its group of 8. What is in `r` is stored.
CASES = {
    "read": Case("r = a[i + by];", 49, "read a 64"),
    "write": Case("a[i + by] = 1;", -1, "write a -1"),
    "into a neighbour": Case("r = a[i + by * (b - a)];", 1, "read a"),
    "far": Case("a[i + ((long)by << 40)] = 1;", 1, "write a"),
    "index first": Case("r = (i + by)[a];", 49, "read a 64"),
    "compound": Case("a[i + by] *= table[i];", 49, "write a 64"),
    "step": Case("r = a[i + by]++;", 49, "write a 64"),
    "from the data": Case("r = table[a[i] + by];", 100, "read table 163"),
    "declared constant": Case("r = PRIMES[i % 4 + by];", 1, "read PRIMES 4"),
    "local argument": Case("shared[l + by] = i;", 9, "write shared 16"),
    "local array": Case("tile[l / 4 + by][l % 4] = i;", 1, "write tile 11"),
    "private array": Case("int own[4] = {i, 2}; r = own[i % 4 + by];", 2, "read own 5"),
    "walking pointer": Case("global int *p = a + i + by; p += 2; r = *p++;", 47, "read a 64"),
    "swapped": Case(
        "global int *p = a, *q = b, *t; t = p, p = q, q = t; r = p[32 + by];", 32, "read b 64"
    ),
    "chosen": Case("r = (i == 3 ? b : a)[i == 3 ? 32 + by : 0];", 32, "read b 64"),
    "null": Case("global int *p = by ? 0 : a; r = *p;", 1, "read null"),
    "helper and macro": Case("r = fetch(a, NEGATED(-i) + by);", 49, "read a 64"),
    "array parameter": Case("int two[2] = {i, i}; r = declared_first(two, by);", 2, "read two 2"),
    "returned": Case("r = row(a, i / 2 + by)[7];", 1, "read a 71"),
    "overloaded": Case("r = either(a, i) + 0 * either(shared, by);", 16, "read shared 16"),
    "member": Case("r = ((global quad *)a)[i + by].first;", 1, "read a 64"),
    "member array": Case("r = ((global quad *)a + i)->rest[2 + by];", 1, "read a 64"),
    "whole struct": Case("quad q = ((global quad *)a)[i + by]; r = q.rest[1];", 1, "read a 67"),
    "packed": Case("r = ((global packed *)a)[i + by].values[1];", 13, "read a 65"),
    "kept in a struct": Case("view v = {a}; r = v.values[i + (by << 24)];", 1, "read a"),
    "through a number": Case("r = *(global int *)((size_t)a + (by << 26));", 1, "read None"),
    "vector": Case("r = ((global int4 *)a)[i + by].w;", 1, "read a 67"),
    "components": Case("((global int4 *)a + i + by)->xz = (int2)(i);", 1, "write a 67"),
    "cast": Case("r = (*(global int2 *)(a + 2 * i + by)).x;", 1, "read a misaligned"),
    "bytes": Case("r = *(global int *)((global char *)a + by);", 2, "read a misaligned"),
    "lower alignment": Case(
        "r = *(global unaligned *)((global char *)a + 1 + by);", 252, "read a 64"
    ),
    "declared and cast": Case(
        "char odd[3] = {i}, bytes[8] = {i, odd[l % 3]}; r = *(int *)(bytes + by);",
        2,
        "read bytes misaligned",
    ),
    "anonymous members": Case("r = ((global halves *)a + i + by)->high;", 49, "read a 64"),
    "string": Case('constant char *digits = "0123"; r = digits[l % 4 + by];', 2, "read constant 5"),
    "literal": Case('r = "0123"[l % 4 + by];', 2, "read constant 5"),
    "shortened choice": Case("r = a[i + by] ?: 5;", 49, "read a 64"),
    "vload": Case("r = vload4(i, a + by).w;", 1, "read a 64"),
    "vload3": Case("r = vload3(i + by, a).z;", 6, "read a 65"),
    "vstore": Case("vstore2((int2)(i), i + by, a);", 17, "write a 65"),
    "half": Case("vstore_half(i * 1.0f, i + by, (global half *)a);", 113, "write a 64"),
    "atomic": Case("atomic_add(a + 63 + by, i);", 1, "write a 64"),
    "result": Case("r = frexp(i + 1.0f, a + i + by) * 8;", 49, "write a 64"),
    "in a builtin's macro": Case("r = as_int(as_float(a[i + by]));", 49, "read a 64"),
    "counted loop": Case("for (int j = 0; j < 4 + by; j++) r += a[4 * i + j];", 3, "read a 66"),
    "loop left early": Case(
        "for (uint j = 0; j < 9; j++) { r += a[j + by]; if (j == 4) return; }", 60, "read a 64"
    ),
    "loop before": Case("for (int j = by; j < 2; j++) r += table[j];", -1, "read table -1"),
    "loop never run": Case("for (int j = 0; j < by; j++) r += table[j + 64];", 1, "read table 64"),
    "search with no bound": Case("for (r = 0;; r++) if (a[r] == 7 - 9 * by) break;", 1, "read a"),
    "endless search": Case("while (table[r] != 9 + 1000 * by) r++;", 1, "read table"),
}
# All of a group take these together, so they stand outside the switch.
COPIES = {
    "async copy": Case("async_work_group_copy(shared, a + by, 16, 0)", 49, "read a 64"),
    "strided copy": Case("async_work_group_strided_copy(shared, a, 16, 4 + by, 0)", 1, "read a 75"),
}
GENERIC = {
    "generic": Case("int *p = a; r = p[i + by];", 49, "read a 64"),
    "generic helper": Case("int own[2] = {i}; r = any_space(own, by);", 2, "read own 2"),
    "generic local": Case("r = 0 * any_space(shared, by);", 16, "read shared 16"),
    "atomic object": Case(
        "atomic_fetch_add_explicit((global atomic_int *)a + 63 + by, 1, memory_order_relaxed, "
        "memory_scope_device);",
        1,
        "write a 64",
    ),
}
OF_GENERIC = "int any_space(const int *p, int at) { return p[at]; }\n"
# PoCL 7.1 miscompiles the plain kernel if it can tell that all work-items choose alike.
_UNLIKE = "choice + (get_local_id(0) >> 31)"


def job_of(cases, copies=(), before="", options="", chosen=_UNLIKE):
    """One kernel for all, which is run twice for each: healthy, and with its `by`."""
    lines = [f"if ({chosen} == {at}) {{ {x.line} }}" for at, x in enumerate(cases)]
    for at, copy in enumerate(copies, len(cases)):
        moved = copy.line.replace("by", f"(choice == {at}) * by")
        lines.append(f"{{ event_t e = {moved}; wait_group_events(1, &e); }}")
    source = "\n".join(
        [
            f"{BEFORE}{before}kernel void k({PARAMETERS}) {{",
            "local int tile[2][4]; int i = get_global_id(0), l = get_local_id(0), r = 0;",
            *lines[len(cases) :],
            *lines[: len(cases)],
            "b[i] = r; }",
            AFTER,
        ]
    )
    runs = [(at, by) for at, x in enumerate([*cases, *copies]) for by in (0, x.by)]
    return {"source": source, "options": options, "runs": runs}


def jobs(generic_version):
    """`generic_version` is an OpenCL C that has generic pointers there, if there is one."""
    plain = job_of(CASES.values(), COPIES.values(), options="-cl-std=CL1.2")
    generic = job_of(GENERIC.values(), before=OF_GENERIC, options=f"-cl-std={generic_version}")
    return [plain, generic][: 2 if generic_version else 1]


def in_words(finding):
    position = finding["position"]
    memory = finding["variable"] or finding["space"]
    memory = memory if position is None else ("a", "b", "table", "shared")[position]
    index = "misaligned" if finding["cause"] == "misaligned_access" else finding["index"]
    return f"{finding['access']} {memory} {index}"


def mismatches(results):
    """By case, what is wrong with the results of `jobs`."""
    runs = iter(run for job in results for run in job)
    wrong = {}
    for (name, case), healthy in zip((CASES | COPIES | GENERIC).items(), runs, strict=False):
        found = [in_words(each) for each in next(runs)["findings"]]
        if healthy["findings"] or not healthy["is_same"] or healthy["gaps"]:
            wrong[name] = healthy
        elif len(found) != 1 or not f"{found[0]} ".startswith(f"{case.found} "):
            wrong[name] = found
    return wrong
