"""Reads off a recording who holds its devices' memory, and where they sat idle."""

from dataclasses import dataclass, field

from cltrace.detect.facts import IdleTime, MemoryLine, MemoryUse
from cltrace.recording import layout
from cltrace.recording.model import Line
from cltrace.recording.reader import Recording


@dataclass
class Usage:
    memory: list[MemoryUse] = field(default_factory=list)
    idle: list[IdleTime] = field(default_factory=list)

    def add(self, recording: Recording) -> None:
        self.memory += _memory_uses(recording)
        self.idle += _idle_times(recording)


def _memory_uses(recording: Recording) -> list[MemoryUse]:
    names = recording.names
    lines = recording.memory_by_line()
    return [
        MemoryUse(
            process=recording.identity,
            device=names.device(number),
            memory=memory,
            is_running=recording.is_alive(),
            lines=[
                MemoryLine(
                    *(names.site(line.site), names.site(line.user_site)),
                    *(line.buffers, line.live, line.pooled, line.at_peak),
                )
                for line in lines
                if line.device == number
            ],
        )
        for number in range(layout.MAX_DEVICES)
        if (memory := recording.cells.memory(number)).peak
    ]


def _idle_times(recording: Recording) -> list[IdleTime]:
    names = recording.names
    return [
        IdleTime(
            after=Line(names.site(gap.after_site), names.site(gap.after_user_site)),
            until=Line(names.site(gap.site), names.site(gap.user_site)),
            seconds=gap.ns / 1e9,
        )
        for gap in recording.gaps()
    ]
