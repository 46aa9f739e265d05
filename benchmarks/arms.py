"""The same work, timed in turns in processes that are traced in different ways.

Each arm is a process of its own, and all are pinned to one core. They take their turns in a
shuffled order, and are replaced several times. A figure is the median of the differences from the
untraced arm within a turn, and a second untraced arm shows the noise.

On a CPU device the program shares its cores with PoCL's threads, and must wake them whenever they
have caught up. So there a delay in a launch costs more than its length.
"""

import json
import os
import random
import shlex
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from statistics import median
from typing import Any

from benchmarks.common import scratch_folder
from cltrace.commands.run import traced_environment

Environment = dict[str, str]
# Two processes differ a little for good, by where their memory lies; so there are several of each.
GENERATIONS = 5


class Worker:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process

    def do(self, *order: object) -> Any:
        assert self.process.stdin
        assert self.process.stdout
        print(json.dumps(order), file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        if not answer:
            raise SystemExit(f"a worker ended with status {self.process.wait()}")
        return json.loads(answer)


@contextmanager
def worker(environment: Environment | None = None) -> Iterator[Worker]:
    command, pipe = [sys.executable, "-m", "benchmarks.worker"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=environment) as process:
        yield Worker(process)


def traced(folder: str, **settings: str) -> Environment:
    return traced_environment({**os.environ, "CLTRACE_DIR": folder, **settings})


def _other_tracers() -> dict[str, Environment]:
    """BENCH_OTHERS='a name: VARIABLE=value ...; another: ...'"""
    entries = (each.partition(":") for each in os.environ.get("BENCH_OTHERS", "").split(";"))
    return {
        name.strip(): {**os.environ, **dict(each.split("=", 1) for each in shlex.split(settings))}
        for name, _, settings in entries
        if settings
    }


def compare(
    order: Sequence[object],
    rounds: int,
    untraced_too: Mapping[str, Sequence[object]] = {},
    traced_too: Mapping[str, Environment] = {},
    generations: int = GENERATIONS,
) -> tuple[float, dict[str, float]]:
    """The seconds that the work takes untraced, and the median of what each other arm adds."""
    times: dict[str, list[float]] = defaultdict(list)
    shuffle = random.Random(0)
    for _ in range(generations):
        with scratch_folder() as folder, ExitStack() as stack:
            environments = {"untraced": None, "untraced again": None, "cltrace": traced(folder)}
            environments |= {**_other_tracers(), **dict.fromkeys(untraced_too)}
            environments |= {name: traced(folder, **env) for name, env in traced_too.items()}
            workers = {name: stack.enter_context(worker(env)) for name, env in environments.items()}
            for turn in range(rounds + 1):
                for name in shuffle.sample(list(workers), len(workers)):
                    seconds = workers[name].do(*untraced_too.get(name, order))
                    times[name] += [seconds] if turn else []  # the first warms up
    base = times.pop("untraced")
    return median(base), {
        name: median(a - b for a, b in zip(seconds, base, strict=True))
        for name, seconds in times.items()
    }
