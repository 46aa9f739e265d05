"""A CPU driver: conda-forge's PoCL. The one on PyPI is too old to compile for a recent CPU."""

import os
import platform
from pathlib import Path

from cltrace.fetch.cache import Download
from cltrace.fetch.installers import install_from_conda_forge
from cltrace.fetch.loading import load_error
from cltrace.output import replacing

_RUNTIME = ("libstdc++.so.6", "libgcc_s.so.1")


def _install(folder: Path, final_folder: Path) -> None:
    machine = platform.machine()
    # PoCL links each kernel, with the linker that it finds beside its own files if there is one.
    linker = f"ld_impl_linux-{'64' if machine == 'x86_64' else machine}"
    install_from_conda_forge(["pocl-cpu 7.1.*", linker], folder, final_folder)
    (folder / "runtime").mkdir()
    for name in _RUNTIME:
        (folder / "runtime" / name).symlink_to(f"../lib/{name}")


POCL = Download("pocl-7.1", "the CPU driver PoCL", "lib/libpocl.so", _install)


def environment(library: Path) -> dict[str, str]:
    """The variables with which any loader lists the fetched driver, and not the system's."""
    folder = library.parents[1]
    vendors = folder / "etc/OpenCL/vendors"
    _register(library, vendors / "pocl.icd")
    variables = {
        "OCL_ICD_VENDORS": f"{vendors}/",  # older loaders of Khronos add no slash
        # No such file is needed. PoCL looks for the linker beside it, also in a folder that moved.
        "POCL_PATH_CLANG": str(folder / "bin/clang"),
    }
    # A C++ program, as pyopencl is, has loaded the system's runtime first, which may be too old.
    if load_error(library, after=_RUNTIME):
        paths = [str(folder / "runtime"), os.environ.get("LD_LIBRARY_PATH")]
        variables["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, paths))
    return variables


def alone(library: Path) -> dict[str, str]:
    """Given a library and not a folder, pyopencl's loader also leaves out the wheels beside it."""
    return {"OCL_ICD_VENDORS": str(library)}


def _register(library: Path, icd: Path) -> None:
    """The file holds a whole path, which is wrong once the cache has been moved or copied."""
    if not icd.exists() or Path(os.fsdecode(icd.read_bytes())).parent != library.parent:
        with replacing(icd) as new:
            new.write_bytes(bytes(library) + b"\n")
