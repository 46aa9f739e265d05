"""Builds capsules from source and arrays, as the recorder would write them."""

import itertools
import re
from dataclasses import dataclass, replace

import numpy as np

from cltrace.capsule.file import HEADER, write_manifest
from cltrace.capsule.model import (
    COMPLETED,
    Argument,
    Extent,
    Image,
    Include,
    Launch,
    Sampler,
    SavedMemory,
    SourceFile,
)
from cltrace.recording.model import Site

MADE_AT = Site("pipeline.py", 31)
LAUNCHED_AT = Site("pipeline.py", 48)
IMAGE_2D, CHANNEL_R, CHANNEL_FLOAT = 0x10F1, 0x10B0, 0x10DE

_TYPES = {"float32": "float", "int32": "int"}
_INCLUDE = re.compile(r'\s*#\s*include\s*["<](.+?)[">]')


@dataclass(frozen=True)
class Local:
    size: int


@dataclass(frozen=True)
class Unsaved:
    """A buffer whose contents the capsule lacks."""

    size: int


@dataclass(frozen=True, eq=False)
class Part:
    """A sub-buffer, in bytes. Parts of one array are in one allocation."""

    array: np.ndarray
    origin: int
    size: int


@dataclass(frozen=True, eq=False)
class Picture:
    """A 2D image with one channel of floats."""

    array: np.ndarray


def make_capsule(
    path, source, global_size, /, *, local_size=None, headers=None, launch=None, **args
):
    """The source's last kernel, with its arguments by name; `in_` is named `in`.

    An argument is an array, a NumPy scalar, None, an `Argument`, a `Sampler`, or one of the
    classes above. `launch` holds other fields of the manifest.
    """
    with open(path, "wb") as file:
        file.seek(HEADER.size)
        writer = _Writer(file, headers or {})
        writer.source_file("", source)
        fields = {
            "kernel": re.findall(r"\bvoid\s+(\w+)", source)[-1],
            "global_size": list(global_size),
            "local_size": local_size and list(local_size),
            "arguments": [writer.argument(name.rstrip("_"), each) for name, each in args.items()],
            "files": writer.files,
            "site": LAUNCHED_AT,
            "outcome": COMPLETED,
        }
        write_manifest(file, Launch(**fields | (launch or {})))
    return path


class _Writer:
    def __init__(self, file, headers):
        self.files = []
        self._file = file
        self._headers = headers
        self._allocations = {}
        self._numbers = itertools.count(1)

    def _extent(self, content):
        return Extent(self._file.tell(), self._file.write(content))

    def source_file(self, name, text):
        place = len(self.files)
        self.files.append(SourceFile(name, self._extent(text.encode())))
        for line, content in enumerate(text.split("\n"), 1):
            header = (found := _INCLUDE.match(content)) and found[1]
            if header in self._headers:
                known = [each.name for each in self.files]
                if header not in known:
                    known.append(header)
                    self.source_file(header, self._headers[header])
                self.files[place].includes.append(Include(line, known.index(header)))

    def argument(self, name, given):
        match given:
            case Argument():
                return given
            case None:
                return Argument(name)
            case Sampler():
                return Argument(name, sampler=given)
            case Local(size):
                return Argument(name, space="local", local_bytes=size)
            case np.generic():
                kind = _TYPES.get(given.dtype.name)
                return Argument(name, kind, "private", value=given.tobytes().hex())
            case np.ndarray() if kind := _TYPES.get(given.dtype.name):
                return Argument(name, f"{kind}*", "global", memory=self._memory(given))
        return Argument(name, space="global", memory=self._memory(given))

    def _memory(self, given):
        match given:
            case Unsaved(size):
                return SavedMemory(size, next(self._numbers), site=MADE_AT)
            case Picture(array):
                image = Image(IMAGE_2D, CHANNEL_R, CHANNEL_FLOAT, [*array.shape[::-1], 1])
                return replace(self._memory(array), image=image)
            case Part(array, origin, size):
                allocation = self._allocations.setdefault(id(array), next(self._numbers))
                contents = self._extent(array.reshape(-1).view(np.uint8)[origin : origin + size])
                return SavedMemory(size, allocation, origin, contents=contents, site=MADE_AT)
        return self._memory(Part(given, 0, given.nbytes))
