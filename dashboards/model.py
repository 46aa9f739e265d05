"""What a dashboard is made of, apart from how Grafana spells it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Query:
    name: str  # a graph's legend or a table's column
    expr: str
    unit: str | None = None  # for a column that differs from its table


@dataclass(frozen=True, kw_only=True)
class Panel:
    title: str
    description: str
    unit: str
    queries: Sequence[Query]
    width: int = 12  # of 24


@dataclass(frozen=True, kw_only=True)
class Stat(Panel):
    width: int = 4
    red_from: float | None = 1


@dataclass(frozen=True, kw_only=True)
class Lines(Panel):
    red_from: float | None = None


class Bars(Panel):
    """Counts per step, stacked."""


@dataclass(frozen=True, kw_only=True)
class Heatmap(Panel):
    """A row for each series. Negative cells are left empty."""

    repeat_for: str | None = None


@dataclass(frozen=True, kw_only=True)
class Table(Panel):
    labels: Sequence[str]
    sort_by: str  # a label, ascending, or a query's name, descending
    links_to: str | None = None  # a page of the exporter


@dataclass(frozen=True)
class LabelVariable:
    name: str
    label: str
    series: str


@dataclass(frozen=True)
class RepeatVariable:
    """Hidden: the values of the one label of a query's result."""

    name: str
    label: str
    expr: str


@dataclass(frozen=True)
class ChoiceVariable:
    name: str
    choices: Sequence[str]


@dataclass(frozen=True)
class Annotation:
    name: str
    colour: str
    times_ms: str


@dataclass(frozen=True, kw_only=True)
class Board:
    uid: str
    title: str
    description: str
    rows: Mapping[str, Sequence[Panel]]
    variables: Sequence[LabelVariable | RepeatVariable | ChoiceVariable]
    annotations: Sequence[Annotation]
