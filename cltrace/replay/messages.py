"""Oclgrind's messages. Each is a headline, and indented lines on who did it and where."""

import re
from dataclasses import dataclass, field

from cltrace.instrument.program import file_named

_ENTITY = re.compile(
    r"(?:Entity|First entity|Second entity): +(?:Global\((.*?)\) Local\((.*?)\))?.*Group\((.*?)\)"
)
# In a message on a barrier, each of these comes before the place of one.
_AT_A_BARRIER = re.compile(r"Only \d+ out of |Work-item: |Previous work-items executed")
DIVERGENCE = "Work-group divergence detected (barrier)"
_LOCATION = re.compile(r"At line (\d+) \(column (\d+)\) of (.*):$")
_MAIN_FILE = "input.cl"


@dataclass
class Actor:
    group: list[int]
    work_item: list[int] | None  # none for what a group does as one, such as an async copy
    local_id: list[int] | None = None
    instruction: str = ""
    file: int = 0
    line: int | None = None
    column: int = 0


@dataclass
class OclgrindMessage:
    headline: str
    actors: list[Actor] = field(default_factory=list)  # a race has two
    details: list[str] = field(default_factory=list)  # the first lines after the headline


class Parser:
    def __init__(self) -> None:
        self._message: OclgrindMessage | None = None

    def feed(self, line: str) -> OclgrindMessage | None:
        """Gives a message once its last line has come."""
        message, text = self._message, line.strip()
        if message is None:
            self._message = OclgrindMessage(line) if line[:1].strip() else None
            return None
        if not text:
            # These have indented blank lines between their parts.
            is_race = "data race" in message.headline and len(message.actors) < 2
            if line and (is_race or message.headline == DIVERGENCE):
                return None
            self._message = None
            return message
        message.details = [*message.details, text][:4]
        if entity := _ENTITY.match(text):
            work_item, local_id = (_numbers(x) if x else None for x in entity.group(1, 2))
            message.actors.append(Actor(_numbers(entity[3]), work_item, local_id))
        elif message.headline == DIVERGENCE and _AT_A_BARRIER.match(text):
            message.actors.append(Actor([], None))
        elif message.actors and not message.actors[-1].instruction:
            message.actors[-1].instruction = text
        elif message.actors and not message.actors[-1].column and (at := _LOCATION.match(text)):
            _locate(message.actors[-1], int(at[1]), int(at[2]), at[3])
        return None


def _locate(actor: Actor, line: int, column: int, name: str) -> None:
    file = 0 if name.endswith(_MAIN_FILE) else file_named(name)
    if file is not None and line:  # an optimiser gives line 0 to what it has merged
        actor.file, actor.line, actor.column = file, line, column


def _numbers(text: str) -> list[int]:
    return [int(each) for each in text.split(",")]
