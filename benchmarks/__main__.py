"""python -m benchmarks [NAME...]. BENCH_PLATFORM is a part of the OpenCL platform's name."""

import subprocess
import sys

NAMES = (
    "launches",
    "shares",
    "pipeline",
    "gate",
    "debug",
    "scan",
    "diff",
    "checks",
    "startup",
    "footprint",
    "ingest",
    "fleet",
    "scaling",
    "report",
    "logs",
    "replay",
)

unknown = set(sys.argv[1:]) - set(NAMES)
if unknown:
    sys.exit(f"no such benchmark: {', '.join(sorted(unknown))}; there are {', '.join(NAMES)}")
# A process for each, so that none inherits another's hooks, threads or memory.
statuses = [
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=False).returncode
    for name in sys.argv[1:] or NAMES
]
sys.exit(max(statuses))
