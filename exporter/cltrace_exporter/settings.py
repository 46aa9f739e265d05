"""What the exporter was asked to do."""

from dataclasses import dataclass, field
from pathlib import Path
from socket import gethostname

from cltrace.detect.detector import STALL_SECONDS
from cltrace.diagnosis.ignoring import Ignored
from cltrace.recording.folder import KEEP_DAYS, KEEP_MB
from cltrace_exporter.metrics.catalogue import MAX_SERIES


@dataclass(frozen=True)
class Settings:
    folder: Path
    state_folder: Path
    kernel_log: Path | None = None
    nvml: bool = True
    stall_seconds: float = STALL_SECONDS
    watchdog_seconds: float | None = None
    keep_days: float = KEEP_DAYS
    keep_mb: float = KEEP_MB
    state_days: float = 90.0
    state_mb: float = 1024.0
    trace_share: float = 0.01
    max_series: int = MAX_SERIES
    external_url: str = ""
    owner_label: str | None = None
    ignored: Ignored = field(default_factory=Ignored)
    sysfs: Path = Path("/sys")
    node: str = field(default_factory=gethostname)
    has_no_kernel_log: bool = False
    spool: Path | None = None
    spool_mb: float = 1024.0
