"""Finds the application's line behind a call, skipping pyopencl's frames and generated code."""

from types import CodeType, FrameType

from cltrace.shim.state import MAX_NAME, forget_oldest, writer

_LIBRARIES = ("pyopencl", "pytools")
_GENERATED = ("<generated", "<pyopencl")
_MAX_PATH = 400
_MAX_STACK = 30

# By id(code): site ids by instruction, or None for a library's code. Hashing a code object, and
# `f_lineno`, take time in proportion to the function's length.
by_code: dict[int, dict[int, int] | None] = {}
_UNMET: dict[int, int] = {}
_codes: list[CodeType] = []  # kept alive, so that their ids stay theirs
_by_line: dict[tuple[str, int], int] = {}


def site_of(frame: FrameType | None) -> int:
    while frame is not None:
        known = by_code.get(id(frame.f_code), _UNMET)
        if known is _UNMET:
            known = _meet(frame)
        if known is not None:
            site = known.get(frame.f_lasti)
            if site is None:
                site = known[frame.f_lasti] = _define(frame)
            return site
        frame = frame.f_back
    return 0


def _is_shim(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith("cltrace.shim.")


def _meet(frame: FrameType) -> dict[int, int] | None:
    if len(_codes) > 8192:
        by_code.clear()
        _codes.clear()
    code = frame.f_code
    is_library = (
        _is_shim(frame)
        or str(frame.f_globals.get("__name__")).partition(".")[0] in _LIBRARIES
        or code.co_filename.startswith(_GENERATED)
    )
    _codes.append(code)
    known = by_code[id(code)] = None if is_library else {}
    return known


def _define(frame: FrameType) -> int:
    code, line = frame.f_code, frame.f_lineno or 0
    site = _by_line.get((code.co_filename, line))
    if site is None:
        forget_oldest(_by_line, 16384)
        site = _by_line[code.co_filename, line] = writer.define(
            "site", file=code.co_filename[-_MAX_PATH:], line=line, function=code.co_name[:MAX_NAME]
        )
    return site


def stack_of(frame: FrameType | None) -> list[tuple[str, int, str]]:
    """The innermost frames, outermost first, without source text or values."""
    stack: list[tuple[str, int, str]] = []
    while frame is not None and len(stack) < _MAX_STACK:
        if not _is_shim(frame) and not frame.f_code.co_filename.startswith(_GENERATED):
            code = frame.f_code
            stack.append((code.co_filename[-_MAX_PATH:], frame.f_lineno or 0, code.co_name[:80]))
        frame = frame.f_back
    return stack[::-1]
