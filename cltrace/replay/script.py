"""A short pyopencl program that makes a capsule's launch, and needs no cltrace."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from cltrace.capsule.file import Capsule
from cltrace.capsule.model import SUFFIX, Argument, Image
from cltrace.errors import CltraceError
from cltrace.output import replacing
from cltrace.replay import images
from cltrace.replay.examine import why_not_on_a_device
from cltrace.replay.memory import Allocation, blocks_of
from cltrace.replay.program import prepare
from cltrace.text import format_bytes, printable

_DTYPES = {
    "char": "int8",
    "short": "int16",
    "int": "int32",
    "long": "int64",
    "uchar": "uint8",
    "ushort": "uint16",
    "uint": "uint32",
    "ulong": "uint64",
    "half": "float16",
    "float": "float32",
    "double": "float64",
}
_FIRST_LINE = '"""One OpenCL launch, by itself. PYOPENCL_CTX chooses the device."""'
_MOST_INLINE = 16
_CHUNK = 2**22

_BUFFER = """
def buffer(array):
    return cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array)
"""
_IMAGE = """
def image(array, order, channel_type, shape, is_array=False, over_buffer=False):
    create = getattr(cl, "create_image", cl.Image)  # since pyopencl 2024.3
    form = cl.ImageFormat(order, channel_type)
    if over_buffer:
        return create(context, cl.mem_flags.READ_WRITE, form, shape, buffer=buffer(array))
    return create(context, cl.mem_flags.COPY_HOST_PTR, form, shape, None, array, is_array)
"""
_IMAGE_1D_ARRAY = """
def image_1d_array(array, order, channel_type, width, layers):
    about = cl.ImageDescriptor()
    about.image_type, about.shape = cl.mem_object_type.IMAGE1D_ARRAY, (width, 1, layers)
    about.pitches, about.num_mip_levels, about.num_samples, about.buffer = (0, 0), 0, 0, None
    form = cl.ImageFormat(order, channel_type)
    return cl.Image(context, cl.mem_flags.COPY_HOST_PTR, form, hostbuf=array, desc=about)
"""
_BUILD = "program = cl.Program(context, SOURCE).build([{flags}])"
_BUILD_WITH_HEADERS = """\
with tempfile.TemporaryDirectory() as folder:
    for name, text in HEADERS.items():
        Path(folder, name).write_text(text, encoding="utf-8")
    program = cl.Program(context, SOURCE).build([{flags}])"""


def _is_another_program(target: Path) -> bool:
    with suppress(OSError):  # writing will name the trouble
        if target.is_file():
            with target.open("rb") as file:
                return file.read(len(_FIRST_LINE)) not in (b"", _FIRST_LINE.encode())
    return False


def write_script(capsule: Capsule, target: Path) -> list[Path]:
    """Gives the files written: the script, and its inputs if they are too many to spell out."""
    if reason := why_not_on_a_device(capsule):
        raise CltraceError(f"{capsule.path}: no script can be written. {reason}")
    if target.suffix == SUFFIX or (target.exists() and target.samefile(capsule.path)):
        raise CltraceError(f"{target}: names a capsule; choose another --script")
    if _is_another_program(target):
        raise CltraceError(f"{target}: exists, and is no replay's script; choose another --script")
    inputs = target.parent / f"{target.stem}.inputs.npz"
    script = _Script(capsule, inputs.name)
    text = script.text()
    if script.arrays and target.exists() and not target.is_file():
        raise CltraceError(f"{target}: is no regular file, and the inputs need one beside it")
    with _private(target) as file:
        if script.arrays:
            with _private(inputs) as arrays:
                np.savez(arrays, **script.arrays)
        file.write(text.encode())
    return [target, inputs] if script.arrays else [target]


@contextmanager
def _private(target: Path) -> Iterator[BinaryIO]:
    with replacing(target) as partial:
        if partial.is_file():
            partial.chmod(0o600)
        with partial.open("wb") as file:
            yield file


class _Script:
    """What comes from the capsule goes in only as a literal, or printable in a comment."""

    def __init__(self, capsule: Capsule, inputs_name: str) -> None:
        self.arrays: dict[str, Any] = {}
        self._capsule = capsule
        self._launch = capsule.launch
        self._inputs_name = inputs_name

    def text(self) -> str:
        launch, program = self._launch, prepare(self._capsule)
        blocks = blocks_of(launch)
        arguments = self._arguments(blocks)
        kinds = {block.image.type for block in blocks if block.image}
        device = launch.device
        flags = ['"-I", folder'] if program.headers else []
        flags += map(repr, program.options.for_platform(device.platform))
        was_on = f" on {device.name} (driver {device.driver_version})" if device.name else ""
        lines = [
            _FIRST_LINE,
            "",  # on one of the first two lines, a comment could name an encoding
            _comment(
                f"{launch.kernel}, as launched at {launch.where or 'an unknown line'}{was_on}"
            ),
            *(["import tempfile"] if program.headers else []),
            *(["from pathlib import Path", ""] if program.headers or self.arrays else []),
            "import numpy as np",
            "import pyopencl as cl",
            "",
            f"SOURCE = {_literal(program.text())}",
        ]
        if program.headers:
            lines.append("HEADERS = {}")
        for file, (name, text) in zip(launch.files[1:], program.headers.items(), strict=True):
            lines += [_comment(file.name), f"HEADERS[{name!r}] = {_literal(text)}"]
        lines += [
            "",
            "context = cl.create_some_context(interactive=False)",
            "queue = cl.CommandQueue(context)",
            (_BUILD_WITH_HEADERS if program.headers else _BUILD).format(flags=", ".join(flags)),
            "",
            *([_BUFFER] if blocks else []),
            *([_IMAGE] if kinds - {images.IMAGE_1D_ARRAY} else []),
            *([_IMAGE_1D_ARRAY] if images.IMAGE_1D_ARRAY in kinds else []),
            "",
        ]
        if self.arrays:
            lines.append(f"inputs = np.load(Path(__file__).with_name({self._inputs_name!r}))")
        sizes = [each and tuple(each) for each in (launch.global_size, launch.local_size)]
        offset = launch.global_offset
        offset_given = f", global_offset={tuple(offset)}" if offset and any(offset) else ""
        lines += [
            *arguments,
            f"kernel = cl.Kernel(program, {launch.kernel!r})",
            f"kernel(queue, {sizes[0]}, {sizes[1]}, *arguments{offset_given})",
            "queue.finish()",
            'print("It ran to its end on", queue.device.name)',
        ]
        return "\n".join(lines) + "\n"

    def _arguments(self, blocks: list[Allocation]) -> list[str]:
        arguments = self._launch.arguments
        codes = [_by_value(each) for each in arguments]
        lines: list[str] = []
        for block in blocks:
            array = self._array(block)
            made = _image(array, block.image) if block.image else f"buffer({array})"
            if len(block.parts) > 1:
                lines.append(f"shared_{len(lines)} = {made}")
                made = f"shared_{len(lines) - 1}"
            for part in block.parts:
                region = f".get_sub_region({part.start}, {part.size})"
                codes[part.position] = made + (region if part.size < block.size else "")
        listed = [
            f"    {code},  {_comment(_about(position, argument))}"
            for position, (code, argument) in enumerate(zip(codes, arguments, strict=True))
        ]
        return [*lines, "arguments = [", *listed, "]"]

    def _array(self, block: Allocation) -> str:
        position = block.parts[0].position
        dtype = _dtype(self._launch.arguments[position], block.size)
        count = block.size // dtype.itemsize
        saved = [
            (at, np.frombuffer(self._capsule.view(each), np.uint8)) for at, each in block.saved
        ]
        if not saved:
            return f"np.zeros({count}, np.{dtype})"
        contents = saved[0][1]
        if len(contents) < block.size:
            contents = np.zeros(block.size, np.uint8)
            for at, piece in saved:
                contents[at : at + len(piece)] = piece
        array, bits = contents.view(dtype), contents.view(f"u{dtype.itemsize}")
        chunks = (bits[at : at + _CHUNK] for at in range(0, count, _CHUNK))
        if (first := _spelled(array[:1])) and all((chunk == bits[0]).all() for chunk in chunks):
            return f"np.full({count}, {first}, np.{dtype})"
        if numbers := _spelled(array):
            return f"np.array([{numbers}], np.{dtype})"
        self.arrays[f"argument_{position}"] = array
        return f'inputs["argument_{position}"]'


def _dtype(argument: Argument, size: int) -> np.dtype[Any]:
    """That of the argument's elements, or of their lanes; bytes where that is unknown."""
    name = re.sub(r"\d*\s*\*?$", "", argument.type or "")
    dtype = np.dtype(_DTYPES.get(name, "uint8"))
    return dtype if size % dtype.itemsize == 0 else np.dtype("uint8")


def _spelled(array: Any) -> str | None:
    """Its numbers, if they are few and give the same bits back."""
    if len(array) > _MOST_INLINE or not np.isfinite(array).all():
        return None
    words = [str(each) for each in array]
    parsed = np.array([(float if array.dtype.kind == "f" else int)(w) for w in words], array.dtype)
    return ", ".join(words) if parsed.tobytes() == array.tobytes() else None


def _by_value(argument: Argument) -> str:
    if argument.value is not None:
        value = bytes.fromhex(argument.value)
        array = np.frombuffer(value, _dtype(argument, len(value)))
        if not (numbers := _spelled(array)):
            return f'bytes.fromhex("{value.hex()}")'
        if len(array) == 1:
            return f"np.{array.dtype}({numbers})"
        return f"np.array([{numbers}], np.{array.dtype})"
    if argument.local_bytes is not None:
        return f"cl.LocalMemory({argument.local_bytes})"
    if sampler := argument.sampler:
        modes = f"{sampler.addressing:#x}, {sampler.filter:#x}"
        return f"cl.Sampler(context, {bool(sampler.normalized)}, {modes})"
    return "None"


def _image(array: str, image: Image) -> str:
    kind = ", is_array=True" if images.is_array(image) else ""
    if image.type == images.IMAGE_1D_BUFFER:
        kind = ", over_buffer=True"
    form = f"{image.channel_order:#x}, {image.channel_type:#x}"
    if image.type == images.IMAGE_1D_ARRAY:  # create_image would give it one layer
        return f"image_1d_array({array}, {form}, {image.region[0]}, {image.region[1]})"
    return f"image({array}, {form}, {tuple(images.shape(image))}{kind})"


def _about(position: int, argument: Argument) -> str:
    about = " ".join(filter(None, (argument.type, argument.name or f"argument {position}")))
    if memory := argument.memory:
        about += f", {format_bytes(memory.size)}" + ("" if memory.contents else ", not saved")
    return about


def _comment(text: str) -> str:
    return f"# {printable(text)}"


def _literal(text: str) -> str:
    """As it was written, where a raw string can hold that."""
    if '"""' not in text and re.sub(r"[\n\t]", "", text).isprintable():
        return f'r"""{text}"""'  # it ends with a line's end, so not with a quote or a backslash
    return "(\n" + "".join(f"    {line!r}\n" for line in text.splitlines(keepends=True)) + ")"
