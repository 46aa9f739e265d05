"""Where the recorder could not see, in words. Every reader passes these on."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from cltrace.recording import layout
from cltrace.recording.model import Library, Process
from cltrace.text import plural

_MAX_LIBRARIES = 16
_REASONS = {
    "loader": "{} was opened by name, through ctypes or dlopen, and has not taken cltrace's "
    "layer, so calls made that way are not recorded",
    "late": "{} was found only after it may have made calls, so its first ones may be missing",
    "imports": "The imports of {} could not be rebound, so its calls may not be recorded",
    "extension": "The program fetched {} by address, so the work that it enqueues is not recorded",
    "argument": "The program fetched {} by address, so the arguments that it sets are not recorded",
    "cut": "{} ended early, since its disk was full or failing, so later calls are not recorded",
}
_NO_REASON = "{} was loaded, and enqueues work that cltrace does not see"

NO_RECORDING = (
    "The program made no OpenCL call, or has made none so far.",
    "CLTRACE_DISABLE was set.",
    'The recorder could not start: look for a line that begins with "cltrace:" on its stderr.',
    "The program is not Python, or calls OpenCL through ctypes, and its loader ignores "
    "OPENCL_LAYERS, as the CUDA toolkit's and ROCm's do.",
    "It recorded to another folder: compare --dir and CLTRACE_DIR.",
)


def describe_library(library: Library) -> str:
    """A clause, with no full stop."""
    return _REASONS.get(library.reason, _NO_REASON).format(library.name)


def describe_unrecorded(calls: int) -> str:
    return f"{plural(calls, 'call')} ran unrecorded"


@dataclass
class BlindSpots:
    """Of one process."""

    app: str
    libraries: list[Library] = field(default_factory=list)
    unrecorded_calls: int = 0
    wall_ns: int = field(default=0, compare=False)  # when it was last known to run
    pid: int = 0
    file_uid: int | None = None
    lost_names: int = 0
    hazards_are_full: bool = False  # all that a recorder which counts no lost ones tells
    lost_hazards: int = 0  # cases
    lost_possible_hazards: int = 0
    # Only reading its records tells the rest.
    unknown_hazards: int = 0
    lost_gravity: str | None = None  # of a failure that is graver than any that could be read
    lost_errors: int = 0
    lost_repeats: int = 0  # of errors that could be read
    may_hide_stall: bool = False
    unknown_ending: str | None = None  # the id of the incident that it may prove to be

    @classmethod
    def of(cls, recording: Process) -> "BlindSpots":
        """As far as the header and the names tell."""
        libraries = list(recording.names.libraries.values())[:_MAX_LIBRARIES]
        if recording.cells.ending.how == "cut":
            libraries.append(Library("The recording", "cut"))
        return cls(
            app=recording.identity.app,
            libraries=libraries,
            unrecorded_calls=recording.cells[layout.UNRECORDED_CALLS],
            wall_ns=recording.cells[layout.WALL_AT_HEARTBEAT],
            pid=recording.identity.pid,
            file_uid=recording.identity.file_uid,
            lost_names=recording.cells[layout.UNNAMED],
            hazards_are_full=len(recording.names.hazards) >= layout.MAX_HAZARDS,
            lost_hazards=recording.cells[layout.HAZARDS_LOST],
            lost_possible_hazards=recording.cells[layout.DOUBTFUL_LOST],
        )

    def __bool__(self) -> bool:
        return self != BlindSpots(self.app, pid=self.pid, file_uid=self.file_uid)

    @property
    def is_cut(self) -> bool:
        return any(library.reason == "cut" for library in self.libraries)

    @property
    def has_lost_failure(self) -> bool:
        return bool(self.lost_gravity or self.lost_errors)


def describe(processes: Iterable[BlindSpots]) -> list[str]:
    """A sentence for each app and blind spot, however many processes had it."""
    clauses: dict[tuple[str, str], None] = {}
    unrecorded: dict[str, int] = {}
    for process in processes:
        clauses.update({(process.app, describe_library(each)): None for each in process.libraries})
        unrecorded[process.app] = unrecorded.get(process.app, 0) + process.unrecorded_calls
    clauses.update({(app, describe_unrecorded(n)): None for app, n in unrecorded.items() if n})
    return [f"{app}: {clause}." for app, clause in clauses]
