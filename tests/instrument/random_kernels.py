"""Seeded kernels with no races. Where `by` is not 0, one access of one work-item is moved by it."""

import random

from tests.instrument.running import PARAMETERS, WORDS, WORK_ITEMS

_BEFORE = """\
typedef struct { int x; int y[3]; } quad;
#define MIX(u, v) ((u) * 3 ^ -v)
int get(global const int *p, int at) { return p[at]; }
int sum(int *values, int count) { int s = 0; while (count--) s += *values++; return s; }
"""
# What can be read, and with how many indexes.
_READS = (
    ("a[{}]", WORDS),
    ("*(a + {})", WORDS),
    ("(a + 8)[{} - 8]", WORDS),
    ("table[{}]", WORDS),
    ("own[{}]", 4),
    ("shared[{}]", 8),
    ("get(a, {})", WORDS),
    ("((global int4 *)a)[{}].z", WORDS // 4),
    ("((global quad *)a + {})->y[1]", WORDS // 4),
    ("vload2({}, a).y", WORDS // 2),
    ("(int)((global short *)a)[{}]", WORDS * 2),
)
_WRITES = ("b[{}] = {};", "b[{}] += {};", "*(b + {}) ^= {};", "atomic_add(&b[{}], {});")


class _Kernel:
    def __init__(self, seed):
        self._random = random.Random(seed)
        self._is_planting = False
        self.work_item = self._random.randrange(WORK_ITEMS)

    def _moved(self, index):
        if not self._is_planting:
            return index
        self._is_planting = False
        return f"({index} + (i == {self.work_item}) * by)"

    def value(self, depth):
        choose = self._random.choice
        if not depth and not self._is_planting:
            return choose(["i", "l", "r", str(self._random.randrange(9))])
        if depth and self._random.random() < 0.4:
            form = choose(["({} + {})", "MIX({}, {})", "min({}, {})", "({} * 0.3f > {} ? 2 : r)"])
            return form.format(self.value(depth - 1), self.value(depth - 1))
        form, count = choose(_READS)
        was_planting, self._is_planting = self._is_planting, False
        index = f"({self.value(max(depth - 1, 0))} & {count - 1})"
        self._is_planting = was_planting
        return form.format(self._moved(index))

    def statement(self, is_planted):
        self._is_planting = is_planted
        kind = self._random.randrange(8)
        if kind == 0:
            index = self._moved(f"4 * i + {self._random.randrange(4)}")
            return self._random.choice(_WRITES).format(index, f"({self.value(2)} & 255)")
        if kind == 1:
            return f"own[{self._moved('(r & 3)')}] = {self.value(2)} & 255;"
        if kind == 2:
            index = self._moved("(r & 31) + j")
            return f"for (int j = 0; j < 3; j++) r = (r + a[{index}] + {self.value(1)}) & 1023;"
        if kind == 3:
            return (
                f"if ({self.value(2)} & 1) r += sum(own, 4) & 255; else r ^= {self.value(1)} & 7;"
            )
        if kind == 4:  # all work-items take these branches alike
            turns = self._random.choice(["2", "choice + 2", "table[1]"])
            swap = "barrier(CLK_LOCAL_MEM_FENCE); shared[l] = r; barrier(CLK_LOCAL_MEM_FENCE);"
            body = f"r = {self.value(2)} & 1023; {swap}"
            head = self._random.choice([f"for (int t = 0; t < {turns}; t++)", "if (!choice)"])
            return f"{head} {{ {body} }}"
        return f"r = {self.value(3)} & 1023;"


def job_of(seed):
    kernel = _Kernel(seed)
    planted = random.Random(seed).randrange(8)
    lines = [
        f"{_BEFORE}kernel void k({PARAMETERS}) {{",
        "int i = get_global_id(0), l = get_local_id(0), r = 1, own[4] = {i, l, 2, 3};",
        "shared[l] = i; barrier(CLK_LOCAL_MEM_FENCE);",
        *(kernel.statement(at == planted) for at in range(8)),
        "b[4 * i] += r; }",
    ]
    by = random.Random(-seed).choice([-1, 1]) * random.Random(seed + 1).choice([130, 4000, 2**22])
    return {"source": "\n".join(lines), "options": "", "runs": [(0, 0), (0, by)]}
