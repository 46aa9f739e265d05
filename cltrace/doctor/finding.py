"""What a check found."""

from dataclasses import dataclass

OK, WARNING, FAILED, NOT_CHECKED = "ok", "warning", "failed", "not_checked"


@dataclass(frozen=True)
class Finding:
    check: str
    status: str
    finding: str
    remedy: str = ""
