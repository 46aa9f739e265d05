"""Which stored incidents and hazards are wanted, and that as SQL."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from cltrace.detect.facts import JobItem

OF_SELECTION = (
    "app = coalesce(?, app) AND cause = coalesce(?, cause) AND device = coalesce(?, device)"
)
_LISTS_OF_WORK = ("suspects", "repeated_in")  # of a verdict, whose entries have a job and an item
_LARGEST_INTEGER = 2**63 - 1


@dataclass(frozen=True)
class Selection:
    app: str | None = None
    cause: str | None = None
    device: str | None = None
    since_ns: int = 0
    until_ns: int = _LARGEST_INTEGER
    limit: int = 200
    owner: Mapping[str, str] = field(default_factory=dict)  # by the names in OWNER_FILTERS
    job: str | None = None
    item: str | None = None

    @property
    def parameters(self) -> tuple[object, ...]:
        times = clamped(self.since_ns), clamped(self.until_ns)
        return self.app, self.cause, self.device, *times

    def has_work(self, work: JobItem) -> bool:
        """As `of_job` has it."""
        is_job = not self.job or (work.job or "").strip().lower() == self.job.lower()
        return is_job and (self.item or "").lower() in (work.item or "").lower()

    def of_job(self, column: str) -> tuple[str, list[str]]:
        """An SQL condition on the job and item in the JSON of `column`, and its parameters."""
        tests = {
            "trim(json_extract(value, '$.job')) = ? COLLATE NOCASE": self.job,
            "instr(lower(json_extract(value, '$.item')), lower(?))": self.item,
        }
        wanted = {test: text for test, text in tests.items() if text}
        if not wanted:
            return "TRUE", []
        lists = (f"SELECT value FROM json_each({column}, '$.{name}')" for name in _LISTS_OF_WORK)
        hit = " UNION ALL ".join([f"SELECT {column} AS value", *lists])
        return f"EXISTS (SELECT 1 FROM ({hit}) WHERE {' AND '.join(wanted)})", [*wanted.values()]


@dataclass(frozen=True)
class Choices:
    """What there is to select by, the latest first."""

    apps: list[str]
    devices: list[str]


def clamped(wall_ns: int) -> int:
    return min(max(wall_ns, 0), _LARGEST_INTEGER)
