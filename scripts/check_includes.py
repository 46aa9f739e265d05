"""The recorder's layers, as docs/development.md lists them."""

import re
from collections.abc import Iterator
from pathlib import Path

LAYERS = ("base", "file", "process", "opencl", "hazards", "debug", "hooks")
_ONE_WAY_IN = {"debug": "debug/debug.h"}
_INCLUDE = re.compile(r'^\s*#\s*include\s*"(.*)"', re.MULTILINE)


def complaints(native: Path) -> list[str]:
    sources = sorted(native.rglob("*.[ch]"))
    return [
        f"{source}: {complaint}"
        for source in sources
        for complaint in _complaints_of(source, source.relative_to(native).parts[0])
    ]


def _complaints_of(source: Path, layer: str) -> Iterator[str]:
    if layer not in LAYERS:
        yield f"is in none of the layers {', '.join(LAYERS)}"
        return
    allowed = LAYERS[: LAYERS.index(layer) + 1]
    for header in _INCLUDE.findall(source.read_text()):
        other = header.partition("/")[0]
        if other not in allowed or ".." in header:
            yield f"includes {header}, but may use only {', '.join(allowed)}"
        elif other != layer and header != _ONE_WAY_IN.get(other, header):
            yield f"includes {header}, but the one way into {other} is {_ONE_WAY_IN[other]}"
