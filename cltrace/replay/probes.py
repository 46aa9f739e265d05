"""OpenCL C that goes before a program, to make Oclgrind say what it would not.

Oclgrind reports little but bad accesses, so each probe makes one at an address of its own.
"""

import itertools
import re

from cltrace.capsule.model import Launch
from cltrace.instrument.program import Program

PROGRESS_ADDRESS = 0xFFF0 << 48
# Where a bad access to an image is made to land, in pixels.
WRITE_PIXEL, READ_PIXEL = -1, -2
# Working code, such as pyopencl's scan, orders global memory with a barrier for local memory.
WHOLE_BARRIERS = "#define barrier(flags) barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)"

_REPORTS = 256
_ADDRESS_NONE = 0x1130
# With these, an access belongs to the line of the function's caller.
_INLINE = "static __attribute__((always_inline, nodebug, overloadable))"
_SIDES = ("width", "height", "depth")
_IMAGES = {
    "image1d_t": ("int", _SIDES[:1]),
    "image1d_buffer_t": ("int", _SIDES[:1]),
    "image1d_array_t": ("int2", _SIDES[:1]),
    "image2d_t": ("int2", _SIDES[:2]),
    "image2d_array_t": ("int4", _SIDES[:2]),
    "image3d_t": ("int4", _SIDES),
}
_COLOURS = {"f": "float4", "i": "int4", "ui": "uint4"}


def progress(launch: Launch) -> str:
    """Now and then, a work-item that asks for its id reports, and so names its work-group."""
    last = max((axis for axis, size in enumerate(launch.global_size) if size > 1), default=0)
    is_first = "".join(
        f" && !get_group_id({axis}) && !get_local_id({axis})" for axis in range(last)
    )
    size = launch.global_size[last]
    groups = size // max((launch.local_size or [256] * 3)[last], 1)
    lines = []
    for function, count, also in (
        ("get_global_id", size, ""),
        ("get_group_id", groups, f" && !get_local_id({last})"),
    ):
        mask = 2 ** (count // _REPORTS).bit_length() - 1
        lines.append(
            f"{_INLINE} size_t cltrace_{function}(uint axis) {{ size_t id = {function}(axis); "
            f"if (axis == {last} && !(id & {mask}UL){is_first}{also}) "
            f"*(volatile global char *){PROGRESS_ADDRESS}UL; return id; }}"
        )
    lines += [f"#define {each} cltrace_{each}" for each in ("get_global_id", "get_group_id")]
    return "\n".join(lines)


def image_checks(launch: Launch, program: Program) -> str:
    """Oclgrind lets a write run into the next row, and gives a bad read the border's colour."""
    if not any(each.memory and each.memory.image for each in launch.arguments):
        return ""
    lines = []
    for (image, (point, sides)), (suffix, colour) in itertools.product(
        _IMAGES.items(), _COLOURS.items()
    ):
        fields = [""] if point == "int" else [".x", ".y", ".z"]
        outside = " || ".join(
            f"(uint)at{field} >= get_image_{side}(image)"
            for field, side in zip(fields, sides, strict=False)
        )
        real = point.replace("int", "float")
        # Oclgrind goes by a function's name, so it takes this write to a read-only image.
        lines.append(
            f"__attribute__((overloadable)) void write_image{suffix}"
            f"(read_only {image}, {point}, {colour});"
        )
        for access, pixel in (("write_only", WRITE_PIXEL), ("read_only", READ_PIXEL)):
            lines.append(
                f"{_INLINE} {point} cltrace_at{suffix}({access} {image} image, {point} at) {{ "
                f"{point} bad = 0; bad{fields[0]} = {pixel}; if (!({outside})) return at; "
                f"write_image{suffix}(image, bad, ({colour})0); return 0; }}"
            )
        lines.append(
            f"{_INLINE} {real} cltrace_at{suffix}(read_only {image} image, {real} at) "
            "{ return at; }"
        )
    lines.append("#define cltrace_fourth(a, b, c, d, ...) d")
    for suffix in _COLOURS:
        read, write, checked = f"read_image{suffix}", f"write_image{suffix}", f"cltrace_at{suffix}"
        sampled = f"{checked}(image, at)" if _no_sampler_clamps(launch, program) else "at"
        lines += [
            f"#define {write}(image, at, ...) {write}(image, {checked}(image, at), __VA_ARGS__)",
            f"#define cltrace_plain{suffix}(image, at) (image, {checked}(image, at))",
            f"#define cltrace_sampled{suffix}(image, sampler, at) (image, sampler, {sampled})",
            f"#define {read}(...) {read} cltrace_fourth(__VA_ARGS__, cltrace_sampled{suffix}, "
            f"cltrace_plain{suffix}, )(__VA_ARGS__)",
        ]
    return "\n".join(lines)


def _no_sampler_clamps(launch: Launch, program: Program) -> bool:
    """A kernel cannot ask a sampler for its mode, so reads are checked only if all have none."""
    text = "\n".join([program.text(), *program.headers.values()])
    modes = {mode == "NONE" for mode in re.findall(r"\bCLK_ADDRESS_(\w+)", text)}
    modes |= {each.sampler.addressing == _ADDRESS_NONE for each in launch.arguments if each.sampler}
    return modes == {True} and not re.search(r"\bsampler_t\s+\w+\s*=\s*\(?\s*\d", text)
