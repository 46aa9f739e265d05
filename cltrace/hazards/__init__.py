"""Every kind of hazard is a class, with all of that kind's fields, rules and words.

To add a kind:

1. Write a subclass of `HazardFacts`, or of `BufferHazard` if it is about one buffer, or of
   `FoundByReplay`. Give its fields their units in their names.
2. Have the recorder call `hazard_note` with its cause, and read the entry in `from_recorder`.
3. List it here, in docs/hazards.md and in tests/compatibility/interface.txt. The commands, pages,
   metrics and the store take it from this list.
4. Test it in tests/hazards on a real program, beside a healthy twin.
"""

from cltrace.hazards.argument_type import ArgumentType
from cltrace.hazards.base import HazardFacts
from cltrace.hazards.cut_short import CutShort
from cltrace.hazards.double_release import DoubleRelease
from cltrace.hazards.found_by_replay import BarrierDivergence, DataRace, UninitialisedValue
from cltrace.hazards.growing_handles import GrowingHandles
from cltrace.hazards.growing_memory import GrowingMemory
from cltrace.hazards.host_array_changed import HostArrayChanged
from cltrace.hazards.missing_dependency import MissingDependency
from cltrace.hazards.non_finite import NonFiniteValues
from cltrace.hazards.released_buffer import ReleasedBuffer
from cltrace.hazards.repeated_build import RepeatedBuild
from cltrace.hazards.repeated_kernel import RepeatedKernel
from cltrace.hazards.unwritten_buffer import UnwrittenBuffer

_ALL: tuple[type[HazardFacts], ...] = (
    MissingDependency,
    ReleasedBuffer,
    DoubleRelease,
    UnwrittenBuffer,
    HostArrayChanged,
    ArgumentType,
    BarrierDivergence,
    DataRace,
    UninitialisedValue,
    NonFiniteValues,
    CutShort,
    GrowingMemory,
    GrowingHandles,
    RepeatedBuild,
    RepeatedKernel,
)
KINDS = {kind.cause: kind for kind in _ALL}
TITLES = {kind.cause: kind.title for kind in _ALL}
