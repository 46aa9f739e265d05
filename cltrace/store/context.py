"""What a store keeps beside its facts, so that every reader judges them as their source did."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from cltrace.capsule.checks import check
from cltrace.capsule.model import Launch
from cltrace.capsule.saved import Excerpt, SavedLaunch
from cltrace.plain import from_plain, to_plain
from cltrace.store.store import Store, StoreError


@dataclass(frozen=True)
class NotUnderstood:
    files: list[str] = field(default_factory=list)  # why each could not be read
    drivers: list[str] = field(default_factory=list)  # in the kernel log


def put_not_understood(store: Store, found: NotUnderstood) -> None:
    store.put_progress("not_understood", to_plain(found))


def not_understood(store: Store) -> NotUnderstood:
    return from_plain(
        store.progress("not_understood"), NotUnderstood, f"{store.path}: its progress"
    )


@dataclass(frozen=True)
class _StoredLaunch:
    path: str
    launch: Launch
    excerpts: list[tuple[int, int, Excerpt]]  # with the file and the line


def put_launches(store: Store, launches: Iterable[SavedLaunch]) -> None:
    for each in launches:
        excerpts = [(file, line or 0, found) for (file, line), found in each.excerpts.items()]
        stored = to_plain(_StoredLaunch(each.path, each.launch, excerpts))
        store.put_progress("launches", {f"{each.launch.recording}/{each.launch.call}": stored})


def launches(store: Store) -> list[SavedLaunch]:
    what = f"{store.path}: a replay's findings"
    found = []
    for each in from_plain(store.progress("launches"), dict[str, _StoredLaunch], what).values():
        check(each.launch, what)
        if any(not 0 <= n - x.first_line < len(x.lines) for _, n, x in each.excerpts):
            raise StoreError(f"{what} are damaged (a line outside its excerpt)")
        excerpts = {(file, line or None): excerpt for file, line, excerpt in each.excerpts}
        found.append(SavedLaunch(each.path, each.launch, excerpts))
    return found
