"""A part that can break and mend: it is logged when it does either, not on every try."""

import structlog

from cltrace.text import printable


class Trouble:
    def __init__(self, part: str) -> None:
        self._part = part
        self.problem: str | None = None

    def report(self, problem: str, remedy: str) -> None:
        if problem != self.problem:
            self.problem = problem
            log = structlog.get_logger()
            log.error(f"trouble with {self._part}", problem=printable(problem), remedy=remedy)

    def clear(self) -> None:
        if self.problem is not None:
            self.problem = None
            structlog.get_logger().info(f"{self._part} works again")
