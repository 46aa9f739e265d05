"""Hatch's build hook: puts the recorder in a wheel, or in the checkout for an editable install.

Either way it also makes the `cltrace` command a native program, in front of the Python script.

With CLTRACE_MANYLINUX=x86_64 or aarch64, the wheel is for that CPU and an old glibc, and the build
fails rather than go without the recorder.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# Hatch loads this file by its path.
sys.path.insert(0, str(Path(__file__).parent))

import build_recorder
import compilers


class RecorderHook(BuildHookInterface):
    def dependencies(self) -> list[str]:
        needs_zig = _manylinux_cpu() or (
            compilers.supported_cpu()
            and not compilers.system_compiler()
            and compilers.zig_can_be_had()
        )
        return [compilers.ZIG_REQUIREMENT] if needs_zig else []

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        try:
            if version != "editable":
                self._add_to_wheel(build_data)
            else:
                if not build_recorder.is_up_to_date(strict=False):
                    build_recorder.build_in_place(strict=False)
                self._add_launcher(build_recorder.compiler_for_this_machine(), build_data)
        except build_recorder.CannotBuildError as error:
            if _manylinux_cpu():
                raise
            _warn(
                f"WARNING: cltrace is built without its recorder: {error}.\n"
                "Programs will run untraced. The commands that read recordings work.\n"
            )

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()

    def _add_to_wheel(self, build_data: dict[str, Any]) -> None:
        if cpu := _manylinux_cpu():
            compiler = compilers.zig_compiler(cpu)
            if not compiler:
                raise build_recorder.CannotBuildError("CLTRACE_MANYLINUX needs the package ziglang")
            glibc = compilers.OLDEST_GLIBC.replace(".", "_")
            platform = f"manylinux_{glibc}_{cpu}"
        else:
            compiler = build_recorder.compiler_for_this_machine()
            platform = f"linux_{compilers.supported_cpu()}"
        library = Path(self._scratch.name, build_recorder.LIBRARY.name)
        build_recorder.build(compiler, library, strict=False)
        self._add_launcher(compiler, build_data)
        build_data["force_include"][str(library)] = str(build_recorder.LIBRARY)
        build_data.update(pure_python=False, tag=f"py3-none-{platform}")

    def _add_launcher(self, compiler: list[str], build_data: dict[str, Any]) -> None:
        launcher = Path(self._scratch.name, "cltrace")
        flags = build_recorder.compile_flags(strict=False)
        command = [*compiler, *flags, "cltrace/shim/launcher.c", "-o", str(launcher)]
        if subprocess.run(command, cwd=build_recorder.CHECKOUT).returncode != 0:
            raise build_recorder.CannotBuildError("the compiler failed")
        build_data["shared_scripts"][str(launcher)] = "cltrace"
        scripts = self.metadata.core.scripts
        scripts["_cltrace"] = scripts.pop("cltrace")


def _manylinux_cpu() -> str | None:
    cpu = os.environ.get("CLTRACE_MANYLINUX")
    if cpu and cpu not in compilers.CPUS:
        raise ValueError(f"CLTRACE_MANYLINUX must be {' or '.join(compilers.CPUS)}, not {cpu!r}")
    return cpu


def _warn(message: str) -> None:
    sys.stderr.write(message)
    if not sys.stderr.isatty():
        # Without --verbose, pip shows nothing of a build that succeeds.
        with contextlib.suppress(OSError), open(os.open("/dev/tty", os.O_WRONLY), "w") as terminal:
            terminal.write(f"\n{message}")
