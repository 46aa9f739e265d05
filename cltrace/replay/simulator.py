"""The program that runs one launch on Oclgrind, which writes its messages to stderr.

It calls Oclgrind's library directly. So no loader has to know of Oclgrind, and it starts in a
seventh of the time that importing pyopencl takes.
"""

import ctypes
import mmap
import os
import zlib
from contextlib import suppress
from ctypes import byref, c_char, c_char_p, c_int, c_size_t, c_void_p
from typing import Any

from cltrace.replay.inside import say, take_job

_ALL_DEVICES = 0xFFFFFFFF
_USE_HOST_PTR, _COPY_HOST_PTR = 1 << 3, 1 << 5
_BUILD_LOG, _REGION = 0x1183, 0x1220
_COMPILE_WORK_GROUP_SIZE, _LOCAL_MEM_SIZE = 0x11B1, 0x11B2
_MAP_NORESERVE = 0x4000


class Refusal(Exception):
    """Its arguments are the function and its error code."""


class Oclgrind:
    def __init__(self, library: str) -> None:
        self._library = ctypes.CDLL(library)
        # Inlining would leave a hint in the code that Oclgrind cannot run.
        words = (c_char_p * 2)(b"cltrace", b"-use-noalias-intrinsic-during-inlining=0")
        with suppress(AttributeError):
            self._library.LLVMParseCommandLineOptions(len(words), words, None)

    def _function(self, name: str, returns: Any) -> Any:
        # The build for loaders has its functions under these names.
        function = self._library[f"_{name}"]
        function.restype = returns
        return lambda *arguments: function(
            *(c_size_t(each) if isinstance(each, int) else each for each in arguments)
        )

    def call(self, name: str, *arguments: object) -> None:
        if code := self._function(name, c_int)(*arguments):
            raise Refusal(name, code)

    def create(self, name: str, *arguments: object) -> c_void_p:
        code = c_int()
        handle = self._function(name, c_void_p)(*arguments, byref(code))
        if code.value:
            raise Refusal(name, code.value)
        return c_void_p(handle)


def _sizes(numbers: list[int] | None) -> Any:
    return numbers and (c_size_t * len(numbers))(*numbers)


def _host_memory(capsule: int, size: int, saved: list[list[int]]) -> Any:
    """Only the pages that the kernel touches are read, and its writes never reach the file."""
    flags = mmap.MAP_PRIVATE | _MAP_NORESERVE
    if len(saved) == 1 and saved[0][0] == 0 and saved[0][2] >= size:
        offset = saved[0][1]
        skip = offset % mmap.ALLOCATIONGRANULARITY
        mapped = mmap.mmap(capsule, skip + size, flags, offset=offset - skip)
        return (c_char * size).from_buffer(mapped, skip)
    mapped = mmap.mmap(-1, size, flags)
    for start, offset, length in saved:
        left = memoryview(mapped)[start : start + length]
        while left and (count := os.preadv(capsule, [left], offset)):
            left, offset = left[count:], offset + count
    return (c_char * size).from_buffer(mapped)


class Simulation:
    def __init__(self, job: dict[str, Any]) -> None:
        self.job = job
        self.cl = cl = Oclgrind(job["library"])
        platform, self.device = c_void_p(), c_void_p()
        cl.call("clGetPlatformIDs", 1, byref(platform), None)
        cl.call("clGetDeviceIDs", platform, _ALL_DEVICES, 1, byref(self.device), None)
        self.context = cl.create("clCreateContext", None, 1, byref(self.device), None, None)
        self._hosts: list[Any] = []

    def run(self) -> None:
        cl, job = self.cl, self.job
        # Before the build, which allocates too: a block's number is part of its addresses.
        blocks = [self._block(**each) for each in job["blocks"]]
        if (program := self._build()) is None:
            return
        kernel = cl.create("clCreateKernel", program, job["kernel"].encode())
        (declared,) = self._ask(kernel, _LOCAL_MEM_SIZE, 1)
        required = self._ask(kernel, _COMPILE_WORK_GROUP_SIZE, 3)[: len(job["global_size"])]
        for position, argument in enumerate(job["arguments"]):
            cl.call("clSetKernelArg", kernel, position, *self._argument(argument, blocks))
        local_size = job["local_size"] or (required if all(required) else job["fair_size"])
        say(local_size=local_size, declares_local=bool(declared))
        queue = cl.create("clCreateCommandQueue", self.context, self.device, 0)
        sizes = map(_sizes, (job["global_offset"], job["global_size"], local_size))
        cl.call("clEnqueueNDRangeKernel", queue, kernel, len(local_size), *sizes, 0, None, None)
        cl.call("clFinish", queue)
        say(finished=self._checksum(queue, blocks) if job["copy"] else 0)

    def _checksum(self, queue: c_void_p, blocks: list[c_void_p]) -> int:
        checksum = 0
        for block, host, given in zip(blocks, self._hosts, self.job["blocks"], strict=True):
            if not given["image"]:
                self.cl.call("clEnqueueReadBuffer", queue, block, 1, 0, len(host), host, 0, 0, 0)
                checksum = zlib.crc32(host, checksum)
        return checksum

    def _block(self, size: int, saved: list[list[int]], image: list[int] | None) -> c_void_p:
        host = _host_memory(self.job["capsule"], size, saved)
        if image is None:
            self._relocate(host)
        self._hosts.append(host)
        flags = _COPY_HOST_PTR if self.job["copy"] else _USE_HOST_PTR
        if image is None:
            return self.cl.create("clCreateBuffer", self.context, flags, size, host)
        order, kind, *sides = image
        form = (ctypes.c_uint * 2)(order, kind)
        # The rest of a cl_image_desc is pitches, levels and samples, and a buffer.
        description = _sizes([*sides, 0, 0, 0, 0])
        return self.cl.create("clCreateImage", self.context, flags, form, description, host)

    def _relocate(self, memory: Any) -> None:
        """Gives the pointers into SVM the addresses that their memory has on Oclgrind."""
        if self.job["moves"]:
            from cltrace.replay.pointers import relocate  # which needs NumPy

            relocate(memory, self.job["moves"])

    def _build(self) -> c_void_p | None:
        """The first of the job's texts that builds."""
        cl = self.cl
        for text in self.job["texts"]:
            source = c_char_p(text.encode())
            program = cl.create("clCreateProgramWithSource", self.context, 1, byref(source), None)
            try:
                options = self.job["options"].encode()
                cl.call("clBuildProgram", program, 0, None, options, None, None)
            except Refusal:
                continue
            return program
        size = c_size_t()
        cl.call("clGetProgramBuildInfo", program, self.device, _BUILD_LOG, 0, None, byref(size))
        log = ctypes.create_string_buffer(size.value)
        cl.call("clGetProgramBuildInfo", program, self.device, _BUILD_LOG, size, log, None)
        errors = [line for line in log.value.splitlines() if b"error: " in line]
        say(build_error=errors[0][:400].decode(errors="replace") if errors else "")
        return None

    def _ask(self, kernel: c_void_p, what: int, count: int) -> list[int]:
        answer = _sizes([0] * count)
        size = ctypes.sizeof(answer)
        self.cl.call("clGetKernelWorkGroupInfo", kernel, self.device, what, size, answer, None)
        return list(answer)

    def _argument(self, argument: dict[str, Any], blocks: list[c_void_p]) -> tuple[int, object]:
        handle = c_void_p()
        match argument:
            case {"value": value}:
                given = bytearray.fromhex(value)
                self._relocate(given)
                return len(given), bytes(given)
            case {"local_bytes": size}:
                return size, None
            case {"sampler": sampler}:
                handle = self.cl.create("clCreateSampler", self.context, *sampler)
            case {"block": block, "region": None}:
                handle = blocks[block]
            case {"block": block, "region": region}:
                whole = blocks[block]
                handle = self.cl.create("clCreateSubBuffer", whole, 0, _REGION, _sizes(region))
        return ctypes.sizeof(handle), byref(handle)


def main() -> None:
    try:
        simulation = Simulation(take_job())
        simulation.run()
    except Refusal as refusal:
        say(refused=refusal.args)
    except (OSError, AttributeError, ValueError, OverflowError) as error:
        say(failed=getattr(error, "strerror", None) or str(error))
    os._exit(0)


if __name__ == "__main__":
    main()
