"""What a store keeps beside its facts, so that every reader judges them as their source did."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from cltrace.capsule.checks import check
from cltrace.capsule.saved import SavedLaunch, without_data
from cltrace.plain import from_plain, to_plain
from cltrace.store.store import Store


@dataclass(frozen=True)
class NotUnderstood:
    files: list[str] = field(default_factory=list)  # why each could not be read
    drivers: list[str] = field(default_factory=list)  # in the kernel log


@dataclass(frozen=True)
class Origin:
    """Stores of one origin hold the same running counts, each as of its own time."""

    id: str | None = None
    node: str | None = None
    wall_ns: int | None = None  # None for the exporter's own store, which is the latest


def put_origin(store: Store, origin: Origin) -> None:
    store.put_progress("origin", to_plain(origin))


def origin(store: Store) -> Origin:
    return from_plain(store.progress("origin"), Origin, f"{store.path}: its origin")


def put_not_understood(store: Store, found: NotUnderstood) -> None:
    store.put_progress("not_understood", to_plain(found))


def not_understood(store: Store) -> NotUnderstood:
    return from_plain(
        store.progress("not_understood"), NotUnderstood, f"{store.path}: its progress"
    )


def put_launches(store: Store, saved: Iterable[SavedLaunch]) -> None:
    """What their replays found, and nothing of their source or inputs."""
    bare = {f"{each.launch.recording}/{each.launch.call}": without_data(each) for each in saved}
    store.put_progress("launches", to_plain(bare))


def launches(store: Store) -> list[SavedLaunch]:
    what = f"{store.path}: a replay's findings"
    found = from_plain(store.progress("launches"), dict[str, SavedLaunch], what).values()
    for each in found:
        check(each.launch, what)
    return list(map(without_data, found))
