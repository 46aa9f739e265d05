"""How near sampled shares of time come to the device's own timing."""

import json
import subprocess
import sys

from benchmarks.arms import traced, worker
from benchmarks.common import Row, scratch_folder, show

MILLISECONDS = {
    "even": (1, 1, 1, 1, 1),
    "uneven": (0.02, 0.3, 1, 2.5, 6),
    "short": (0.01, 0.02, 0.05, 0.1, 0.3),
}
SECONDS = 8  # of kernels; chance then moves a share by about half a point


def _shares(turns: list[int], steps: int, **settings: str) -> dict[str, float]:
    with scratch_folder() as folder:
        with worker(traced(folder, **settings)) as pipeline:
            pipeline.do("pipeline", steps, turns)
        profile = [sys.executable, "-m", "cltrace", "profile", "--json", folder]
        return {row["kernel"]: row["share"] for row in json.loads(subprocess.check_output(profile))}


def run() -> list[Row]:
    with worker() as untraced:
        per_millisecond = untraced.do("turns_per_millisecond")
    rows = []
    for name, lengths in MILLISECONDS.items():
        turns = [int(length * per_millisecond) for length in lengths]
        steps = int(SECONDS * 1e3 / sum(lengths))
        sampled, timed = _shares(turns, steps), _shares(turns, steps, CLTRACE_DEVICE_TIMING="1")
        worst = max(abs(sampled[each] - share) for each, share in timed.items())
        rows.append((f"Shares of {name} kernels, off by at most", f"{worst * 100:.1f} points"))
        rows += [(f"  {each}", f"{sampled[each]:.1%} for {timed[each]:.1%}") for each in timed]
    return rows


if __name__ == "__main__":
    show(run())
