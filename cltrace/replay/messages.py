"""Oclgrind's messages. Each is a headline, and indented lines on who did it and where."""

import re
from dataclasses import dataclass, field

from cltrace.replay.program import file_named

_ENTITY = re.compile(
    r"(?:Entity|First entity|Second entity): +(?:Global\((.*?)\))?.*Group\((.*?)\)"
)
_LOCATION = re.compile(r"At line (\d+) \(column (\d+)\) of (.*):$")
_MAIN_FILE = "input.cl"


@dataclass
class Actor:
    group: list[int]
    work_item: list[int] | None  # none for what a group does as one, such as an async copy
    instruction: str = ""
    file: int = 0
    line: int | None = None
    column: int = 0


@dataclass
class OclgrindMessage:
    headline: str
    actors: list[Actor] = field(default_factory=list)  # a race has two
    detail: str = ""  # the first line after the headline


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
            # A race has indented blank lines between its parts.
            if line and "data race" in message.headline and len(message.actors) < 2:
                return None
            self._message = None
            return message
        message.detail = message.detail or text
        if entity := _ENTITY.match(text):
            work_item = _numbers(entity[1]) if entity[1] else None
            message.actors.append(Actor(_numbers(entity[2]), work_item))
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
