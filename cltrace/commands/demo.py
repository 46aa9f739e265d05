"""`cltrace demo`: the whole product in a few seconds, with no GPU."""

import signal
from contextlib import suppress
from pathlib import Path

import click

from cltrace.commands.inputs import complain
from cltrace.demo.stage import new_run_folder, pocl_device, provide_simulator, running_exporter
from cltrace.demo.tour import Tour
from cltrace.errors import CltraceError
from cltrace.text import printable

_USUAL_PORT = 10473


@click.command()
@click.option(
    "--dir",
    "parent",
    type=click.Path(file_okay=False, path_type=Path),
    default="cltrace-demo",
    show_default=True,
    help="Each run makes a folder in this one.",
)
@click.option("--serve", is_flag=True, help="Keep the exporter serving until Ctrl-C.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    help=f"The exporter's loopback port. Default: a free one, or {_USUAL_PORT} with --serve.",
)
def command(parent: Path, serve: bool, port: int | None) -> None:
    """Trace a small pipeline that really fails, on PoCL's CPU device, and diagnose it.

    If the machine has no PoCL that works, it downloads one, as `cltrace fetch pocl` does.
    """
    # So that `kill`, like Ctrl-C, leaves no exporter behind.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    device = pocl_device(complain)
    provide_simulator(complain)
    folder = new_run_folder(parent)
    click.echo(printable(f"Working in {folder}, on PoCL's CPU device {device.name}."))
    click.echo("No GPU is used, so the kernel log and NVML are not read.")
    if port is None:
        port = _USUAL_PORT if serve else 0
    with running_exporter(folder, port) as (exporter, port):
        tour = Tour(folder, port)
        tour.run_pipeline()
        tour.show_calls()
        tour.show_metrics()
        tour.show_sizes()
        tour.show_diagnosis()
        tour.find_the_line()
        report = printable(str(tour.write_report().absolute()))
        click.secho(f"\nReport: {report}", bold=True)
        if serve:
            with suppress(KeyboardInterrupt):
                for page in ("metrics", "incidents", "hazards"):
                    click.echo(f"Serving http://127.0.0.1:{port}/{page}")
                click.echo("Ctrl-C ends it.")
                if exporter.wait():
                    raise CltraceError(f"the exporter stopped; see {folder / 'exporter.log'}")
