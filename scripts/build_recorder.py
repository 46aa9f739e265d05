"""Compile the C in cltrace/native into cltrace/native/libcltrace.so, unless that is up to date."""

import argparse
import hashlib
import os
import runpy
import subprocess
import sys
import sysconfig
from pathlib import Path

import compilers

CHECKOUT = Path(__file__).resolve().parents[1]
NATIVE = Path("cltrace/native")
LIBRARY = NATIVE / "libcltrace.so"

_STAMP = CHECKOUT / "build" / "recorder.sha256"
# With `-z defs`, a function that the oldest glibc lacks fails the build rather than the loading.
_LINK_FLAGS = ("-shared", "-Wl,-z,nodelete", "-Wl,-z,defs", "-ldl")


class CannotBuildError(Exception):
    pass


def compile_flags(*, strict: bool) -> list[str]:
    version = runpy.run_path(str(CHECKOUT / "cltrace/_version.py"))["__version__"]
    return [
        *("-std=c11", "-D_GNU_SOURCE", "-O2", "-g1", "-fPIC", "-fvisibility=hidden", "-pthread"),
        *("-fno-plt", "-fno-jump-tables"),  # a driver leaves the branch predictors cold
        *("-Wall", "-Wextra", *(["-Werror"] if strict else [])),
        f"-iquote{NATIVE}",
        f'-DCLTRACE_VERSION="{version}"',
    ]


def compiler_for_this_machine() -> list[str]:
    cpu = compilers.supported_cpu()
    if not cpu:
        raise CannotBuildError(
            f"it needs 64-bit Linux on x86-64 or aarch64, and this is {sysconfig.get_platform()}"
        )
    compiler = compilers.local_compiler(cpu)
    if not compiler:
        raise CannotBuildError(
            "no C compiler works, and the package ziglang cannot be had. Install gcc and the C "
            "library's headers (Debian, Ubuntu: gcc libc6-dev), then install cltrace again"
        )
    return compiler


def build(compiler: list[str], library: Path, *, strict: bool) -> None:
    """The rename spares programs that have the old file mapped, or are about to load it."""
    sources = sorted(str(path.relative_to(CHECKOUT)) for path in (CHECKOUT / NATIVE).rglob("*.c"))
    draft = library.with_suffix(f".{os.getpid()}.so")
    flags = [*compile_flags(strict=strict), *compilers.tuning_flags(compiler)]
    command = [*compiler, *flags, *sources, *_LINK_FLAGS, "-o", str(draft)]
    try:
        if subprocess.run(command, cwd=CHECKOUT).returncode != 0:
            raise CannotBuildError("the compiler failed")
        draft.replace(library)
    finally:
        draft.unlink(missing_ok=True)


def is_up_to_date(*, strict: bool) -> bool:
    return _STAMP.exists() and _STAMP.read_text() in (_digest(strict=True), _digest(strict=strict))


def build_in_place(*, strict: bool) -> None:
    sources_before = _digest_of_sources()
    compiler = compiler_for_this_machine()
    print(f"Building {LIBRARY}", flush=True)
    build(compiler, CHECKOUT / LIBRARY, strict=strict)
    if _digest_of_sources() == sources_before:  # An editor may have saved one meanwhile.
        _STAMP.parent.mkdir(exist_ok=True)
        _STAMP.write_text(_digest(strict=strict))


def _digest_of_sources() -> bytes:
    """By content, since dates do not show that a file was deleted."""
    sources = sorted((CHECKOUT / NATIVE).rglob("*.[ch]"))
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in sources)).digest()


def _digest(*, strict: bool) -> str:
    library = CHECKOUT / LIBRARY
    settings = [os.environ.get("CC", ""), *compile_flags(strict=strict), *_LINK_FLAGS]
    built = library.read_bytes() if library.exists() else b""
    return hashlib.sha256(repr(settings).encode() + _digest_of_sources() + built).hexdigest()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--strict", action="store_true", help="fail on a warning")
    strict = parser.parse_args().strict
    if is_up_to_date(strict=strict):
        return
    compilers.install_zig_if_needed()
    try:
        build_in_place(strict=strict)
    except CannotBuildError as error:
        sys.exit(f"Cannot build the recorder: {error}.")


if __name__ == "__main__":
    main()
