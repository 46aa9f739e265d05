"""The program that the recorder starts for a kernel's twin. See native/debug/rewriter.c.

Its input is a line of JSON and the files' bytes. Its output is fields that each end in a zero byte:
`ask`, build options and a program whose answer it needs; or `done`, and those of `_reply`.
It imports little before it has looked in its cache.
"""

import json
import os
import re
import resource
import sys
from typing import Any

from cltrace.debug import twin_cache
from cltrace.instrument import macros
from cltrace.instrument.errors import NO_PARSER, NotRewritable
from cltrace.instrument.program import File, Program, program_of

_MAX_MEMORY_BYTES = 4 * 2**30  # macros can expand without end
# With these, a driver adds options to every build.
_OF_BUILDS = re.compile(r"(POCL|AMD_OCL|CLOVER|RUSTICL|OCLGRIND|CL_CONFIG|IGC)_\w*(FLAG|OPT|FEAT)")


def _program(request: dict[str, Any], texts: bytes) -> Program:
    files = [
        File(
            file["name"],
            texts[file["text"]["offset"] :][: file["text"]["size"]],
            {each["line"]: each["file"] for each in file["includes"]},
        )
        for file in request["files"]
    ]
    return program_of(files, request["options"])


def _options(words: list[str]) -> str:
    """A warning would go to the program's stderr."""
    kept = [each for each in words if each != "-Werror"]
    return " ".join([*(f'"{each}"' if " " in each else each for each in kept), "-w"])


def _members(**fields: object) -> str:
    """Those of a JSON object, for the recorder to put among its own."""
    return json.dumps(fields)[1:-1]


def _reply(program: Program, kernel: str, answers: macros.Macros) -> list[str]:
    """What goes into capsules; what is not checked; and for a twin, how to build and read it."""
    try:
        from cltrace.instrument.kernels import ParsedProgram
        from cltrace.instrument.strays import site_fields

        twin = ParsedProgram(program, answers).twin(kernel)
    except ModuleNotFoundError:
        return [_members(macros=answers), NO_PARSER]
    except NotRewritable as error:
        return [_members(macros=answers), str(error)]
    except (RecursionError, MemoryError):
        return [_members(macros=answers), "its source is too large or too deeply nested"]
    spaces = {each.position: each.space for each in twin.memories}
    return [
        _members(macros=answers, functions=[each._asdict() for each in twin.functions]),
        ", ".join(twin.gaps),
        _options(program.options.as_given),
        twin.source,
        "follows" * twin.follows_pointers,
        "".join(f"{spaces[each]} {each}\n" for each in twin.pointers),
        "".join(f"{_members(**site_fields(program, each))}\n" for each in twin.sites),
        "".join(f"{_members(**each._asdict())}\n" for each in twin.memories),
    ]


def _answer(request: dict[str, Any], texts: bytes) -> bytes:
    answer = request.pop("answer")
    settings = sorted(each for each in os.environ.items() if _OF_BUILDS.match(each[0]))
    entry = twin_cache.Entry(repr((request, settings)).encode(), texts)
    if cached := entry.read():
        return cached
    program = _program(request, texts)
    options = _options(program.options.as_given)
    of_compiler = twin_cache.Entry(repr((request["compiler"], options, settings)).encode())
    known = json.loads(of_compiler.read() or "{}") | macros.read_answer(answer)
    if answer:
        of_compiler.write(json.dumps(known).encode())
    names = macros.names_to_ask(program)
    if unknown := [name for name in names if name not in known]:
        return _joined(["ask", options, macros.question(unknown)])
    reply = _reply(program, request["kernel"], {name: known[name] for name in names})
    whole = _joined(["done", *reply])
    if NO_PARSER not in reply:
        entry.write(whole)
    return whole


def _joined(fields: list[str]) -> bytes:
    return b"".join(each.encode(errors="replace") + b"\0" for each in fields)


def main() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    limit = resource.getrlimit(resource.RLIMIT_DATA)[0]
    if limit == resource.RLIM_INFINITY or limit > _MAX_MEMORY_BYTES:
        resource.setrlimit(resource.RLIMIT_DATA, (_MAX_MEMORY_BYTES, _MAX_MEMORY_BYTES))
    head, _, texts = sys.stdin.buffer.read().partition(b"\n")
    sys.stdout.buffer.write(_answer(json.loads(head.decode(errors="replace")), texts))
    sys.stdout.flush()
    os._exit(0)  # Clang's tree is slow to free
