"""The program that runs a launch once on a real device, with a check at every access."""

from typing import Any

import numpy as np
import pyopencl as cl

from cltrace.capsule.file import Capsule
from cltrace.capsule.model import Argument
from cltrace.instrument import macros
from cltrace.instrument.errors import NO_PARSER, NotRewritable
from cltrace.instrument.program import Program
from cltrace.instrument.strays import REPORT_BYTES, strays_in
from cltrace.instrument.tables import Twin
from cltrace.replay.inside import say
from cltrace.replay.macros import saved_macros
from cltrace.replay.program import as_written
from cltrace.replay.runner import Bench, build, main


def _flags(queue: cl.CommandQueue, program: Program) -> list[str]:
    flags = program.options.for_platform(queue.device.platform.name)
    return [*(each for each in flags if each != "-Werror"), "-w"]


def _run_into(queue: cl.CommandQueue, size: int, launch: Any) -> bytes:
    """`launch` is given a buffer of zeros."""
    contents = np.zeros(size, np.uint8)
    buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=contents)
    launch(buffer)
    cl.enqueue_copy(queue, contents, buffer)
    return contents.tobytes()


def _ask(queue: cl.CommandQueue, program: Program) -> macros.Macros:
    question = macros.question(macros.names_to_ask(program))
    kernel = build(queue, question, _flags(queue, program), macros.KERNEL)
    answer = _run_into(queue, macros.ANSWER_BYTES, lambda out: kernel(queue, (1,), None, out))
    return macros.read_answer(answer.partition(b"\0")[0].decode(errors="replace"))


def _bounds(argument: Argument) -> Any:
    size = argument.memory.size if argument.memory else argument.local_bytes
    return np.array([0, size or 0], np.uint64).tobytes()


def _twin(program: Program, kernel: str, answers: macros.Macros, follows_values: bool) -> Twin:
    try:
        from cltrace.instrument.kernels import ParsedProgram
        from cltrace.instrument.non_finite import NonFiniteValues
    except ModuleNotFoundError as error:
        raise NotRewritable(NO_PARSER) from error
    parsed = ParsedProgram(program, answers)
    return parsed.twin(kernel, NonFiniteValues) if follows_values else parsed.twin(kernel)


def run_twin(
    capsule: Capsule, queue: cl.CommandQueue, report_bytes: int, follows_values: bool = False
) -> tuple[Twin, bytes]:
    """Gives its report too."""
    launch, program = capsule.launch, as_written(capsule)
    own = _ask(queue, program)
    say(macros=own)
    # The branches that the launch's own device took, where the capsule tells.
    twin = _twin(program, launch.kernel, own | saved_macros(launch), follows_values)
    kernel = build(queue, twin.source, _flags(queue, program), launch.kernel)
    bounds = [_bounds(launch.arguments[position]) for position in twin.pointers]
    benches = []  # whose buffers must outlive the launch

    def start(report: cl.Buffer) -> None:
        benches.append(Bench(capsule, queue, kernel, [report, *bounds]))
        benches[0].start()

    return twin, _run_into(queue, report_bytes, start)


def _run(job: dict[str, Any], capsule: Capsule, queue: cl.CommandQueue) -> None:
    try:
        twin, report = run_twin(capsule, queue, REPORT_BYTES)
    except NotRewritable as error:
        say(obstacle=str(error))
        return
    say(
        strays=list(strays_in(report, twin, as_written(capsule), len(capsule.launch.global_size))),
        functions=[each._asdict() for each in twin.functions],
        gaps=twin.gaps,
        follows_pointers=twin.follows_pointers,
    )


if __name__ == "__main__":
    main(_run)
