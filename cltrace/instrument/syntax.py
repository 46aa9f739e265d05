"""Clang's parser, and its tree with the few questions that the rewriter asks of it."""

import ctypes
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from clang import cindex
from clang.cindex import CursorKind, TypeKind

from cltrace.instrument.errors import NotRewritable
from cltrace.instrument.macros import Macros

FOLDER = "/cltrace"  # of files that are only in memory
MAIN_FILE = f"{FOLDER}/program.cl"
GLOBAL, LOCAL, CONSTANT, PRIVATE, GENERIC = "global", "local", "constant", "private", "generic"
LITERAL = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""

_SPACES = {1: GLOBAL, 2: LOCAL, 3: CONSTANT, 4: PRIVATE, 5: GENERIC}  # Clang's LangAS
_ARRAYS = (TypeKind.CONSTANTARRAY, TypeKind.INCOMPLETEARRAY)
_VECTORS = (TypeKind.EXTVECTOR, TypeKind.VECTOR)
_HEADERS = Path(cindex.__file__).with_name("native") / "resource" / "include"
_NEED_GENERIC = ("generic_address_space", "pipes", "device_enqueue")
_LITERAL = re.compile(LITERAL)
_SELECTOR = re.compile(r"\s*(\.|->)")


class Error(NamedTuple):
    file: str
    line: int
    offset: int
    text: str


def has_generic_pointers(macros: Macros) -> bool:
    version = language_version(macros)
    return version == 200 or (version > 200 and bool(macros["__opencl_c_generic_address_space"]))


def language_version(macros: Macros) -> int:
    """Such as 120. The macro is missing before OpenCL C 1.2."""
    given = macros["__OPENCL_C_VERSION__"] or ""
    return int(given) if given.isdecimal() else 110


def dialect(macros: Macros) -> list[str]:
    """The arguments that make Clang take the language of the compiler which has these macros."""
    version = min(language_version(macros), 300)
    lacking = [name for name in ("cl_khr_fp16", "cl_khr_fp64") if macros[name] is None]
    lacking += ["__opencl_c_fp64"] * ("cl_khr_fp64" in lacking)
    lacking += [] if has_generic_pointers(macros) else [f"__opencl_c_{x}" for x in _NEED_GENERIC]
    return [
        "-xcl",
        f"-cl-std=CL{version // 100}.{version // 10 % 10}",
        "--target=spir" if macros["__SIZEOF_POINTER__"] == "4" else "--target=spir64",
        "-Xclang",
        "-cl-ext=+all" + "".join(f",-{name}" for name in lacking),
        "-nostdinc",
        f"-isystem{_HEADERS}",
        "-Wno-everything",
        "-ferror-limit=0",
    ]


def parse(files: Mapping[str, bytes], arguments: Sequence[str]) -> tuple[Any, list[Error]]:
    """Of `MAIN_FILE`, which is among the files."""
    try:
        unit = cindex.Index.create().parse(MAIN_FILE, list(arguments), list(files.items()))
    except cindex.TranslationUnitLoadError as error:
        raise NotRewritable("Clang's parser crashed on its source") from error
    errors = [
        Error(str(each.location.file), each.location.line, each.location.offset, each.spelling)
        for each in unit.diagnostics
        if each.severity >= cindex.Diagnostic.Error
    ]
    return unit, errors


@cache
def _function(name: str, returns: Any, *takes: Any) -> Any:
    """One of libclang's that its bindings leave out."""
    return ctypes.CFUNCTYPE(returns, *takes)((name, cindex.conf.lib))


def _offset(location: Any) -> int:
    """Within a macro's argument, that of the argument. The bindings give that of the macro."""
    offset, pointer = ctypes.c_uint(), ctypes.c_void_p
    find = _function("clang_getFileLocation", None, cindex.SourceLocation, *[pointer] * 4)
    find(location, None, None, None, ctypes.byref(offset))
    return offset.value


class Type:
    def __init__(self, given: Any) -> None:
        self._given = given  # a typedef may lower the alignment
        self._type = given.get_canonical()
        self.kind = self._type.kind

    @property
    def is_array(self) -> bool:
        return self.kind in _ARRAYS

    @property
    def is_vector(self) -> bool:
        return self.kind in _VECTORS

    @property
    def lane(self) -> "Type":
        """Of a vector; or itself."""
        return Type(self._type.element_type) if self.is_vector else self

    @property
    def lanes(self) -> int:
        return int(self._type.element_count) if self.is_vector else 1

    @property
    def is_record(self) -> bool:
        return bool(self.kind == TypeKind.RECORD)

    @property
    def is_opaque(self) -> bool:
        """An image, a sampler, an event or their like."""
        return bool(self.kind.name.startswith("OCL"))

    @property
    def is_narrow_integer(self) -> bool:
        return self.kind in (TypeKind.INT, TypeKind.UINT)

    @property
    def is_signed(self) -> bool:
        return bool(self.kind == TypeKind.INT)

    @property
    def is_const(self) -> bool:
        return bool(self._type.is_const_qualified())

    @property
    def is_volatile(self) -> bool:
        return bool(self._type.is_volatile_qualified())

    @property
    def size(self) -> int:
        return max(int(self._type.get_size()), 0)

    @property
    def alignment(self) -> int:
        return max(int(self._given.get_align()), 1)

    @property
    def length(self) -> int:
        """Of an array or a vector."""
        return int(self._type.element_count) if self.is_vector else int(self._type.get_array_size())

    @property
    def space(self) -> str:
        return _SPACES.get(self._type.get_address_space(), PRIVATE)

    @property
    def element(self) -> "Type":
        """Of a pointer or an array."""
        if self.is_array:
            return Type(self._type.element_type)
        given = self._given
        while given.kind in (TypeKind.TYPEDEF, TypeKind.ELABORATED):
            given = given.get_declaration().underlying_typedef_type
        return Type((given if given.kind == TypeKind.POINTER else self._type).get_pointee())

    @property
    def target_space(self) -> str:
        """Of a pointer. An array's own qualifiers are those of its elements."""
        return self.space if self.is_array else self.element.space

    @property
    def innermost(self) -> "Type":
        return self.element.innermost if self.is_array else self


class Node:
    """`source` has a character for each byte, so that Clang's offsets fit it."""

    def __init__(self, cursor: Any, source: str) -> None:
        self.cursor, self.source = cursor, source
        self.kind = cursor.kind

    @cached_property
    def children(self) -> list["Node"]:
        found = (Node(each, self.source) for each in self.cursor.get_children())
        kept = [x for x in found if not (x.kind.is_reference() or x.kind.is_attribute())]
        is_shortened_choice = self.kind == CursorKind.UNEXPOSED_EXPR and len(kept) == 4
        if is_shortened_choice and kept[0].start == kept[2].start:  # `a ?: b` has `a` three times
            return [kept[0], kept[3]]
        return kept

    def walk(self) -> Iterator["Node"]:
        waiting = [self]
        while waiting:
            yield (node := waiting.pop())
            waiting += node.children

    @cached_property
    def start(self) -> int:
        return _offset(self.cursor.extent.start)

    @cached_property
    def end(self) -> int:
        """Clang leaves out the last parenthesis of a vector that is made of one value."""
        end = _offset(self.cursor.extent.end)
        code = _LITERAL.sub("", self.source[self.start : end])
        for _ in range(code.count("(") - code.count(")")):
            end = self.source.index(")", end) + 1
        return end

    @property
    def name_start(self) -> int:
        return _offset(self.cursor.location)

    @property
    def text(self) -> str:
        return self.source[self.start : self.end]

    @cached_property
    def name(self) -> str:
        return str(self.cursor.spelling)

    @cached_property
    def type(self) -> Type:
        return Type(self.cursor.type)

    @cached_property
    def declaration(self) -> "Node":
        """Of the variable that it names."""
        return Node(self.cursor.referenced, self.source)

    @cached_property
    def callee(self) -> "Node | None":
        """The definition of the function that it calls, unless that is built in."""
        named = self.children[0].bare.cursor.referenced if self.children else None
        definition = named and named.get_definition()
        is_own = definition and str(definition.location.file) == MAIN_FILE
        return Node(definition, self.source) if is_own else None

    @property
    def parameters(self) -> list["Node"]:
        return [each for each in self.children if each.kind == CursorKind.PARM_DECL]

    @property
    def initialiser(self) -> "Node | None":
        find = _function("clang_Cursor_getVarDeclInitializer", cindex.Cursor, cindex.Cursor)
        return None if find(self.cursor).is_null() else self.children[-1]

    @cached_property
    def operator(self) -> str:
        if self.kind in (CursorKind.BINARY_OPERATOR, CursorKind.COMPOUND_ASSIGNMENT_OPERATOR):
            return self.name
        if self.kind != CursorKind.UNARY_OPERATOR:
            return ""
        number = _function("clang_getCursorUnaryOperatorKind", ctypes.c_int, cindex.Cursor)
        return {1: "x++", 2: "x--", 3: "++x", 4: "--x", 5: "&x", 6: "*x"}.get(
            number(self.cursor), "other"
        )

    @property
    def assigns(self) -> bool:
        is_compound = self.kind == CursorKind.COMPOUND_ASSIGNMENT_OPERATOR
        return bool(is_compound or self.operator == "=")

    @property
    def steps(self) -> bool:
        return self.operator in ("x++", "x--", "++x", "--x")

    @cached_property
    def selector(self) -> str:
        """`.` or `->`, if it selects a member, or a vector's components."""
        if self.kind == CursorKind.MEMBER_REF_EXPR:
            return "->" if self.children[0].is_pointer else "."
        if self.kind != CursorKind.UNEXPOSED_EXPR or len(self.children) != 1:
            return ""
        (base,) = self.children
        if not (base.type.element if base.is_pointer else base.type).is_vector:
            return ""
        found = _SELECTOR.match(self.source, base.end, self.end)
        return found[1] if found else ""

    @property
    def is_anonymous_member(self) -> bool:
        is_member = self.kind == CursorKind.MEMBER_REF_EXPR
        return bool(is_member and not self.name.isidentifier())

    @property
    def is_access(self) -> bool:
        """A subscript, a `*` or a selection."""
        is_subscript = self.kind == CursorKind.ARRAY_SUBSCRIPT_EXPR
        return bool(is_subscript or self.operator == "*x" or self.selector)

    @property
    def is_conversion(self) -> bool:
        """One that the source does not spell."""
        if self.kind != CursorKind.UNEXPOSED_EXPR or len(self.children) != 1:
            return False
        return (self.start, self.end) == (self.children[0].start, self.children[0].end)

    @cached_property
    def bare(self) -> "Node":
        """Without parentheses and conversions."""
        is_wrapper = self.kind == CursorKind.PAREN_EXPR or self.is_conversion
        return self.children[-1].bare if is_wrapper else self

    @cached_property
    def is_array(self) -> bool:
        """Clang gives an array's type also to a parameter that is spelled as one, and its sums."""
        if not self.type.is_array:
            return False
        if self.kind == CursorKind.PAREN_EXPR:
            return self.children[0].is_array
        if self.kind == CursorKind.DECL_REF_EXPR:
            return self.declaration.is_array
        return self.operator == "*x" or self.kind in (
            CursorKind.VAR_DECL,
            CursorKind.MEMBER_REF_EXPR,
            CursorKind.ARRAY_SUBSCRIPT_EXPR,
            CursorKind.STRING_LITERAL,
            CursorKind.COMPOUND_LITERAL_EXPR,
        )

    @property
    def is_pointer(self) -> bool:
        return self.type.kind == TypeKind.POINTER or (self.type.is_array and not self.is_array)
