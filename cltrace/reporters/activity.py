"""The words and tables of a running process, for the terminal and the front page alike."""

from typing import NamedTuple

from cltrace.diagnosis.activity import Activity, JobRate, WorkRate
from cltrace.text import format_bytes, format_seconds, plural


class Table(NamedTuple):
    """The first and the last column are text, and those between are figures."""

    headings: list[str]
    rows: list[list[str]]
    left_out: int


def _rate(per_second: float) -> str:
    return f"{per_second:,.0f}" if per_second >= 100 else f"{per_second:.3g}"


def _seconds(seconds: float | None) -> str:
    return "" if seconds is None else format_seconds(seconds)


def summary(process: Activity) -> str:
    return (
        f"Over the last {process.seconds:.0f} s: its commands ran {process.busy:.0%} of the time, "
        f"with {_rate(process.launches_per_second)} launches a second. "
        f"{format_bytes(process.live_bytes)} live (peak {format_bytes(process.peak_bytes)})."
    )


def oldest_command(process: Activity) -> str | None:
    if (command := process.oldest_command) is None:
        return None
    told = f"Oldest of {plural(command.unfinished, 'unfinished command')}: {command.name}"
    told += f", for {format_seconds(command.seconds)}"
    for word, value in (("from", command.where), ("job", command.job), ("item", command.item)):
        told += "" if value is None else f", {word} {value}"
    return told


def _job_row(rate: JobRate) -> list[str]:
    longest = _seconds(rate.oldest_seconds)
    return [
        rate.job,
        f"{rate.running:,}",
        _rate(rate.per_second),
        f"{rate.failures:,}",
        _seconds(rate.p50_seconds),
        _seconds(rate.p99_seconds),
        f"{rate.device_busy:.0%}",
        f"{rate.transfers_busy:.0%}",
        longest if rate.oldest_item is None else f"{longest}, {rate.oldest_item}",
    ]


def _work_row(rate: WorkRate, is_transfer: bool) -> list[str]:
    moved = f"{format_bytes(round(rate.bytes_per_second))}/s" if is_transfer else ""
    return [
        rate.name,
        f"{rate.busy:.0%}",
        _rate(rate.per_second),
        _seconds(rate.seconds_each),
        moved,
    ]


def tables(process: Activity, most: int) -> list[Table]:
    jobs = Table(
        [
            "job",
            "running",
            "ended/s",
            "failed",
            "p50",
            "p99",
            "kernels",
            "transfers",
            "running for",
        ],
        [_job_row(rate) for rate in process.by_job[:most]],
        len(process.by_job[most:]),
    )
    work = Table(
        ["kernel or transfer", "busy", "calls/s", "each", "moved"],
        [
            *(_work_row(rate, is_transfer=False) for rate in process.kernels[:most]),
            *(_work_row(rate, is_transfer=True) for rate in process.transfers[:most]),
        ],
        len(process.kernels[most:]) + len(process.transfers[most:]),
    )
    return [table for table in (jobs, work) if table.rows]
