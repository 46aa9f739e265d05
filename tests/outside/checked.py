"""How many launches `cltrace debug` checked in full, by its own last lines."""

import re
from dataclasses import dataclass
from pathlib import Path

_LEAST_SHARE = 0.95
_ALL = re.compile(r"^cltrace: checked every access of (?:(\d+) of )?(\d+) launch", re.M)
_NO_SOURCE = re.compile(r"^cltrace: (\d+) launch.*: its program was made from a binary", re.M)


@dataclass(frozen=True)
class Checked:
    in_full: int
    from_source: int

    def __str__(self) -> str:
        return f"{self.in_full} of {self.from_source}"


def checked_in(log: Path) -> Checked | None:
    text = log.read_text(errors="replace").replace(",", "")
    if not (found := _ALL.search(text)):
        return None
    binaries = sum(int(each) for each in _NO_SOURCE.findall(text))
    return Checked(int(found[1] or found[2]), int(found[2]) - binaries)


def shortfall(results: list[Checked]) -> str | None:
    total = Checked(sum(x.in_full for x in results), sum(x.from_source for x in results))
    if total.in_full >= _LEAST_SHARE * total.from_source:
        return None
    return f"only {total} launches of programs with source were checked in full"
