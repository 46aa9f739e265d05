"""The program that asks a device's compiler about macros. It holds none of the user's source."""

import re
from collections.abc import Iterable

from cltrace.instrument.conditions import conditions_of
from cltrace.instrument.program import Program

Macros = dict[str, str | None]  # None for one that is not defined

KERNEL, ANSWER_BYTES = "cltrace_answer", 2**16
# These say which compiler it is, and which language it speaks.
DIALECT = (
    "POCL_DEVICE_ADDRESS_BITS",
    "__OPENCL_C_VERSION__",
    "__SIZEOF_POINTER__",
    "__opencl_c_generic_address_space",
    "cl_intel_vec_len_hint",
    "cl_khr_fp16",
    "cl_khr_fp64",
)
_QUESTION = """\
#ifdef {0}
"{0}=" CLTRACE_EXPANDED({0}) "\\n"
#else
"{0}\\n"
#endif
"""
# A test such as __has_builtin(x) is asked as a macro, cltrace__has_builtin__x: 1 + its value.
_TEST = re.compile(r"\b(__has_(?:builtin|attribute|extension|feature)) *\( *(\w+) *\)")
_TEST_S_NAME = re.compile(r"cltrace(__has_[a-z]+)__(\w+)")
_TEST_S_QUESTION = """\
#ifdef {1}
#if {1}({2})
#define {0} 2
#else
#define {0} 1
#endif
#endif
"""
_SOURCE = """\
#define CLTRACE_TEXT(x) #x
#define CLTRACE_EXPANDED(x) CLTRACE_TEXT(x)
__constant char answers[] =
{questions}"";
__kernel void {kernel}(__global char *out) {{
    for (size_t i = 0; i < sizeof(answers) && i < {room}; i++) out[i] = answers[i];
}}
"""


def names_to_ask(program: Program) -> list[str]:
    conditions = conditions_of(program)
    texts = (program.source, *program.headers.values())
    tests = (f"cltrace{test}__{name}" for text in texts for test, name in _TEST.findall(text))
    return sorted({*DIALECT, *conditions.macros, *conditions.around_pragmas, *tests})


def definition_of_test(test: str) -> str:
    """To reach one that the device was not asked about is an error."""
    return f"#define {test}(x) (cltrace{test}__##x ? cltrace{test}__##x - 1 : 1 / 0)"


def _question(name: str) -> str:
    test = _TEST_S_NAME.fullmatch(name)
    return (_TEST_S_QUESTION.format(name, *test.groups()) if test else "") + _QUESTION.format(name)


def question(names: Iterable[str]) -> str:
    """One work-item of its kernel writes the answer, which ends in a zero byte."""
    questions = "".join(map(_question, names))
    return _SOURCE.format(questions=questions, kernel=KERNEL, room=ANSWER_BYTES)


def read_answer(answer: str) -> Macros:
    lines = (line.partition("=") for line in answer.split("\n") if line)
    return {name: value if is_defined else None for name, is_defined, value in lines}
