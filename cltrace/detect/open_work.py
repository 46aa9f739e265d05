"""What the end of a ring shows as still going on: unfinished calls, and jobs."""

from typing import NamedTuple

from cltrace.recording import apis, layout, records
from cltrace.recording.assembler import lists_of
from cltrace.recording.calls import Call, CallMaker
from cltrace.recording.model import UNNAMED
from cltrace.recording.reader import Recording
from cltrace.recording.stream import Stream

_TAKES_TIME = records.ENQUEUES | records.having_role(apis.BUILD)


class OpenJob(NamedTuple):
    job: str
    item: str | None  # its end, if it is long
    began_ns: int


class OpenWork(NamedTuple):
    oldest: Call | None  # a command or a build; without any, a wait
    unfinished: int
    jobs: list[OpenJob]


def open_work(recording: Recording) -> OpenWork:
    stream = Stream(recording)
    # The recorder copies what is unfinished forward, so it is never much over half a lap behind.
    stream.skip_to(recording.refresh()[layout.HEAD] - recording.slots * 5 // 8)
    jobs: dict[int, OpenJob] = {}
    for batch in stream.to_the_present():
        scopes = batch.scopes[batch.scopes["is_job"] != 0]
        if batch.lost:
            jobs.clear()  # their ends may be among the lost records
        ended = set(scopes["call"][scopes["kind"] == layout.SCOPE_END].tolist())
        jobs = {number: job for number, job in jobs.items() if number not in ended}
        for index, number in enumerate(scopes["call"].tolist()):
            if number not in ended:
                scope = scopes[index]
                name = recording.names.jobs.get(int(scope["job"]), UNNAMED)
                item = scope["item"].decode(errors="ignore") or None
                jobs[number] = OpenJob(name, item, int(scope["began"]))
    words = stream.assembler.unsettled
    words = words[records.rows_of(words)["doubtful"] == 0]
    commands = words[_TAKES_TIME[records.rows_of(words)["api"]]]
    words = commands if len(commands) else words
    maker = CallMaker(recording.identity.pid, recording.names)
    oldest = maker.make(words[:1], lists_of(stream.assembler.lists, words[:1]))
    return OpenWork(oldest[0] if oldest else None, len(words), list(jobs.values()))
