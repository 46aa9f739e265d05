"""Which registered drivers cannot be loaded. OpenCL's loaders skip them, and say why only if asked.

Asking the loader itself gives its own search for drivers, and the dynamic linker's own error.
"""

import re
import socket
from collections.abc import Iterable, Iterator
from dataclasses import replace

from cltrace.diagnosis.incident import Incident
from cltrace.doctor.child import plain_environment, run_module
from cltrace.doctor.finding import FAILED, WARNING, CheckResult

# Here and in the patterns, ocl-icd's comes first, and then that of Khronos's loader.
_TALKATIVE = {"OCL_ICD_DEBUG": "3", "OCL_ICD_ENABLE_TRACE": "1"}
_LOADING = re.compile(r"Loading ICD '(.*)'|attempting to add vendor (.*)\.\.\.")
_FAILURE = re.compile(r"error while dlopening the IDL: '(.*)'|Failed to load driver because (.*)\.")
_REMEDY = (
    "install the library that the error names, or put its folder on LD_LIBRARY_PATH; if that "
    "driver is gone for good, remove its .icd file"
)


def load_errors() -> list[str]:
    outcome = run_module("cltrace.doctor.survey", environment=plain_environment() | _TALKATIVE)
    return read_load_errors("\n".join(outcome.complaints))


def read_load_errors(trace: str) -> list[str]:
    errors, library = [], ""
    # An .icd file with a Windows line end puts a line break into the name, which is its fault.
    for line in re.sub(r"[\r\n](?=[':.])", r"\\r", trace).splitlines():
        if loading := _LOADING.search(line):
            library = loading[1] or loading[2] or ""
        elif failure := _FAILURE.search(line):
            errors.append(f"the driver {library} cannot be loaded ({failure[1] or failure[2]})")
    return list(dict.fromkeys(errors))


def check_loader(errors: Iterable[str], has_devices: bool) -> Iterator[CheckResult]:
    for error in errors:
        yield CheckResult("loader", WARNING if has_devices else FAILED, error, _REMEDY)


def with_load_errors(incidents: list[Incident]) -> list[Incident]:
    """A recording cannot hold these errors: to get them, the recorder would have to load drivers
    into the program. So where a program of this machine found no device, they are asked for now."""
    host = socket.gethostname()
    wanted = {each.id for each in incidents if each.cause == "no_device" and each.host == host}
    errors = load_errors() if wanted else []
    return [_amended(each, errors) if errors and each.id in wanted else each for each in incidents]


def _amended(incident: Incident, errors: list[str]) -> Incident:
    return replace(
        incident,
        evidence=[
            *incident.evidence,
            *(f"Tried just now, in this command's environment, {error}." for error in errors),
        ],
        advice=[
            f"If the program needs the driver that cannot be loaded, {_REMEDY}.",
            *incident.advice,
        ],
    )
