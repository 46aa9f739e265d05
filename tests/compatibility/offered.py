"""Lists the public interface that the code offers, a line for each promise."""

import dataclasses
import importlib.util
import inspect
import re
import typing
from pathlib import Path

import click

import cltrace
import cltrace_exporter
from cltrace import hazards
from cltrace.commands.main import main
from cltrace.diagnosis import causes
from cltrace.diagnosis.activity import Activity
from cltrace.diagnosis.incident import Incident
from cltrace.diagnosis.jobs import JobEntry
from cltrace.diagnosis.sizes import Forecast
from cltrace.diagnosis.transfers import TransferEntry
from cltrace.doctor.finding import CheckResult
from cltrace.health.status import DeviceHealth
from cltrace_exporter.main import main as exporter_main
from cltrace_exporter.metrics.catalogue import ALL
from cltrace_exporter.web import filters
from tests.compatibility.answers import QUESTIONS, ask

_PACKAGES = [Path(each.__file__).parent for each in (cltrace, cltrace_exporter)]


def command_lines():
    commands = {f"cltrace {n}": main.get_command(None, n) for n in main.list_commands(None)}
    for name, command in {"cltrace": main, "cltrace-exporter": exporter_main, **commands}.items():
        yield f"command {name}"
        for option in (each for each in command.params if isinstance(each, click.Option)):
            yield from (f"flag {name} {flag}" for flag in (*option.opts, *option.secondary_opts))
            for choice in getattr(option.type, "choices", ()):
                yield f"flag {name} {option.opts[0]}={choice}"
            if option.envvar:
                yield f"flag {name} ${option.envvar}"


def pytest_flags():
    source = (_PACKAGES[0] / "_pytest" / "__init__.py").read_text()
    return (f"flag pytest {flag}" for flag in re.findall(r'"(--[\w=]+)"', source))


def variables():
    """Those that the source reads by name. The flags' own are among the flags."""
    for package in _PACKAGES:
        for source in (*package.rglob("*.py"), *package.rglob("*.c")):
            for name in re.findall(r'"(CLTRACE_[A-Z_]+)"', source.read_text()):
                yield f"variable {name}"


def routes():
    source = (_PACKAGES[1] / "web" / "routes.py").read_text()
    yield from (f"route {path}" for path in re.findall(r'"(/(?:[a-z][\w-]*)?)"', source))
    yield from (f"filter {name}" for name in filters._NAMES)


def metrics():
    return (" ".join(("metric", name, each.kind, *each.labels)) for name, each in ALL.items())


def cause_names():
    yield from (f"cause {name}" for name in causes.TITLES)
    yield from (f"hazard {name}" for name in hazards.TITLES)


def python_names():
    for name in cltrace.__all__:
        yield f"python cltrace.{name}"
        value = getattr(cltrace, name)
        if inspect.isfunction(value):
            for parameter in inspect.signature(value).parameters.values():
                yield f"python cltrace.{name}({_parameter(value, parameter)})"
    if hasattr(cltrace, "load_ipython_extension"):
        yield "python %load_ext cltrace"
    if importlib.util.find_spec("cltrace.pyopencl"):
        yield "python import cltrace.pyopencl"
    yield from _fields(cltrace.Verdict, "python cltrace.why().")
    trace = type(cltrace.read("bundle.zip"))
    attributes = typing.get_type_hints(trace) | {
        name: typing.get_type_hints(each.func)["return"]
        for name, each in vars(trace).items()
        if not name.startswith("_")
    }
    for name, kind in attributes.items():
        yield from (f"python cltrace.read().{path}" for path in (name, *_fields(kind, f"{name}.")))


def _parameter(function, parameter):
    names = list(inspect.signature(function).parameters)
    place = "*" if parameter.kind == parameter.KEYWORD_ONLY else names.index(parameter.name)
    return f"{place}: {parameter.name}{'' if parameter.default is parameter.empty else '='}"


def dataclasses_within(kind):
    if dataclasses.is_dataclass(kind):
        yield kind
    for argument in typing.get_args(kind):
        yield from dataclasses_within(argument)


def _fields(kind, prefix=""):
    for each in dataclasses_within(kind):
        for name, inner in typing.get_type_hints(each).items():
            yield prefix + name
            yield from _fields(inner, f"{prefix}{name}.")


def _keys(answer, prefix=""):
    for each in answer if isinstance(answer, list) else ():
        yield from _keys(each, prefix)
    for key, value in answer.items() if isinstance(answer, dict) else ():
        yield prefix + key
        yield from _keys(value, f"{prefix}{key}.")


def json_fields(differing_runs):
    """Of the release's stored evidence, in the current folder, and of two runs that differ."""
    asked = [(each, form) for each in QUESTIONS for form in ("state", "debug")]
    asked += [("driver-log", "kernel.log"), ("profile --against", "state", "state")]
    asked += [("profile --by job --against", "state", "state")]
    for question, *arguments in asked:
        yield from (f"json {question} {key}" for key in _keys(ask(question, *arguments)))
    replayed = ask("replay", "debug/racy-1.capsule", "--device", "cpu", exit_code=3)
    yield from (f"json replay {key}" for key in _keys(replayed))
    yield from (f"json diff {key}" for key in _keys(ask("diff", *differing_runs, exit_code=3)))
    # The evidence holds none of these, or not every part of them.
    for prefix, kind in {
        "health ": DeviceHealth,
        "doctor ": CheckResult,
        "explain ": Incident,
        "top ": Activity,
        "profile --by job ": JobEntry,
        "profile --by line ": TransferEntry,
        "sizes dimensions.bytes.forecasts.": Forecast,
    }.items():
        yield from (f"json {path}" for path in _fields(kind, prefix))


def offered(differing_runs):
    parts = (command_lines, variables, routes, metrics, cause_names, python_names, pytest_flags)
    return {line for part in parts for line in part()} | {*json_fields(differing_runs)}
