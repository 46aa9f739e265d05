"""What the rest of cltrace knows of a driver's trouble."""

from dataclasses import dataclass

KINDS = ("fault", "hang", "hardware", "lost", "reset", "unknown")


@dataclass(frozen=True)
class DriverEvent:
    """One burst of a driver's messages on one device: one fault, however many lines tell of it.

    A burst that is still growing is reported again under the same `id`.
    """

    id: str
    driver: str
    pci: str | None
    kinds: tuple[str, ...]
    pid: int | None = None
    process: str | None = None
    xids: tuple[int, ...] = ()
    lines: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    # When the burst began, on whichever clocks its source gave.
    wall_ns: int | None = None
    uptime_ns: int | None = None
    duration_ns: int = 0
    # True: `uptime_ns` is CLOCK_MONOTONIC of `boot_id`, stamped on arrival. False: the times were
    # copied from a log, whose clock drifts and whose time zone may be unknown.
    stamped_on_arrival: bool = False
    boot_id: str | None = None
