"""Which macros a device's compiler is asked about, and what becomes of its answers."""

import pytest

from cltrace.instrument.conditions import conditions_of, directives_for
from cltrace.instrument.options import sift
from cltrace.instrument.program import Program


def conditions(*files, options=""):
    return conditions_of(Program("", {}, sift(options), [each.split("\n") for each in files], []))


@pytest.mark.parametrize(
    ("source", "macros"),
    [
        ("kernel void k() { int A = B; }", ""),
        ("#ifdef A\nx\n#elif B > 0x1Fu && !defined(C)\ny\n#endif", "A B C"),
        ("  #  if /* B */ A \\\n || C // D\nx\n#endif", "A C"),
        ('/*\n#if A\n*/ constant char *s = "/*";\n%:ifndef B\nx\n#endif', "B"),
        ("#define A (B + F(2))\n#define F(x) C\n#define B A\n#if A\nx\n#endif", "A B C F"),
        ("#define A as_float\n#if defined A\nx\n#endif\n#ifdef A\nx\n#endif", "A"),
        ("#ifndef __MY_H\n\n#define __MY_H\nx\n#endif", ""),
        ("#ifndef TILE\n#define TILE 8\n#endif", "TILE"),
        ("#if __OPENCL_C_VERSION__ < 120\n#pragma OPENCL EXTENSION a: enable\n#endif", ""),
        ("int each = __OPENCL_VERSION__ >= 200 ? 1 : 4;", "__OPENCL_VERSION__"),
    ],
)
def test_the_macros_that_decide_branches(source, macros):
    assert conditions(source).macros == macros.split()


def test_headers_count_and_options_answer_for_themselves():
    found = conditions("#if A || B\nx\n#endif", "#ifdef C\ny\n#endif", options="-DA=D -U B")

    assert found.macros == ["C", "D"]


def test_a_user_s_own_switches_are_not_taken_for_a_compiler_s():
    found = conditions("#if DEBUG || __cplusplus || __AMD__ || cl_khr_fp16 || __has_builtin(x)\ny")

    assert (found.of_compilers, found.operators) == (["__AMD__", "cl_khr_fp16"], ["__has_builtin"])


def test_only_numbers_reach_the_compiler():
    answers = {"A": None, "B": "(1 << 3u)", "C": "_cl_min", "D": '1\n#include "/etc/passwd"'}

    assert directives_for(answers).split("\n") == [
        "#undef A",
        *("#undef B", "#define B (1 << 3u)"),
        *("#ifndef C", "#define C C", "#endif"),
        *("#ifndef D", "#define D D", "#endif"),
    ]
