"""Which compiler builds the recorder, and for what."""

import importlib.util
import os
import platform
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

CPUS = ("x86_64", "aarch64")
OLDEST_GLIBC = "2.17"
ZIG_REQUIREMENT = "ziglang>=0.15,<0.18"

# A `cc` may lack the C library's headers, a linker or C11.
_TRIAL_SOURCE = """
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
int trial(atomic_int *count) { return atomic_load(count); }
"""


def supported_cpu() -> str | None:
    """This Python's CPU, if the recorder runs there."""
    system, _, cpu = sysconfig.get_platform().partition("-")
    is_64_bit = sys.maxsize > 2**32
    return cpu if system == "linux" and cpu in CPUS and is_64_bit else None


def system_compiler() -> list[str] | None:
    """$CC, or without that the first of the usual names, if it can make a shared library."""
    chosen = shlex.split(os.environ.get("CC", ""))
    return next(filter(_works, [chosen] if chosen else [["cc"], ["gcc"], ["clang"]]), None)


def zig_compiler(cpu: str, libc: str = f"gnu.{OLDEST_GLIBC}") -> list[str] | None:
    if not importlib.util.find_spec("ziglang"):
        return None
    return [sys.executable, "-m", "ziglang", "cc", "-target", f"{cpu}-linux-{libc}"]


def local_compiler(cpu: str) -> list[str] | None:
    has_glibc = platform.libc_ver()[0] == "glibc"
    return system_compiler() or (zig_compiler(cpu) if has_glibc else zig_compiler(cpu, "musl"))


def zig_can_be_had() -> bool:
    """Asked first, since a build requirement that cannot be met fails the whole install."""
    if importlib.util.find_spec("ziglang"):
        return True
    # -I steps out of pip's isolation of the build, which hides pip itself.
    pip = [sys.executable, "-I", "-m", "pip", "--disable-pip-version-check"]
    if not _succeeds([*pip, "--version"]):
        return True  # Another installer is at work, and only it knows its sources.
    with tempfile.TemporaryDirectory() as folder:
        options = ["--no-deps", "--only-binary=:all:", "--retries=1", "--dest", folder]
        return _succeeds([*pip, "download", *options, ZIG_REQUIREMENT])


def install_zig_if_needed() -> None:
    """Only in a virtual environment: the system's Python is not ours to change."""
    cpu = supported_cpu()
    if cpu and sys.prefix != sys.base_prefix and not local_compiler(cpu):
        print(f"No C compiler works; installing Zig's in {sys.prefix} (430 MB)", flush=True)
        pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*pip, "install", ZIG_REQUIREMENT])
        importlib.invalidate_caches()


def tuning_flags(compiler: list[str]) -> list[str]:
    wanted = (
        "-flto",  # Clang has it only with a linker of its own
        "-flto=auto",  # in parallel, which Zig refuses
        "-mstringop-strategy=libcall",  # or GCC on x86 uses `rep stos`, which is slow to start
        "-mprfchw",  # or a prefetch on x86 leaves the line shared with the core that wrote it last
    )
    return [flag for flag in wanted if _works([*compiler, flag])]


def _works(compiler: list[str]) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "trial.c")
        source.write_text(_TRIAL_SOURCE)
        options = ["-std=c11", "-fPIC", "-shared", "-pthread", "-o", f"{folder}/trial.so"]
        return _succeeds([*compiler, *options, str(source), "-ldl"])


def _succeeds(command: list[str]) -> bool:
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    except OSError:
        return False
    return done.returncode == 0
