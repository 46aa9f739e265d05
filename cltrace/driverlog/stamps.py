"""Turns the dates and times that logs print into nanoseconds."""

import re
from datetime import datetime, timedelta, timezone
from functools import lru_cache

from cltrace.driverlog.line import SECOND

_DAY = 86_400 * SECOND
# dmesg and journalctl print months in the user's language. These are the names' first letters.
_MONTH_NAMES = (
    "jan ene gen",
    "feb fév fev",
    "mar mär mrt",
    "apr avr abr",
    "may mai mag mei maj",
    "jun juin giu",
    "jul juil lug",
    "aug aoû ago",
    "sep set",
    "oct okt ott out",
    "nov",
    "dec dez déc dic",
)
_MONTHS = {name: index + 1 for index, names in enumerate(_MONTH_NAMES) for name in names.split()}
_OFFSET = re.compile(r"([+-])(\d\d):?(\d\d)?")


def seconds_ns(text: str) -> int:
    """`12.5` as nanoseconds, without a float's rounding."""
    whole, _, fraction = text.replace(",", ".").partition(".")
    return int(whole) * SECOND + int(fraction.ljust(9, "0")[:9])


def time_of_day_ns(text: str) -> int:
    hours, minutes, seconds = [*text.split(":"), "0"][:3]
    return (int(hours) * 3600 + int(minutes) * 60) * SECOND + seconds_ns(seconds)


def month_number(name: str) -> int | None:
    if numeric := re.match(r"\d\d?", name):
        return int(numeric[0])
    return _MONTHS.get(name[:4].lower()) or _MONTHS.get(name[:3].lower())


def wall_ns(year: int, month: int, day: int, time: str, zone: str | None = None) -> int | None:
    """None for a date that does not exist. A time with no usable zone is taken as local."""
    minutes, within_minute = divmod(time_of_day_ns(time), 60 * SECOND)
    start = _minute_ns(year, month, day, minutes, zone)
    return None if start is None else start + within_minute


def yearless_wall_ns(month: int, day: int, time: str, written_ns: int) -> int | None:
    """The latest such time not after the log was written, with a day's grace for time zones."""
    latest = written_ns + _DAY
    this_year = datetime.fromtimestamp(latest // SECOND).year
    # Eight years can pass between one 29 February and the next.
    for year in range(this_year, this_year - 9, -1):
        candidate = wall_ns(year, month, day, time)
        if candidate is not None and candidate <= latest:
            return candidate
    return None


@lru_cache(maxsize=256)
def _minute_ns(year: int, month: int, day: int, minutes: int, zone: str | None) -> int | None:
    if not 1970 <= year < 2200:
        return None
    try:
        start = datetime(year, month, day, *divmod(minutes, 60), tzinfo=_time_zone(zone))
    except ValueError:
        return None
    return int(start.timestamp()) * SECOND


def _time_zone(zone: str | None) -> timezone | None:
    if zone in ("Z", "UTC", "GMT"):
        return timezone.utc
    if offset := _OFFSET.fullmatch(zone or ""):
        span = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(-span if offset[1] == "-" else span)
    return None
