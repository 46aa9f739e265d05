"""What of a capsule reaches a compiler."""

import pytest

from cltrace.capsule.file import Capsule
from cltrace.instrument.options import sift
from cltrace.replay.program import prepare
from tests.support.capsules import make_capsule


def test_only_listed_options_reach_the_driver():
    options = sift(
        '-I "/a b" -I/c -cl-mad-enable -Xclang -load x.so -cl-std=CL2.0 -include /etc/x @more '
        "-cl-nv-maxrregcount=32 -cl-mad-enable=x"
    )
    assert options.for_platform("Portable Computing Language") == [
        "-cl-mad-enable",
        "-cl-std=CL2.0",
    ]
    assert options.for_platform("NVIDIA CUDA")[2:] == ["-cl-nv-maxrregcount=32"]
    assert " ".join(options.refused) == "-Xclang -load x.so -include /etc/x @more -cl-mad-enable=x"


def test_macros_become_single_lines_of_source():
    options = sift(
        '-DA -D B=2 -DC="x -o y" -DF(a,b)=a+b -UB -DS=\\"s\\" -DE= "-DN=1\n#error" -DT=\\'
    )
    assert (options.flags, options.refused) == ([], [])
    assert options.directives == [
        "#define A 1",
        "#define B 2",
        "#define C x -o y",
        "#define F(a,b) a+b",
        "#undef B",
        '#define S "s"',
        "#define E",
        "#define N 1 #error",
        "#define T",
    ]


def prepared(tmp_path, text, **headers):
    headers = {f"{name}.h": header for name, header in headers.items()}
    with Capsule(make_capsule(tmp_path / "a", f"{text}\nvoid k", (1,), headers=headers)) as capsule:
        return prepare(capsule)


@pytest.mark.parametrize(
    "directive",
    [
        '#include "/a"',
        "  #  include<../a>",
        "#include NAME",
        '#include_next "/a"',
        '#import "/a"',
        '#embed "/a"',
        '%:include "/a"',
        '??=include "/a"',
        '/* a\n */ #/**/include "/a"',
        '#inc\\\nlude "/a"',
        '#\\\ninclude "/a"',
    ],
)
def test_an_include_that_the_capsule_lacks_reads_no_file(tmp_path, directive):
    source = prepared(tmp_path, directive).source
    assert "error the capsule lacks" in source
    assert "lude" not in source
    assert source.splitlines().index("void k") == directive.count("\n") + 1


def test_text_that_only_looks_like_an_include_stays(tmp_path):
    text = 'printf("#include <a>");\n#define included 1\n#pragma unroll'
    assert prepared(tmp_path, text).source == f"{text}\nvoid k\n"


def test_a_changed_header_changes_the_program_for_a_drivers_cache(tmp_path):
    one, two = (prepared(tmp_path, '#include "a.h" // a', a=text) for text in ("1", "2"))
    assert one.source != two.source
    assert one.source.startswith(f'#include "{next(iter(one.headers))}" // a\n')
