"""The OpenCL drivers to choose from. A run sees only the chosen one."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from cltrace.fetch.pocl import POCL
from tests.support.drivers import intel_environment, pocl_environment


@dataclass(frozen=True)
class Driver:
    name: str
    platform: str  # a word of its name, for pyopencl
    variables: Callable[[], dict[str, str]]

    def environment(self, cache: Path) -> dict[str, str]:
        """The run keeps its caches in `cache`, and shares only cltrace's downloads."""
        variables = self.variables()
        # Khronos's loader, which some of the projects bring, takes only a folder.
        (vendors := cache / "vendors").mkdir(parents=True, exist_ok=True)
        (vendors / "driver.icd").write_text(variables["OCL_ICD_VENDORS"] + "\n")
        if not (cache / "cltrace").exists():
            (cache / "cltrace").symlink_to(POCL.folder.parent)
        ours = ("CLTRACE_", "PYTEST_", "PYTHONPATH", "OPENCL_", "OCL_ICD_")
        return {
            **{name: value for name, value in os.environ.items() if not name.startswith(ours)},
            **variables,
            "OCL_ICD_VENDORS": f"{vendors}/",
            "PYOPENCL_CTX": self.platform,
            "PYOPENCL_TEST": self.platform,
            "XDG_CACHE_HOME": str(cache),
        }


DRIVERS = {
    "pocl": Driver("pocl", "portable", pocl_environment),
    "intel": Driver("intel", "intel", intel_environment),
}
