"""The `cltrace-exporter` command."""

import gc
import logging
import os
import re
import resource
import signal
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import click
import structlog

from cltrace._version import __version__
from cltrace.commands.findings import ignore_option
from cltrace.commands.inputs import POSITIVE
from cltrace.errors import CltraceError
from cltrace.health.files import default_state_folder
from cltrace.recording.folder import default_folder
from cltrace.text import printable
from cltrace_exporter.daemon import Daemon
from cltrace_exporter.metrics.owners import OWNER_LABELS
from cltrace_exporter.notify import Notifier
from cltrace_exporter.settings import Settings
from cltrace_exporter.web.application import Application
from cltrace_exporter.web.config import WebConfig
from cltrace_exporter.web.routes import Routes, is_loopback
from cltrace_exporter.web.server import Server

F = TypeVar("F", bound=Callable[..., Any])

DEFAULT_ADDRESS = "127.0.0.1:10473"


class _LocalPath(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if url := re.match(r"\s*([a-zA-Z][\w+.-]*://)", str(value)):
            self.fail(
                f"{url[1]}... is a URL, and this takes a path on this machine. To fill a bucket, "
                "give --spool a folder and have an uploader empty it.",
                param,
                ctx,
            )
        return super().convert(value, param, ctx)


_PATH = _LocalPath(path_type=Path, readable=False)


def _address(_context: click.Context, _option: click.Parameter, text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not (port.isdecimal() and int(port) <= 65535 and ":" in text):
        raise click.BadParameter(f"{text!r} is not HOST:PORT, such as {DEFAULT_ADDRESS}")
    return host.strip("[]") or "0.0.0.0", int(port)


def _external_url(_context: click.Context, _option: click.Parameter, text: str | None) -> str:
    url = (text or "").strip()
    if url and not re.fullmatch(r"(?i)https?://[\w.:\[\]-]+(/[\w./~%:@+=,-]*)?", url):
        raise click.BadParameter(
            "give an http or https address with no password, query or space, "
            "such as http://gpu1:10473"
        )
    return url.rstrip("/")


def _node_name(_context: click.Context, _option: click.Parameter, text: str | None) -> str:
    name = (text or "").strip() or os.environ.get("NODE_NAME", "").strip()
    return printable(name)[:253] or socket.gethostname()


def _option(flag: str, *names: str, help: str, **settings: Any) -> Callable[[F], F]:
    """Every flag has an environment variable: --state-dir has CLTRACE_STATE_DIR."""
    variable = "CLTRACE_" + flag.partition("/")[0][2:].upper().replace("-", "_").replace(".", "_")
    shown = settings.get("default") is not None
    return click.option(
        flag, *names, envvar=variable, show_envvar=True, show_default=shown, help=help, **settings
    )


def _set_up_logs(level: str, node: str) -> None:
    on_terminal = sys.stderr.isatty()
    structlog.configure(
        processors=[
            lambda _logger, _level, line: {**line, "node": line.get("node") or node},
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            *(() if on_terminal else (structlog.processors.format_exc_info,)),
            structlog.dev.ConsoleRenderer() if on_terminal else structlog.processors.JSONRenderer(),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(getattr(logging, level.upper())),
        logger_factory=lambda *_: _Stderr(sys.stderr),
    )


class _Stderr(structlog.PrintLogger):
    """A log on a full disk, or a closed pipe, is no reason to stop."""

    def msg(self, message: str) -> None:
        with suppress(OSError):
            super().msg(message)

    debug = info = warning = error = exception = critical = msg


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="cltrace-exporter")
@_option(
    "--dir",
    "folder",
    type=_PATH,
    help="The recordings. Default: /run/cltrace if writable, else /tmp/cltrace-UID.",
)
@_option(
    "--state-dir",
    "state_folder",
    type=_PATH,
    help="The store. Default: /var/lib/cltrace if writable, else ~/.local/state/cltrace.",
)
@_option(
    "--listen",
    default=DEFAULT_ADDRESS,
    metavar="HOST:PORT",
    callback=_address,
    help="Where to serve.",
)
@_option(
    "--web.config.file",
    "web_config_file",
    type=_PATH,
    help="TLS and passwords, in the YAML form that Prometheus's exporters share.",
)
@_option(
    "--web.external-url",
    "external_url",
    metavar="URL",
    callback=_external_url,
    help="Where browsers reach this exporter, for links. Default: by Prometheus's instance label.",
)
@_option(
    "--kernel-log", type=_PATH, help="Follow this file or FIFO instead of /dev/kmsg or the journal."
)
@_option(
    "--no-kernel-log",
    "has_no_kernel_log",
    is_flag=True,
    help="For a sidecar, which cannot have the kernel log: do not look for it, or report its lack.",
)
@_option(
    "--nvml/--no-nvml",
    default=Settings.nvml,
    help="Listen to NVML where there is an NVIDIA driver.",
)
@_option(
    "--sysfs",
    type=_PATH,
    default=str(Settings.sysfs),
    help="Where GPUs and their sensors are listed.",
)
@_option(
    "--stall-seconds",
    type=POSITIVE,
    default=Settings.stall_seconds,
    help="Work without progress for this long is a stall, unless its app or job states a limit.",
)
@_option(
    "--watchdog-seconds",
    type=POSITIVE,
    help="The driver's limit on a kernel's run time. Default: learned from confirmed hangs.",
)
@ignore_option
@_option(
    "--keep-days",
    type=POSITIVE,
    default=Settings.keep_days,
    help="How long finished recordings stay.",
)
@_option(
    "--keep-mb", type=POSITIVE, default=Settings.keep_mb, help="How much room recordings may take."
)
@_option(
    "--state-days",
    type=POSITIVE,
    default=Settings.state_days,
    help="How long incidents and hazards stay.",
)
@_option(
    "--state-mb",
    type=POSITIVE,
    default=Settings.state_mb,
    help="Room for the store and its copies of recordings.",
)
@_option(
    "--node-name",
    "node",
    metavar="NAME",
    callback=_node_name,
    help="This machine's name, for incidents. Default: $NODE_NAME, else the host's name.",
)
@_option("--spool", type=_PATH, metavar="DIR", help="Write a bundle for each incident here.")
@_option(
    "--spool-mb",
    type=POSITIVE,
    default=Settings.spool_mb,
    help="Room for those bundles. The oldest give way.",
)
@_option(
    "--once",
    is_flag=True,
    help="Read what is there, send it and exit, with 1 if not all was sent. Serves nothing.",
)
@_option(
    "--owner-label",
    type=click.Choice(list(OWNER_LABELS), case_sensitive=False),
    help="Fill the label `owner` with the Kubernetes namespace or the Slurm account. Default: off.",
)
@_option(
    "--serve-incidents/--no-serve-incidents",
    default=None,
    help="Show every user's /incidents and /hazards, with their paths and stacks, to any caller. "
    "Default: only on loopback, and to each user only what that user could read anyway.",
)
@_option(
    "--trace-share",
    type=click.FloatRange(0, 1),
    default=Settings.trace_share,
    help="The share of healthy jobs sent as spans.",
)
@_option(
    "--max-series",
    type=click.IntRange(min=10),
    default=Settings.max_series,
    help="How many series each metric may have. The rest count under `other`.",
)
@_option(
    "--log-level",
    type=click.Choice(["debug", "info", "warning", "error"]),
    default="info",
    help="The least that is logged.",
)
def main(
    folder: Path | None,
    state_folder: Path | None,
    listen: tuple[str, int],
    serve_incidents: bool | None,
    web_config_file: Path | None,
    log_level: str,
    once: bool,
    spool: Path | None,
    **others: Any,
) -> None:
    """Turn cltrace's recordings and the driver's events into metrics and incidents.

    SIGUSR1 makes it let go of NVML for 30 minutes, for a GPU's reset or a driver's upgrade, and
    SIGUSR2 ends that pause. The standard OTEL_* variables turn on OTLP logs and spans.
    """
    gc.freeze()  # what the imports made stays for good, so no collection need walk it again
    _set_up_logs(log_level, others["node"])
    settings = Settings(
        (folder or Path(default_folder())).absolute(),
        (state_folder or default_state_folder()).absolute(),
        spool=spool.absolute() if spool else None,
        **others,
    )
    try:
        _check(settings)
        if once and folder and not folder.exists():
            raise CltraceError(f"{folder}: no such folder; give the job's recordings as --dir")
        if once:
            _run_once(settings)
        else:
            web = WebConfig(web_config_file) if web_config_file else None
            _serve(settings, *listen, serve_incidents, web)
    except CltraceError as error:
        raise click.ClickException(printable(str(error))) from error


def _check(settings: Settings) -> None:
    if settings.folder == settings.state_folder:
        raise CltraceError("--dir and --state-dir must be different folders")
    if settings.folder.exists() and not settings.folder.is_dir():
        raise CltraceError(f"{settings.folder}: --dir is not a folder")
    if settings.has_no_kernel_log and settings.kernel_log:
        raise CltraceError("give only one of --kernel-log and --no-kernel-log")
    if spool := settings.spool:
        if spool.resolve() in (settings.folder.resolve(), settings.state_folder.resolve()):
            raise CltraceError("--spool must be a folder of its own, since an uploader empties it")
        nearest = next(each for each in (spool, *spool.parents) if os.path.lexists(each))
        if not nearest.is_dir():
            raise CltraceError(f"{nearest}: is not a folder; choose another --spool")
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise CltraceError(f"{nearest}: cannot be written; choose another --spool")


@contextmanager
def _running(settings: Settings) -> Iterator[Daemon]:
    os.umask(0o027)
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 8192), most_files))
    with closing(Daemon(settings)) as daemon:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: daemon.stop())
        signal.signal(signal.SIGUSR1, lambda *_: daemon.nvml_pause.begin_for_operator())
        signal.signal(signal.SIGUSR2, lambda *_: daemon.nvml_pause.end())
        yield daemon


def _run_once(settings: Settings) -> None:
    with _running(settings) as daemon:
        daemon.run_once()
    if daemon.shortfalls:
        raise CltraceError("; ".join(daemon.shortfalls))


def _serve(
    settings: Settings, host: str, port: int, serve_incidents: bool | None, web: WebConfig | None
) -> None:
    notifier = Notifier()
    with _running(settings) as daemon:
        routes = Routes(daemon, is_loopback(host), serve_incidents)
        server = Server(host, port, Application(routes, web))
        daemon.round()
        server.serve_in_background()
        structlog.get_logger().info(
            "serving",
            address=f"{host}:{server.port}",
            tls=bool(web and web.tls),
            passwords=bool(web and web.has_passwords),
            recordings=str(settings.folder),
            state=str(settings.state_folder),
        )
        notifier.send("READY=1")
        daemon.run(after_round=notifier.ping)
        notifier.send("STOPPING=1")
        daemon.read_the_rest()
    structlog.get_logger().info("stopped")
