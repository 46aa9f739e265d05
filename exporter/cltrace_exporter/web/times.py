"""Reads a time as people, Grafana and the pages themselves write it."""

import re
from datetime import datetime, timedelta, timezone
from typing import NamedTuple

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_MILLISECOND, _SECOND = 10**6, 10**9
_UNITS = {"s": _SECOND, "m": 60 * _SECOND, "h": 3600 * _SECOND, "d": 86400 * _SECOND}
_UNITS["w"] = 7 * _UNITS["d"]
_DAYS_AGO = {"today": 0, "yesterday": 1}
_AGO = re.compile(r"now(?: ?- ?([0-9]{1,6}) ?([smhdw]))?")
# 20261231, with or without its time. As milliseconds, these would be 1970 to 1976, or 2600.
_COMPACT = re.compile(r"((?:19|20)\d{6})(\d{4}|\d{6})?", re.ASCII)
_NUMBER = re.compile(r"(\d+)(?:\.(\d+))?", re.ASCII)
# By its digits: seconds as from `date +%s`, Grafana's milliseconds, the journal's µs, Loki's ns.
_EPOCH_UNITS = {10: _SECOND, 13: _MILLISECOND, 16: 1000, 19: 1}
_ISO = re.compile(
    r"(?P<day>\d{4}-\d\d-\d\d|\d{8}(?=t|$))"
    r"(?:[t ](?P<h>\d\d)(?::?(?P<m>\d\d)(?::?(?P<s>\d\d)(?:[.,](?P<fraction>\d+))?)?)?)?"
    # An unescaped "+" arrives as a space.
    r"(?: ?(?:z|utc)|(?: ?(?P<sign>[-+])| (?=\d\d:?\d\d))(?P<hours>\d\d)(?::?(?P<minutes>\d\d))?)?",
    re.ASCII,
)


class Period(NamedTuple):
    """All that a time stands for: a date is its whole day, and 22:00 its whole minute."""

    first_ns: int
    last_ns: int


def period_of(text: str, now_ns: int) -> Period | None:
    text = " ".join(text.lower().split())
    if compact := _COMPACT.fullmatch(text):
        text = "t".join(filter(None, compact.groups()))
    elif number := _NUMBER.fullmatch(text):
        return _of_epoch(number[1], number[2])
    text = re.sub(r"^(\d{4})[/.](\d\d)[/.]", r"\1-\2-", text)
    if text in _DAYS_AGO:
        day = _UNITS["d"]
        return _period((now_ns // day - _DAYS_AGO[text]) * day, day)
    if ago := _AGO.fullmatch(text):
        return _period(now_ns - (int(ago[1]) * _UNITS[ago[2]] if ago[1] else 0), 1)
    written = _ISO.fullmatch(text)
    try:
        return _of_iso(written) if written else None
    except ValueError:  # a thirteenth month, or the like
        return None


def _of_epoch(digits: str, fraction: str | None) -> Period | None:
    unit = _SECOND if digits == "0" else _EPOCH_UNITS.get(len(digits))
    if unit is None or (fraction and unit != _SECOND):
        return None
    if fraction:
        return _period(int(digits) * unit + int(f"{fraction:0<9.9}"), _MILLISECOND)
    return _period(int(digits) * unit, unit)


def _of_iso(written: re.Match[str]) -> Period:
    hour, minute, second, hours, minutes = (
        int(written[name] or 0) for name in ("h", "m", "s", "hours", "minutes")
    )
    offset = timedelta(hours=hours, minutes=minutes) * (-1 if written["sign"] == "-" else 1)
    moment = datetime.strptime(written["day"].replace("-", ""), "%Y%m%d").replace(
        hour=hour, minute=minute, second=second, tzinfo=timezone(offset)
    )
    first_ns = (moment - _EPOCH) // timedelta(seconds=1) * _SECOND
    if fraction := written["fraction"]:  # times are shown to the millisecond
        return _period(first_ns + int(f"{fraction:0<9.9}"), _MILLISECOND)
    return _period(first_ns, _UNITS[next((unit for unit in "smh" if written[unit]), "d")])


def _period(first_ns: int, length_ns: int) -> Period:
    return Period(first_ns, first_ns + length_ns - 1)
