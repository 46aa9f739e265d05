"""What a cause's rule is given, and what it answers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum, auto

from cltrace.capsule.saved import SavedLaunch
from cltrace.detect.facts import WATCHDOG_SECONDS_AT_LEAST, Death, Error, Facts, Peers
from cltrace.diagnosis.join import Joined
from cltrace.hazards.base import HazardFacts
from cltrace.recording import codes, signals
from cltrace.recording.calls import Call


@dataclass(frozen=True)
class Watchdog:
    seconds: float
    learned: bool

    def __str__(self) -> str:
        source = "learned from confirmed hangs" if self.learned else "as configured"
        return f"{self.seconds:.3g} s, {source}"


@dataclass(frozen=True)
class Case:
    facts: Facts
    joined: list[Joined]
    hazards: list[HazardFacts]  # that came before it, on the same buffer or line
    watchdog: Watchdog | None = None
    others_hit: int = 0  # other traced processes that failed at the same driver event
    same_run_time: int = 0  # other incidents on the device that failed after as long
    saved: SavedLaunch | None = None

    @property
    def error(self) -> Error | None:
        return self.facts if isinstance(self.facts, Error) else None

    @property
    def peers(self) -> Peers:
        learned = self.watchdog.seconds if self.watchdog and self.watchdog.learned else None
        return Peers(self.others_hit, self.same_run_time, learned)

    @property
    def may_be_bystander(self) -> bool:
        """A pod cannot see who shares its GPU, and without the kernel log, not a reset either."""
        host = self.facts.host
        is_confined = host.has_no_kernel_log or self.facts.process.owner.pod is not None
        return is_confined and not (host.kernel_log_seen or self.joined or self.saved)

    @property
    def is_dead(self) -> bool:
        return self.error is not None and self.error.dead

    @property
    def shows_fault(self) -> bool:
        """Whether the failure is one that a bad access brings: a crash, a fault or a refusal."""
        return self.error is not None or (isinstance(self.facts, Death) and self.facts.is_crash)

    @property
    def refused_memory(self) -> Error | None:
        """An error that says memory, and that the context has survived."""
        error = self.error
        if error is None or error.dead or error.work.commands_failed or error.is_intel_hang:
            return None
        return error if error.code in codes.MEMORY_CODES else None

    @property
    def named(self) -> Joined | None:
        """The fault or hang for which the driver names this process."""
        return next((j for j in self.joined if j.by_pid and j.has("fault", "hang")), None)

    @property
    def ran_into_limit(self) -> bool:
        # Polling misses up to a tenth of a second at each end of a run.
        limit = self.watchdog
        return limit is not None and self.facts.work.run_seconds >= max(
            0.9 * limit.seconds - 0.2, 0.7 * limit.seconds
        )

    @property
    def was_running(self) -> bool:
        """Whether a kernel had run for long enough to be what a watchdog stopped."""
        is_given = self.watchdog is not None and not self.watchdog.learned
        shortest = (
            self.watchdog.seconds if self.watchdog and is_given else WATCHDOG_SECONDS_AT_LEAST
        )
        return self.facts.work.run_seconds >= shortest / 2

    @property
    def is_rocm_abort(self) -> bool:
        """AMD's runtime aborts the process at a fault or a hang, of which the kernel log tells."""
        death = self.facts
        aborted = (
            isinstance(death, Death) and death.signal == signals.ABORT and bool(death.launches)
        )
        return aborted and death.device.is_gpu_of("amd") and not death.host.kernel_log_seen


class Basis(IntEnum):
    """What a verdict rests on, the firmest first. Of equals, the graver cause wins."""

    THE_CALL_ITSELF = auto()
    LOG_NAMES_PROCESS_OR_HARDWARE = auto()
    BUFFER_LIMIT = auto()
    LOG_NAMES_ANOTHER = auto()
    LOG_NEARBY = auto()
    MEMORY_FIGURES = auto()
    WATCHDOG_LIMIT = auto()
    FORK = auto()
    RUN_TIME = auto()
    CIRCUMSTANCES = auto()
    ERROR_CODE = auto()
    NOTHING = auto()


@dataclass(frozen=True)
class Verdict:
    basis: Basis
    confidence: str
    summary: str
    evidence: list[str]
    advice: list[str]
    suspects: list[Call] = field(default_factory=list)
    unseen: list[str] = field(default_factory=list)
    # Whether the suspects' launches count as failures of their size.
    blames: bool = False
    # Whether the guilty kernel hides among the suspects, so that more incidents can single it out.
    is_ranked: bool = False
    # Whether it rests on cltrace having seen all the work on the queue.
    assumes_all_work_seen: bool = False
    action: str | None = None  # where it is not the cause's usual one


@dataclass(frozen=True)
class Cause:
    name: str
    title: str
    rule: Callable[[Case], Verdict | None]
    action: str  # the usual one. Whatever the cause, a process that has lost its device restarts
    # Whether a call that was refused only bore the news, and is no failure of its own size.
    is_on_device: bool = False
    is_about_memory: bool = False  # or may be, so that what has been growing is evidence
