"""Spells each kind of panel in Grafana's terms."""

from string import ascii_uppercase

from grafana_foundation_sdk.builders import common as options
from grafana_foundation_sdk.builders import dashboard, heatmap, prometheus, stat, table, timeseries
from grafana_foundation_sdk.models import common
from grafana_foundation_sdk.models.dashboard import (
    DataTransformerConfig,
    DynamicConfigValue,
    FieldColorModeId,
    Threshold,
    ThresholdsMode,
)
from grafana_foundation_sdk.models.heatmap import HeatmapColorMode
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from dashboards.model import Bars, Heatmap, Lines, Panel, Stat, Table
from dashboards.promql import with_link

DATA_SOURCE = common.DataSourceRef(type_val="prometheus", uid="${datasource}")
Builder = stat.Panel | timeseries.Panel | heatmap.Panel | table.Panel

# Few, wide steps: a single failure must be wide enough to see.
_STEPS = 100


def _thresholds(red_from: float | None) -> dashboard.ThresholdsConfig:
    steps = [Threshold(color="text")]
    if red_from is not None:
        steps = [Threshold(color="green"), Threshold(red_from, "red")]
    return dashboard.ThresholdsConfig().mode(ThresholdsMode.ABSOLUTE).steps(steps)


def _stat(panel: Stat) -> stat.Panel:
    return (
        stat.Panel()
        .color_scheme(dashboard.FieldColor().mode(FieldColorModeId.THRESHOLDS))
        .thresholds(_thresholds(panel.red_from))
        .graph_mode(common.BigValueGraphMode.NONE)
        .reduce_options(options.ReduceDataOptions().calcs(["lastNotNull"]))
    )


def _graph() -> timeseries.Panel:
    legend = options.VizLegendOptions().show_legend(True).placement(common.LegendPlacement.BOTTOM)
    tooltip = options.VizTooltipOptions().mode(common.TooltipDisplayMode.MULTI)
    return (
        timeseries.Panel()
        .min(0)
        .legend(legend.display_mode(common.LegendDisplayMode.LIST))
        .tooltip(tooltip.sort(common.SortOrder.DESCENDING))
    )


def _lines(panel: Lines) -> timeseries.Panel:
    if panel.red_from is None:
        return _graph()
    style = options.GraphThresholdsStyleConfig().mode(common.GraphThresholdsStyleMode.DASHED)
    return _graph().thresholds(_thresholds(panel.red_from)).thresholds_style(style).axis_soft_max(1)


def _bars() -> timeseries.Panel:
    return (
        _graph()
        .draw_style(common.GraphDrawStyle.BARS)
        .bar_alignment(common.BarAlignment.AFTER)
        .fill_opacity(80)
        .stacking(options.StackingConfig().mode(common.StackingMode.NORMAL))
        .decimals(0)
        .no_value("None")
        .max_data_points(_STEPS)
    )


def _heatmap(panel: Heatmap) -> heatmap.Panel:
    colours = heatmap.HeatmapColorOptions().mode(HeatmapColorMode.SCHEME).scheme("RdYlGn")
    built = (
        heatmap.Panel()
        .calculate(False)
        .color(colours.steps(64).min(0))
        .filter_values(heatmap.FilterValueRange().le(-0.5))  # the default would hide 0%
        .rows_frame(heatmap.RowsHeatmapOptions().layout(common.HeatmapCellLayout.UNKNOWN))
        .cell_values(heatmap.CellValues().unit(panel.unit))
        .y_axis(heatmap.YAxisConfig().unit("sishort").axis_placement(common.AxisPlacement.LEFT))
        .tooltip(heatmap.HeatmapTooltip().mode(common.TooltipDisplayMode.SINGLE))
        .show_legend()
        .interval("1m")  # launches are recorded once a minute
        .max_data_points(_STEPS)
    )
    if panel.repeat_for:
        built.repeat(panel.repeat_for).repeat_direction("h").max_per_row(3)
    return built


def _link(panel: Table, page: str) -> dashboard.DashboardLink:
    filters = "".join(
        f"{label}=${{__data.fields.{label}:percentencode}}&"
        for label in ("app", "cause", "device")
        if label in panel.labels
    )
    url = f"${{__data.fields.url:raw}}/{page}?{filters}since=${{__from}}&until=${{__to}}"
    return dashboard.DashboardLink(page.capitalize()).url(url).target_blank(True)


def _table(panel: Table) -> table.Panel:
    # Grafana adds the query's letter to a value column only where there are several.
    columns = {
        f"Value #{letter}" if len(panel.queries) > 1 else "Value": query
        for letter, query in zip(ascii_uppercase, panel.queries, strict=False)
    }
    order_of_columns = [*panel.labels, *columns, *(["url"] if panel.links_to else [])]
    steps: dict[str, object] = {"merge": {}}
    if "size_class" in panel.labels:  # as text, 1024 would sort before 2
        number = {"targetField": "size_class", "destinationType": "number"}
        steps["convertFieldType"] = {"conversions": [number]}
    steps["organize"] = {
        "excludeByName": {"Time": True},
        "indexByName": {name: at for at, name in enumerate(order_of_columns)},
        "renameByName": {name: query.name for name, query in columns.items()},
    }
    order = options.TableSortByFieldState().display_name(panel.sort_by)
    built = (
        table.Panel()
        .transformations([DataTransformerConfig(name, options=how) for name, how in steps.items()])
        .sort_by([order.desc(panel.sort_by not in panel.labels)])
    )
    units = {query.name: query.unit for query in panel.queries if query.unit}
    if "size_class" in panel.labels:
        units["size_class"] = "locale"
    for name, unit in units.items():
        built.override_by_name(name, [DynamicConfigValue("unit", unit)])
    if panel.links_to:
        built.data_links([_link(panel, panel.links_to)])
        built.override_by_name("url", [DynamicConfigValue("custom.hidden", True)])
    return built


def _of_its_kind(panel: Panel) -> Builder:
    match panel:
        case Stat():
            return _stat(panel)
        case Lines():
            return _lines(panel)
        case Bars():
            return _bars()
        case Heatmap():
            return _heatmap(panel)
        case Table():
            return _table(panel)
    raise TypeError(f"{panel.title}: no way to draw a {type(panel).__name__}")


def build_panel(panel: Panel, number: int) -> Builder:
    built = _of_its_kind(panel)
    built.id(number).title(panel.title).description(panel.description).unit(panel.unit)
    built.datasource(DATA_SOURCE).span(panel.width).height(4 if isinstance(panel, Stat) else 9)
    for letter, query in zip(ascii_uppercase, panel.queries, strict=False):
        is_linked = isinstance(panel, Table) and panel.links_to
        expr = with_link(query.expr) if is_linked else query.expr
        target = prometheus.Dataquery().ref_id(letter).datasource(DATA_SOURCE).expr(expr)
        target.legend_format(query.name)
        if isinstance(panel, Table):
            target.format(PromQueryFormat.TABLE)
        built.with_target(target.instant() if isinstance(panel, Stat | Table) else target.range())
    return built
