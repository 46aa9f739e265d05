"""Which arguments share memory. Each of the others gets its own, so that an overrun shows."""

from dataclasses import dataclass, field

from cltrace.capsule.model import Extent, Image, Launch


@dataclass(frozen=True)
class Region:
    """An argument's range of a block."""

    position: int
    start: int
    size: int
    contents: Extent | None

    @property
    def end(self) -> int:
        return self.start + self.size


@dataclass
class Allocation:
    """One buffer or image to make."""

    parts: list[Region] = field(default_factory=list)
    image: Image | None = None
    address: int | None = None  # of its start in the launch's own process, if it is SVM
    origin: int = 0  # of its start within its allocation

    @property
    def size(self) -> int:
        return max(part.end for part in self.parts)

    @property
    def saved(self) -> list[tuple[int, Extent]]:
        """What to put where. The rest is zeros."""
        pieces = [(part.start, part.contents) for part in self.parts if part.contents]
        return [piece for piece in pieces if piece[1].size == self.size][:1] or pieces


def blocks_of(launch: Launch) -> list[Allocation]:
    memories = [(place, each.memory) for place, each in enumerate(launch.arguments) if each.memory]
    blocks: list[Allocation] = []
    current, origin = None, 0
    for position, memory in sorted(
        memories, key=lambda pair: (pair[1].allocation, repr(pair[1].image), pair[1].origin)
    ):
        kind = (memory.allocation, memory.image, memory.image and (memory.origin, memory.size))
        if kind != current or memory.origin >= origin + blocks[-1].size:
            current, origin = kind, memory.origin
            blocks.append(Allocation(image=memory.image, address=memory.address, origin=origin))
        part = Region(position, memory.origin - origin, memory.size, memory.contents)
        blocks[-1].parts.append(part)
    return blocks


def lacks_contents(launch: Launch) -> bool:
    return any(each.memory and not each.memory.contents for each in launch.arguments)
