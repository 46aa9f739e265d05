"""Puts a board's variables, annotations and panels together as Grafana's JSON."""

import json
from itertools import count

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.dashboard import (
    DashboardCursorSync,
    DashboardLinkType,
    VariableHide,
    VariableOption,
    VariableRefresh,
    VariableSort,
)

from dashboards.model import Annotation, Board, ChoiceVariable, LabelVariable, RepeatVariable
from dashboards.panels import DATA_SOURCE, build_panel

_TAG = "cltrace"


def _query_variable(variable: LabelVariable | RepeatVariable) -> dashboard.QueryVariable:
    built = (
        dashboard.QueryVariable(variable.name)
        .label(variable.name.capitalize())
        .datasource(DATA_SOURCE)
        .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(VariableSort.ALPHABETICAL_ASC)
        .multi(True)
        .include_all(True)
        .current(VariableOption(True, ["All"], ["$__all"]))
    )
    if isinstance(variable, LabelVariable):
        return built.query(f"label_values({variable.series}, {variable.label})").all_value(".*")
    one_line = " ".join(variable.expr.split())  # Grafana's pattern for it ends at a line's end
    built.query(f"query_result({one_line})").regex(f'/{variable.label}="(.+)"/')
    return built.hide(VariableHide.HIDE_VARIABLE)


def _choice_variable(variable: ChoiceVariable) -> dashboard.CustomVariable:
    first = variable.choices[0]
    return (
        dashboard.CustomVariable(variable.name)
        .label(variable.name.capitalize())
        .values(",".join(variable.choices))
        .options([VariableOption(each == first, each, each) for each in variable.choices])
        .current(VariableOption(True, first, first))
        .allow_custom_value(False)
    )


def _annotation(annotation: Annotation) -> dashboard.AnnotationQuery:
    return (
        dashboard.AnnotationQuery()
        .name(annotation.name)
        .datasource(DATA_SOURCE)
        .enable(True)
        .icon_color(annotation.colour)
        .expr(annotation.times_ms)
        .use_value_for_time(True)
        .step("15s")
        .title_format("{{driver}}: {{kind}}")
        .text_format("{{device}} on {{instance}}")
        .tag_keys("instance,device,kind")
    )


def to_json(board: Board) -> str:
    siblings = dashboard.DashboardLink(_TAG).type(DashboardLinkType.DASHBOARDS).tags([_TAG])
    built = (
        dashboard.Dashboard(board.title)
        .uid(board.uid)
        .description(board.description)
        .tags([_TAG])
        .time("now-6h", "now")
        .refresh("1m")
        .tooltip(DashboardCursorSync.CROSSHAIR)
        .link(siblings.include_vars(True).keep_time(True))
        .annotations([_annotation(each) for each in board.annotations])
        .with_variable(
            dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus")
        )
    )
    for variable in board.variables:
        if isinstance(variable, ChoiceVariable):
            built.with_variable(_choice_variable(variable))
        else:
            built.with_variable(_query_variable(variable))
    numbers = count(1)
    for title, panels in board.rows.items():
        built.with_row(dashboard.Row(title).id(next(numbers)))
        for panel in panels:
            built.with_panel(build_panel(panel, next(numbers)))
    model = json.loads(json.dumps(built.build(), cls=JSONEncoder))
    for control in (*model["links"], *model["annotations"]["list"]):
        control.pop("placement", None)  # the SDK's default tucks it away in a menu
    return json.dumps(model, indent=2, sort_keys=True) + "\n"
