"""What is learnt of one kernel while it, and the functions that it calls, are rewritten."""

from cltrace.instrument import runtime
from cltrace.instrument.errors import NotRewritable
from cltrace.instrument.macros import Macros
from cltrace.instrument.preprocess import Expanded
from cltrace.instrument.syntax import CONSTANT, GLOBAL, LOCAL, Node, has_generic_pointers
from cltrace.instrument.tables import Memory, Site

CONTEXT = "clt_own"


class Survey:
    def __init__(self, expanded: Expanded, macros: Macros, has_global_variables: bool) -> None:
        self.has_global_variables = has_global_variables
        self._expanded = expanded
        self._has_generic_pointers = has_generic_pointers(macros)
        self.is_for_intel_cpu = macros.get("cl_intel_vec_len_hint") is not None
        self.is_for_pocl = macros.get("POCL_DEVICE_ADDRESS_BITS") is not None
        self.sites: dict[Site, int] = {}
        self.memories = [Memory(None), Memory("null"), Memory("svm", element_bytes=1)]
        self._numbers: dict[Memory, int] = {}
        self.functions: list[Node] = []  # that are called
        self._names: dict[int, str] = {}
        self.gaps: dict[str, None] = {}
        self.guesses = False  # at some pointer's origin
        self.may_meet_strangers = False

    def promised_alignment(self, space: str) -> int:
        """What the twin gives the arrays that it declares. Programs cast those to wider types, and
        compilers let them. Only in a GPU's local memory does their real address count."""
        is_cpu = self.is_for_pocl or self.is_for_intel_cpu
        return 64 if is_cpu else 0 if space == LOCAL else 16

    def site(self, node: Node, function: str, access: str) -> int:
        site = Site(*self._expanded.place(node.start), function, access)
        if len(self.sites) == 2**runtime.SITE_BITS:
            raise NotRewritable("it has too many lines")
        return self.sites.setdefault(site, len(self.sites))

    def memory(self, memory: Memory) -> int:
        if len(self.memories) == 2**runtime.MEMORY_BITS:
            raise NotRewritable("it has too many arrays")
        if memory not in self._numbers:
            self._numbers[memory] = len(self.memories)
            self.memories.append(memory)
        return self._numbers[memory]

    def checked_name(self, function: Node) -> str:
        """Overloads each get one of their own."""
        if function.name_start not in self._names:
            self._names[function.name_start] = f"clt_{len(self._names)}_{function.name}"
            self.functions.append(function)
        return self._names[function.name_start]

    def address(self, pointer: str, space: str = GLOBAL) -> str:
        """As a number. Where pointers can be generic, it is the generic pointer's."""
        is_generic = self._has_generic_pointers and space != CONSTANT
        return f"(ulong)(size_t){'(const volatile void *)' * is_generic}({pointer})"
