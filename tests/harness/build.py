"""Compiles the recorder's own sources, the stub and the scenarios under a sanitizer."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parents[1]
SANITIZERS = {
    "address": ("-fsanitize=address,undefined", "-fno-sanitize-recover=all"),
    "thread": ("-fsanitize=thread",),
}


class NoSanitizerError(Exception):
    pass


@dataclass(frozen=True)
class Build:
    sanitizer: str
    folder: Path

    @property
    def recorder(self) -> Path:
        return self.folder / "libcltrace.so"

    @property
    def program(self) -> Path:
        return self.folder / "program"

    def make(self) -> None:
        """From a copy of the sources, so that a planted bug is built from the same ones."""
        self._try_sanitizer()
        native = self.folder / "native"
        shutil.copytree(CHECKOUT / "cltrace/native", native, dirs_exist_ok=True)
        shutil.copy(HERE / "delays.c", native)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            self._link(list(pool.map(self._compile, sorted(native.rglob("*.c")))), self.recorder)
        stub = self.folder / "libOpenCL-stub.so"
        flags = [*_compile_flags(), "-fvisibility=default", f"-iquote{native}"]
        sanitizer = SANITIZERS[self.sanitizer]
        # stub/objects.c says why ThreadSanitizer must not see it.
        stubs = sanitizer if self.sanitizer != "thread" else ()
        _gcc(*flags, *stubs, *HERE.glob("stub/*.c"), "-shared", "-ldl", "-o", stub)
        linking = (stub, "-pie", "-rdynamic", "-ldl", "-lrt", "-o", self.program)
        _gcc(*flags, *sanitizer, *HERE.glob("program/*.c"), *linking)

    def recorder_with_bug(self, file: str, right: str, wrong: str, place: Path) -> Path:
        native = self.folder / "native"
        source = (native / file).read_text()
        assert right in source, f"{file} has changed: plant this bug anew"
        (place / Path(file).name).write_text(source.replace(right, wrong, 1))
        planted = self._compile(place / Path(file).name)
        sound = [each for each in native.rglob("*.o") if each.name != planted.name]
        self._link([planted, *sound], place / self.recorder.name)
        return place / self.recorder.name

    def _compile(self, source: Path) -> Path:
        flags = [*_compile_flags(), *SANITIZERS[self.sanitizer]]
        _gcc(f"-iquote{self.folder}/native", *flags, "-c", source, "-o", source.with_suffix(".o"))
        return source.with_suffix(".o")

    def _link(self, objects: list[Path], library: Path) -> None:
        flags = [*SANITIZERS[self.sanitizer], "-pthread", *_recorder_flags()["link"]]
        _gcc(*objects, *flags, "-Wl,--wrap=unlock", "-o", library)

    def _try_sanitizer(self) -> None:
        trial = self.folder / "trial.c"
        trial.write_text("int main(void) {}")
        try:
            _gcc(*SANITIZERS[self.sanitizer], trial, "-o", trial.with_suffix(""))
            _run(*launcher(), trial.with_suffix(""))
        except (OSError, RuntimeError) as error:
            raise NoSanitizerError(f"gcc's {self.sanitizer} sanitizer fails: {error}") from error


@cache
def launcher() -> tuple[str, ...]:
    """Before GCC 14, sanitizers fail at random on kernels that randomise 32 bits of an address."""
    fixed_addresses = ("setarch", os.uname().machine, "-R")
    try:
        _run(*fixed_addresses, "true")
    except (OSError, RuntimeError):
        return ()
    return fixed_addresses


def _compile_flags() -> list[str]:
    """Instrumented code takes more than twice as long to compile at the recorder's own -O2."""
    return [*_recorder_flags()["compile"], "-Og"]


@cache
def _recorder_flags() -> dict[str, list[str]]:
    """In another process, since scripts/ is no package."""
    program = (
        "import json, build_recorder as b;"
        "print(json.dumps({'compile': b.compile_flags(strict=False), 'link': b._LINK_FLAGS}))"
    )
    return json.loads(_run(sys.executable, "-c", program, cwd=CHECKOUT / "scripts"))


def _gcc(*arguments: object) -> None:
    _run("gcc", *arguments)


def _run(*command: object, cwd: Path | None = None) -> str:
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command[0]} gave status {done.returncode}\n{done.stderr}")
    return done.stdout
