"""What a page must add when it has nothing, or not everything, to show."""

from cltrace.diagnosis.silence import Silence, silence_of
from cltrace.store import context
from cltrace.store.selection import Selection
from cltrace.store.store import Store


def silence_in(store: Store, selection: Selection, only_uid: int | None) -> Silence:
    processes = [
        each
        for each in store.blind_spots().values()
        if only_uid in (None, each.file_uid)
        and selection.app in (None, each.app)
        and each.wall_ns >= selection.since_ns
    ]
    not_understood = context.not_understood(store)
    return silence_of(
        processes,
        incidents=store.incident_ids(),
        unreadable_files=len(not_understood.files),
        unknown_drivers=not_understood.drivers,
    )
