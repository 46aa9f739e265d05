"""What a check found."""

from dataclasses import dataclass

OK, WARNING, FAILED, NOT_CHECKED = "ok", "warning", "failed", "not_checked"


@dataclass(frozen=True)
class CheckResult:
    check: str
    status: str
    finding: str
    remedy: str = ""
