"""What the rewriter makes of source as people write it. No driver is needed."""

import re

import pytest

from cltrace.instrument.errors import NotRewritable
from cltrace.instrument.kernels import ParsedProgram
from cltrace.instrument.macros import names_to_ask
from cltrace.instrument.preprocess import preprocess
from cltrace.instrument.program import File, program_of

KERNEL = "kernel void k(global int *a) { a[0] = 1; }"


def prepared(text, options="", header=None, **device):
    text = text if isinstance(text, bytes) else text.encode()
    files = [File("", text, {1: 1, 3: 1} if header else {})]
    files += [File("h.h", header.encode(), {})] if header else []
    program = program_of(files, options)
    return program, dict.fromkeys(names_to_ask(program)) | {"__OPENCL_C_VERSION__": "120"} | device


def expanded(*given, **named):
    text = preprocess(*prepared(*given, **named)).text
    return " ".join(re.findall(r'"[^"]*"|\w+|[-+]+|\S', text))


@pytest.mark.parametrize(
    ("source", "result"),
    [
        ("#define N(x) -x\nN(-y)", "- - y"),
        ("#define M -1\n#define F(x) x\nF(-M)", "- - 1"),
        ("#define A B\n#define B(x) [x]\nA(1)", "[ 1 ]"),
        ("#define CAT(a, b) a##b\nCAT(float, 4)", "float4"),
        ('#define S(x) #x\nS(a+b) "S(c) // d"', '"a+b" "S(c) // d"'),
        ("#define L 1 + \\\n 2 /* a\n b */ + 3\nL __LINE__", "1 + 2 + 3 4"),
        ("#define F(x) x\nf(a,\n#if 0\n don't (\n#else\n F(b)\n#endif\n)", "f ( a , b )"),
        ("#define N 4\n#pragma unroll N\nx", "# pragma unroll 4 x"),
        ('#define U _Pragma("unroll")\nU x', '_Pragma ( "unroll" ) x'),
        ("#define N 4\n#define S(x) #x\n#define X(x) S(x) -x\nX(-N+N)", '"-4+4" - - 4 + 4'),
        ("#line 70\n__LINE__", "70"),
        ("#if 0 && __has_builtin(x)\n#endif\nFLT_MAX", "FLT_MAX"),
    ],
)
def test_macros_expand_as_a_compiler_s_do(source, result):
    assert expanded(source) == result


def test_the_device_s_macros_and_the_options_choose_the_branch():
    source = "#if defined(cl_khr_fp64) && WIDTH > 2\nwide\n#elif defined(__SPIR__)\nclang\n#endif"

    assert expanded(source, "-D WIDTH=4", cl_khr_fp64="1") == "wide"
    assert expanded(source, "-D WIDTH=4") == ""


def test_the_device_is_asked_what_it_has():
    source = "#if __has_builtin(one)\nfirst\n#endif\n#if __has_builtin( two )\nsecond\n#endif"

    assert (
        expanded(source, cltrace__has_builtin__one="1", cltrace__has_builtin__two="2") == "second"
    )


def test_an_option_for_constants_chooses_the_same_overload():
    source = """
        __attribute__((overloadable)) void f(global int *a, double x) { *a = 1; }
        __attribute__((overloadable)) void f(global int *a, float x) { *a = 2; }
        kernel void k(global int *a) { int clt = 0; (f)(a, 0.5); }
    """
    given = prepared(source, "-cl-single-precision-constant", cl_khr_fp64="1")

    assert [each.line for each in ParsedProgram(*given).twin("k").sites] == [3]


def test_a_header_can_be_included_twice_and_keeps_its_lines():
    given = prepared('#include "h.h"\n#define T two\n#include "h.h"\n\nlast', header="\nT")
    result = preprocess(*given)

    assert result.text.split() == ["T", "two", "last"]
    assert [result.place(result.text.index(x)) for x in ("two", "last")] == [(1, 2), (0, 5)]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("latin-1"),
        lambda text: text.encode() + b"\0",
    ],
)
def test_source_as_people_save_it_has_the_same_lines(saved):
    source = '// café\nkernel void k(global int *a) {\n printf("é"); /* ü */\n a[1] = 1;\n}'

    twin = ParsedProgram(*prepared(saved(source))).twin("k")

    assert twin.sites == [(0, 4, "k", "write")]


def test_a_function_that_clang_refuses_costs_only_the_kernels_that_call_it():
    source = f"int odd(int x) {{\n return x +; }}\nkernel void other() {{ odd(1); }}\n{KERNEL}"
    program = ParsedProgram(*prepared(source))

    assert program.twin("k").gaps == []
    with pytest.raises(NotRewritable, match=r"Clang cannot parse its source \(line 2: expected"):
        program.twin("other")


@pytest.mark.parametrize(
    ("source", "why"),
    [
        (f"#if __has_builtin(x)\n#endif\n{KERNEL}", "tests __has_builtin"),
        (f"#define g(x) x\ng(1\n#if 0\n#endif\n)\n{KERNEL}", "line 2 has a directive in"),
        ("kernel void k(global int *a) { *a = *((int[]){1} + *a); }", "compound literal"),
        (f'\n#include "lost.h"\n{KERNEL}', r'line 2: the capsule lacks "lost.h"'),
        ("kernel void other() {}", "does not find it"),
    ],
)
def test_a_refusal_says_why(source, why):
    with pytest.raises(NotRewritable, match=why):
        ParsedProgram(*prepared(source)).twin("k")


@pytest.mark.parametrize(
    ("body", "gap"),
    [
        ("int own[2], *both[] = {own}; a[0] = both[0][1];", "private pointers that it keeps"),
        ("int4 v = 0; a[0] = v[a[1]];", "subscripts of vectors"),
        ("a[0] = intel_sub_group_block_read((global uint *)a);", "its calls of intel_sub_group"),
    ],
)
def test_what_is_not_checked_is_told(body, gap):
    source = (
        f"uint intel_sub_group_block_read(global uint *); kernel void k(global int *a) {{{body}}}"
    )

    (told,) = ParsedProgram(*prepared(source)).twin("k").gaps

    assert told.startswith(gap)


def test_kernels_may_be_declared_first_and_call_one_another():
    source = """
        kernel void k(global int *a);
        __attribute__((reqd_work_group_size(1, 1, 1))) kernel void inner(global int *a) { *a = 1; }
        inline void nothing(void) {}
        kernel void k(global int *a) { nothing(); return inner(a); }
    """
    twin = ParsedProgram(*prepared(source)).twin("k")

    assert [(each.function, each.line) for each in twin.sites] == [("inner", 3)]


def test_a_generated_sum_of_many_terms():
    source = f"kernel void k(global int *a) {{ a[0] = {' + '.join(['a[1]'] * 600)}; }}"

    assert len(ParsedProgram(*prepared(source)).twin("k").sites) == 2
