"""What `cltrace run` adds to a Python that never imports pyopencl, the launcher aside."""

import os
import subprocess
import sys
from contextlib import nullcontext
from functools import partial
from statistics import median

from benchmarks.common import Row, added, interleave, show
from cltrace.commands.run import traced_environment


def run() -> list[Row]:
    start = partial(subprocess.run, [sys.executable, "-c", "pass"], check=True)
    plain = dict(os.environ)
    plain.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package comes compiled
    arms = {
        "untraced": (nullcontext, partial(start, env=plain)),
        "traced": (nullcontext, partial(start, env=traced_environment(plain))),
    }
    times = interleave(arms, 101)
    cost, base = added(times, "traced"), median(times["untraced"])
    return [("Start-up without pyopencl", f"+{cost * 1e3:.1f} ms ({1 + cost / base:.2f}x)", "5 ms")]


if __name__ == "__main__":
    show(run())
