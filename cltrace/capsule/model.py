"""A capsule's manifest, version 1. The recorder writes it in native/debug/manifest.c.

The file begins with the magic `CLCAPSUL`, and then three little-endian 64-bit numbers: the format's
version, and the offset and size of the manifest, which is JSON. Source files and the contents of
memory lie elsewhere in the file, each at an `offset` with a `size`. They may overlap, and the file
may have holes and bytes that nothing refers to. Unknown fields are ignored, and checks.py has the
largest sizes that a reader takes. The recorder holds an exclusive flock while the launch is in
flight.

Capsules of release 0.1.0 lack `strays`, `functions`, `macros`, `svm`, a memory's `address` and
`is_guarded`, and an examination's `macros` and `doubt`.
"""

from dataclasses import dataclass, field

from cltrace.recording.model import Device, Site
from cltrace.recording.source import SourcePlace, Stray
from cltrace.text import format_site

SUFFIX = ".capsule"
# How the launch went on its own device. It is unfinished if the process ended during it.
COMPLETED, OVERRUN, FAILED, UNFINISHED = "completed", "overrun", "failed", "unfinished"
GLOBAL, CONSTANT, LOCAL, PRIVATE = "global", "constant", "local", "private"
NULL, SVM = "null", "svm"  # a finding's space may also be one of these
GUARD_BYTES = 4096  # at each end of a buffer that has guard zones
# The causes of findings, the gravest first.
BUFFER_OVERRUN, MISALIGNED_ACCESS = "buffer_overrun", "misaligned_access"
BARRIER_DIVERGENCE = "barrier_divergence"
DATA_RACE, UNINITIALISED_VALUE = "data_race", "uninitialised_value"
NON_FINITE = "non_finite"
# Where NaN or Inf came from. With any other source, only a replay can show that it made them.
BY_KERNEL, BY_SCALAR, BY_UPLOAD = "kernel", "scalar", "upload"
BY_UNTYPED = "untyped"  # the kernel, or an input such as a struct, whose floats cannot be counted
OPERATION, STORE, MEANT = "operation", "store", "meant"


@dataclass(frozen=True)
class Extent:
    """Bytes of the capsule's file."""

    offset: int
    size: int


@dataclass(frozen=True)
class AddressRange:
    address: int
    size: int


@dataclass(frozen=True)
class Include:
    line: int  # of the #include, from 1
    file: int  # its place in `Launch.files`


@dataclass(frozen=True)
class SourceFile:
    name: str  # as the #include spells it, and so no safe path; empty for the program's own text
    text: Extent
    includes: list[Include] = field(default_factory=list)  # those that were found


@dataclass(frozen=True)
class Image:
    """In OpenCL's own numbers. Its contents have no padding between rows or slices."""

    type: int
    channel_order: int
    channel_type: int
    region: list[int]  # as clEnqueueReadImage takes it for the whole image


@dataclass(frozen=True)
class Sampler:
    normalized: int
    addressing: int
    filter: int


@dataclass(frozen=True, kw_only=True)
class Placed:
    site: Site | None = None
    user_site: Site | None = None

    @property
    def where(self) -> str | None:
        return format_site(*(str(site) if site else None for site in (self.site, self.user_site)))


@dataclass(frozen=True)
class SavedMemory(Placed):
    """A buffer, an image, or SVM from the pointer on. Its place is where it was made."""

    size: int
    allocation: int  # arguments with the same one share memory, where their ranges overlap
    origin: int = 0  # within that allocation
    flags: int = 0  # only CL_MEM_READ_ONLY or CL_MEM_WRITE_ONLY
    image: Image | None = None
    contents: Extent | None = None  # from before the launch; None if they were not saved
    is_guarded: bool = False  # it had guard zones, which `Launch.overruns` tells of
    address: int | None = None  # the pointer, if it is SVM
    element: str | None = None  # the type of its numbers, such as `float`


@dataclass(frozen=True)
class Argument:
    """Of the last four, one is set; or none, for a null pointer or where `unsaved` says why."""

    name: str | None = None  # this and the next three are unknown for a program without source
    type: str | None = None  # as the driver gives it, such as `float4*` or `image2d_t`
    space: str | None = None
    is_const: bool = False
    unsaved: str | None = None  # such as "a pipe"
    value: str | None = None  # a scalar's bytes, in hexadecimal
    local_bytes: int | None = None
    sampler: Sampler | None = None
    memory: SavedMemory | None = None

    @property
    def is_null(self) -> bool:
        kinds = (self.unsaved, self.value, self.local_bytes, self.sampler, self.memory)
        return all(each is None for each in kinds)


@dataclass(frozen=True)
class Finding:
    """A mistake in a kernel's source."""

    cause: str  # one of those above
    position: int | None = None  # of the argument
    space: str | None = None  # of the memory
    access: str | None = None  # read or write
    # How far the furthest access reaches: past the end if positive, before the start if negative.
    bytes_outside: int | None = None
    file: int = 0  # its place in `Launch.files`
    line: int | None = None
    work_item: list[int] | None = None  # its global id
    index: int | None = None  # the furthest, in elements
    length: int | None = None  # of the memory, likewise
    variable: str | None = None  # the memory's name, if the source declares it
    place: SourcePlace | None = None  # `file` and `line`, for people
    # Of a race: its other access, the arguments that are one buffer there, and whether the
    # work-items might be those of one warp, which share volatile local memory.
    other_file: int | None = None
    other_line: int | None = None
    other_place: SourcePlace | None = None
    aliases: tuple[int, ...] = ()
    assumes_lockstep: bool = False
    # Of a barrier: how many work-items of how large a group reached it, if the rest ended.
    reached: int | None = None
    group_size: int | None = None


@dataclass(frozen=True)
class ValueTrace:
    """What a replay showed of a launch's NaN or Inf."""

    how: str = ""  # the line is that of the `operation` or the `store`; or they are `meant`
    file: int = 0
    line: int | None = None
    place: SourcePlace | None = None
    work_item: list[int] | None = None
    has_meant_ones: bool = False  # too
    obstacle: str | None = None  # why there is no line
    fast_math: str = ""  # those of the build's options
    without_fast_math: int | None = None  # how many values are then not finite
    needs_unwritten: bool = False  # they go when the blank buffers hold ordinary numbers


@dataclass(frozen=True)
class NonFinite(Placed):
    """NaN or Inf that may have begun in this launch. Its place is that of their upload."""

    source: str
    position: int  # of the argument that has them
    nans: int
    infinities: int
    carrier: int = 0  # the position of the scalar or untyped input, if that may be their source
    may_be_meant: bool = False  # the source has NAN or its like, or unwritten memory had some
    reads_unwritten: bool = False  # some buffer had been written only in part, or an input never
    blank: list[int] = field(default_factory=list)  # positions of float buffers never written
    trace: ValueTrace | None = None  # added by `cltrace debug`


@dataclass(frozen=True)
class KernelFunction:
    name: str
    file: int
    first_line: int
    last_line: int


@dataclass(frozen=True)
class Examination:
    """What a replay on Oclgrind found, and how much it covered."""

    findings: list[Finding] = field(default_factory=list)  # the gravest first
    groups: int = 0  # of the launch
    groups_run: int = 0  # known to have run to their end
    obstacle: str | None = None  # a sentence on why it could not run, or did not finish
    edges_only: bool = False  # it set out to run only the first and the last group
    on_zeros: bool = False  # they stood in for lost contents, and may be a finding's only cause
    macros: dict[str, str | None] = field(default_factory=dict)  # those that it ran with
    doubt: str | None = None  # a sentence on why it may not have run what the device ran


@dataclass(frozen=True)
class Launch(Placed):
    kernel: str
    global_size: list[int]
    arguments: list[Argument]
    local_size: list[int] | None = None
    global_offset: list[int] | None = None
    options: str = ""  # as they were given to the build, with any -I
    files: list[SourceFile] = field(default_factory=list)  # the program first; none for a binary
    device: Device = field(default_factory=Device)
    outcome: str = UNFINISHED
    overruns: list[Finding] = field(default_factory=list)  # that guard zones showed
    strays: list[Stray] = field(default_factory=list)  # that the checked kernel showed
    is_checked_in_full: bool = False  # so there were no others
    non_finite: NonFinite | None = None
    is_kept: bool = False  # by --keep, whatever is found
    functions: list[KernelFunction] = field(default_factory=list)  # the kernel, and its callees
    # What the device's compiler has for the macros that the source tests; None if not defined.
    macros: dict[str, str | None] = field(default_factory=dict)
    contents_lost: str | None = None  # why some memory has none, such as "above the cap"
    svm: list[AddressRange] = field(default_factory=list)  # the process's live allocations
    recording: str = ""
    call: int = 0  # its id in that recording
    job: int = 0  # likewise
    item: str | None = None
    time_ns: int = 0
    run: str = ""  # tells apart the runs of `cltrace debug` in one folder
    examination: Examination | None = None  # added by `cltrace debug`
