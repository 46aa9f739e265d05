"""The program that runs a launch on a real device, again and again, and says how each run went."""

import hashlib
import os
import warnings
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl

from cltrace.capsule.file import Capsule
from cltrace.capsule.model import Argument, Image
from cltrace.errors import CltraceError
from cltrace.recording.codes import code_name
from cltrace.replay import images
from cltrace.replay.inside import say, take_job
from cltrace.replay.memory import Allocation, Region, blocks_of
from cltrace.replay.program import prepare
from cltrace.replay.values import file_of, is_output

_GUARD_BYTES = 2**20
_CHUNK = 2**26
_ORDINARY = b"\x3c"  # repeated, it is a small positive half, float or double


class GuardedBuffer:
    def __init__(self, queue: cl.CommandQueue, capsule: Capsule, block: Allocation) -> None:
        self._queue, self._capsule, self._block = queue, capsule, block
        # A buffer that is as large as the device allows has no room for guard zones.
        has_room = block.size + 2 * _GUARD_BYTES <= queue.device.max_mem_alloc_size
        self._start = guard = _GUARD_BYTES * has_room
        self._whole = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, block.size + 2 * guard)
        self._views: dict[tuple[int, int], cl.Buffer] = {}
        # Each has a pattern of its own, or a copy from one guard zone to another would not show.
        random = np.random.default_rng(block.parts[0].position)
        self._guards = {at: random.bytes(guard) for at in (0, guard + block.size) if guard}

    def argument(self, part: Region) -> object:
        region = (self._start + part.start, part.size)
        if region not in self._views:
            self._views[region] = self._whole.get_sub_region(*region)
        return self._views[region]

    def fill(self) -> None:
        cl.enqueue_fill_buffer(self._queue, self._whole, b"\0", 0, self._whole.size)
        saved = [(self._start + at, self._capsule.view(each)) for at, each in self._block.saved]
        for at, contents in saved + [(at, memoryview(each)) for at, each in self._guards.items()]:
            for done in range(0, len(contents), _CHUNK):
                chunk = np.frombuffer(contents[done : done + _CHUNK], np.uint8)
                with self._mapped(at + done, len(chunk), cl.map_flags.WRITE) as mapped:
                    mapped[:] = chunk

    def is_overrun(self) -> bool:
        for at, pattern in self._guards.items():
            with self._mapped(at, len(pattern), cl.map_flags.READ) as mapped:
                if mapped.tobytes() != pattern:
                    return True
        return False

    def output(self) -> Iterator[Any]:
        for done in range(0, self._block.size, _CHUNK):
            size = min(_CHUNK, self._block.size - done)
            with self._mapped(self._start + done, size, cl.map_flags.READ) as mapped:
                yield mapped

    @contextmanager
    def _mapped(self, at: int, size: int, flags: Any) -> Iterator[Any]:
        byte = np.dtype(np.uint8)
        mapped: Any = cl.enqueue_map_buffer(self._queue, self._whole, flags, at, (size,), byte)[0]
        yield mapped
        mapped.base.release(self._queue)


class PlainImage:
    def __init__(
        self, queue: cl.CommandQueue, capsule: Capsule, block: Allocation, form: Image
    ) -> None:
        self._queue, self._capsule, self._block = queue, capsule, block
        self._all = ((0, 0, 0), tuple(form.region))
        self._image = _create_image(queue.context, form, block.size)

    def argument(self, part: Region) -> object:
        return self._image

    def fill(self) -> None:
        saved = self._block.saved
        contents = self._capsule.view(saved[0][1]) if saved else bytes(self._block.size)
        # enqueue_copy takes no image of one dimension.
        cl._cl._enqueue_write_image(self._queue, self._image, *self._all, contents)

    def is_overrun(self) -> bool:
        return False

    def output(self) -> Iterator[Any]:
        contents = np.zeros(self._block.size, np.uint8)
        cl._cl._enqueue_read_image(self._queue, self._image, *self._all, contents)
        yield contents


class Bench:
    """`before` are arguments that the kernel takes before the capsule's own."""

    def __init__(
        self,
        capsule: Capsule,
        queue: cl.CommandQueue,
        kernel: cl.Kernel,
        before: Sequence[Any] = (),
    ) -> None:
        self._launch = launch = capsule.launch
        self._queue, self._kernel, context = queue, kernel, queue.context
        self._arguments = [_by_value(each, context) for each in launch.arguments]
        self._memories: list[tuple[int, GuardedBuffer | PlainImage]] = []
        for block in blocks_of(launch):
            memory = (
                PlainImage(queue, capsule, block, block.image)
                if block.image
                else GuardedBuffer(queue, capsule, block)
            )
            self._memories.append((block.parts[0].position, memory))
            for part in block.parts:
                self._arguments[part.position] = memory.argument(part)
        for position, argument in enumerate([*before, *self._arguments]):
            self._kernel.set_arg(position, argument)

    def start(self, overwritten: Container[int] = ()) -> None:
        """The buffers at those positions get ordinary numbers in place of their saved contents."""
        for _, memory in self._memories:
            memory.fill()
        for position, buffer in enumerate(self._arguments):
            if position in overwritten and isinstance(buffer, cl.Buffer):
                cl.enqueue_fill_buffer(self._queue, buffer, _ORDINARY, 0, buffer.size)
        self._queue.finish()
        launch = self._launch
        given = (launch.global_size, launch.local_size, launch.global_offset)
        sizes: list[Any] = [each and tuple(each) for each in given]
        say(launching=True)
        cl.enqueue_nd_range_kernel(self._queue, self._kernel, *sizes)

    def save_outputs(self, folder: Path) -> None:
        self._queue.finish()
        for block, (_, memory) in zip(blocks_of(self._launch), self._memories, strict=True):
            if any(is_output(self._launch, part.position) for part in block.parts):
                with open(file_of(folder, block), "wb") as file:
                    file.writelines(memory.output())

    def finish(self) -> None:
        self._queue.finish()
        digest = hashlib.sha256()
        for _, memory in self._memories:
            for chunk in memory.output():
                digest.update(chunk)
        overrun = [position for position, memory in self._memories if memory.is_overrun()]
        say(output=digest.hexdigest(), overrun=overrun)


def _create_image(context: cl.Context, image: Image, size: int) -> Any:
    flags, shape = cl.mem_flags.READ_WRITE, tuple(images.shape(image))
    form = cl.ImageFormat(image.channel_order, image.channel_type)
    create: Any = getattr(cl, "create_image", cl.Image)  # since pyopencl 2024.3
    if image.type == images.IMAGE_1D_BUFFER:
        return create(context, flags, form, shape, buffer=cl.Buffer(context, flags, size))
    if image.type != images.IMAGE_1D_ARRAY:
        return create(context, flags, form, shape, is_array=images.is_array(image))
    # create_image would give it one layer.
    about: Any = cl.ImageDescriptor()
    about.image_type, about.shape, about.pitches = image.type, (shape[0], 1, shape[1]), (0, 0)
    about.num_mip_levels, about.num_samples, about.buffer = 0, 0, None
    return cl.Image(context, flags, form, desc=about)


def build(queue: cl.CommandQueue, source: str, flags: list[str], kernel: str) -> cl.Kernel:
    no_cache: Any = False  # it would keep the user's source
    # The headers are in the current folder.
    built = cl.Program(queue.context, source).build(["-I", ".", *flags], cache_dir=no_cache)
    return cl.Kernel(built, kernel)


def _by_value(argument: Argument, context: cl.Context) -> Any:
    if argument.value is not None:
        return bytes.fromhex(argument.value)
    if argument.local_bytes is not None:
        return cl.LocalMemory(argument.local_bytes)
    if sampler := argument.sampler:
        modes: list[Any] = [sampler.addressing, sampler.filter]
        return cl.Sampler(context, bool(sampler.normalized), *modes)
    return None


def reason_for(error: Exception) -> str:
    if isinstance(error, cl.Error) and not isinstance(error.args[0], str):
        lines = [line for line in str(error).splitlines() if "error" in line.lower()]
        said = f" ({lines[0].strip()})" if lines and error.routine == "clBuildProgram" else ""
        return f"{error.routine} gave {code_name(error.code)}{said}"[:400]
    return str(error).partition("\n")[0][:400] or type(error).__name__


def _offer_outputs(bench: Bench, folder: Path) -> None:
    with suppress(OSError):  # with no room for them, the runs still count
        bench.save_outputs(folder)
        say(saved=True)


def _run(job: dict[str, Any], capsule: Capsule, queue: cl.CommandQueue) -> None:
    program = prepare(capsule)
    flags = program.options.for_platform(queue.device.platform.name)
    bench = Bench(capsule, queue, build(queue, program.text(), flags, capsule.launch.kernel))
    for _ in range(job["times"]):
        bench.start()
        try:
            if folder := job.pop("outputs", None):  # of the first run
                _offer_outputs(bench, Path(folder))
            bench.finish()
        except cl.Error as error:
            say(fault=reason_for(error))
            os._exit(0)  # releasing anything of a dead context may hang


def main(run: Callable[[dict[str, Any], Capsule, cl.CommandQueue], None]) -> None:
    warnings.simplefilter("ignore")
    job = take_job()
    try:
        platform, index = map(int, job["place"].split(":"))
        device = cl.get_platforms()[platform].get_devices()[index]
        context = cl.Context([device])  # Intel's runtime needs it held beside its queue
        queue = cl.CommandQueue(context)
        run(job, Capsule(f"/proc/self/fd/{job['capsule']}"), queue)
    except (cl.Error, CltraceError, LookupError, MemoryError, TypeError, ValueError) as error:
        say(obstacle=reason_for(error))
    os._exit(0)


if __name__ == "__main__":
    main(_run)
