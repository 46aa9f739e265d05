"""`cltrace.why`: asks the diagnosis about an error, once for all its repeats."""

import json
import os
import threading
import time
from dataclasses import dataclass, field, replace
from typing import Any

from cltrace import actions
from cltrace.attach import asking, failures, trouble
from cltrace.attach.failures import Failure
from cltrace.brief import Brief, describe_work
from cltrace.confidence import POSSIBLE
from cltrace.recording import codes

PATIENCE_SECONDS = 0.9
_GLANCE_SECONDS = 0.001
_MOST_REMEMBERED = 256
_MOST_AT_ONCE = 4


@dataclass(frozen=True)
class Verdict:
    """What `cltrace.why` gives. `str()` of it is a few lines for a log."""

    id: str | None  # of the incident; None if the diagnosis gave no answer
    cause: str
    confidence: str
    action: str
    summary: str
    kernel: str | None = None  # None also while several are equally suspect
    suspects: list[str] = field(default_factory=list)
    job: str | None = None
    item: str | None = None
    advice: list[str] = field(default_factory=list)
    evidence: list[str] = field(default_factory=list)
    text: str = field(default="", repr=False)

    def __str__(self) -> str:
        return self.text


class _Question:
    def __init__(self, failure: Failure, deadline: float) -> None:
        self.pid = os.getpid()
        self.deadline = deadline
        self.answer = b""  # JSON, so that each caller gets a verdict of its own
        self.obstacle = "it has not finished yet"
        self._failure: Failure | None = failure  # until it has been asked
        self._helper: asking.Helper | None = None
        self._lock = threading.Lock()

    @property
    def is_running(self) -> bool:
        if self._helper and self.pid == os.getpid() and self._lock.acquire(blocking=False):
            try:
                self._listen(0)
            finally:
                self._lock.release()
        return self.pid == os.getpid() and self._helper is not None

    def wait(self, deadline: float) -> None:
        """One that runs late goes on, and a repeat of the error gets its answer."""
        if not self._lock.acquire(timeout=_seconds_until(deadline)):
            return
        try:
            if self._failure and sum(x.is_running for x in [*_questions.values()]) < _MOST_AT_ONCE:
                self._ask(self._failure)
            self._listen(deadline)
        finally:
            self._lock.release()

    def _listen(self, deadline: float) -> None:
        if (helper := self._helper) and helper.wait(deadline):
            self.answer, self.obstacle = bytes(helper.stdout), helper.complaint
            self._helper = None

    def _ask(self, failure: Failure) -> None:
        question = {"why": failure.recording, "call": failure.call, "note": failure.note}
        try:
            # The journal can take many seconds to read, and lags behind the kernel anyway.
            self._helper = asking.start(question, CLTRACE_KMSG="/dev/kmsg")
            self._failure = None
        except OSError as error:
            if trouble.is_applications(error):
                raise
            self.obstacle = str(error)

    def give_up(self) -> None:
        if self.pid == os.getpid() and (helper := self._helper):
            self._helper = None
            helper.close()


_questions: dict[tuple[object, ...], _Question] = {}


def why(error: object, began: float, patience: float | None = None) -> Verdict | None:
    """With a `patience` in seconds, it waits that long for a repeat too."""
    deadline = began + (patience or PATIENCE_SECONDS)
    with trouble.contained("cannot say why a call failed", "there is no verdict"):
        if isinstance(error, BaseException) and (failure := failures.behind(error)):
            question = _question_about(failure, deadline)
            question.wait(deadline if patience else question.deadline)
            if not question.answer.endswith(b"\n"):
                return _undiagnosed(failure, question.obstacle)
            answer = json.loads(question.answer)
            return _verdict(failure, answer) if answer else None
    return None


def _seconds_until(deadline: float) -> float:
    return max(_GLANCE_SECONDS, deadline - time.monotonic())


def _question_about(failure: Failure, deadline: float) -> _Question:
    # Two timeouts at one line share a note too, but are two incidents.
    can_repeat = failure.note and (failure.is_refused or failure.is_dead)
    key = (os.getpid(), failure.recording, failure.note, None if can_repeat else failure.call)
    question = _questions.setdefault(key, _Question(failure, deadline))
    for old in [*_questions][:-_MOST_REMEMBERED]:
        if forgotten := _questions.pop(old, None):
            forgotten.give_up()
    return question


def _verdict(failure: Failure, answer: dict[str, Any]) -> Verdict:
    verdict = Verdict(**answer["verdict"])
    brief = Brief(**answer["brief"])
    if failure.is_refused and failure.call != answer["first_call"]:  # a repeat has its own input
        verdict = replace(verdict, job=failure.job, item=failure.item)
        brief.sections["Repeat"] = ["The figures above are those of the first such error."]
    return _with_text(verdict, brief)


def _with_text(verdict: Verdict, brief: Brief) -> Verdict:
    work = describe_work(verdict.job, verdict.item)
    sections = brief.sections | {"During": [work] if work else [], "Where": []}
    return replace(verdict, text=str(replace(brief, sections=sections)))


def _undiagnosed(failure: Failure, obstacle: str) -> Verdict:
    """As the cause `undetermined` would have it, from what the recorder itself knows."""
    action = actions.INVESTIGATE
    happened = "A call failed"
    if failure.is_dead:
        action = actions.RESTART
        happened = "The context is dead, and a call failed"
    elif not failure.is_refused:
        action = actions.RESTART
        happened = "Work on the device failed"
    elif failure.has_bytes and failure.code in (*codes.MEMORY_CODES, codes.INVALID_BUFFER_SIZE):
        action = actions.SHRINK
        happened = "A call was refused"
    verdict = Verdict(
        id=None,
        cause="undetermined",
        confidence=POSSIBLE,
        action=action,
        summary=f"{happened} with {codes.describe_code(failure.code)}. "
        f"The diagnosis gave no answer: {obstacle}.",
        job=failure.job,
        item=failure.item,
        advice=[f"For the cause, run: cltrace explain {failure.recording}"],
    )
    sections = {"During": [], "Do": verdict.advice}
    title = f"Undetermined ({verdict.cause}, {verdict.confidence})"
    return _with_text(verdict, Brief(title, verdict.summary, [], sections))
