"""Check all C code with clang-format, the compiler and clang-tidy, and the recorder's includes."""

import argparse
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import check_includes
from build_recorder import (
    CHECKOUT,
    NATIVE,
    CannotBuildError,
    compile_flags,
    compiler_for_this_machine,
)

_CLANG_FORMAT = Path(sys.executable).with_name("clang-format")
_CLANG_TIDY = Path(sys.executable).with_name("clang-tidy")


def c_files() -> list[Path]:
    found = [*(CHECKOUT / "cltrace").rglob("*.[ch]"), *(CHECKOUT / "tests").rglob("*.[ch]")]
    return sorted(path.relative_to(CHECKOUT) for path in found)


def checks(files: list[Path]) -> list[list[str | Path]]:
    flags = compile_flags(strict=True)
    compiler = compiler_for_this_machine()
    sources = [path for path in files if path.suffix == ".c"]
    return [
        [_CLANG_FORMAT, "--dry-run", "--Werror", *files],
        # Really compiled, since some warnings come from the optimiser.
        *([*compiler, *flags, "-c", source, "-o", os.devnull] for source in sources),
        *([_CLANG_TIDY, "--quiet", source, "--", *flags] for source in sources),
    ]


def passes(command: list[str | Path]) -> bool:
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)
    if done.returncode != 0:
        print(done.stdout + done.stderr, end="", flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--format", action="store_true", help="only format the files, in place")
    if parser.parse_args().format:
        return 0 if passes([_CLANG_FORMAT, "-i", *c_files()]) else 1
    try:
        commands = checks(c_files())
    except CannotBuildError as error:
        sys.exit(f"Cannot check the recorder: {error}.")
    complaints = check_includes.complaints(CHECKOUT / NATIVE)
    print(*complaints, sep="\n", end="\n" if complaints else "")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return 0 if all(list(pool.map(passes, commands))) and not complaints else 1


if __name__ == "__main__":
    sys.exit(main())
