"""The dashboards' structure. No Grafana is at hand to render them."""

import sys
from itertools import product

import pytest

from tests.dashboards.files import BOARDS, GRAFANA, ROOT, VARIABLE, load, panels

each_board = pytest.mark.parametrize("board", BOARDS.values(), ids=BOARDS)
_BUILT_IN = {"__range", "__interval", "__rate_interval", "__from", "__to", "__all"}


@pytest.mark.skipif(sys.version_info < (3, 11), reason="grafana-foundation-sdk needs Python 3.11")
@pytest.mark.filterwarnings("ignore:Prefer using dashboardv2")  # older Grafanas read only v1
def test_the_committed_files_are_the_generated_ones():
    from dashboards.generate import generated_files

    generated = generated_files()
    assert [path for path in generated if path.read_text() != generated[path]] == [], (
        "run `make dashboards`"
    )
    assert set(GRAFANA.glob("json/*")) <= generated.keys()


def test_the_uids_stay():
    uids = ["cltrace-fleet", "cltrace-jobs", "cltrace-resets", "cltrace-sizes"]
    assert [board["uid"] for board in BOARDS.values()] == uids


@each_board
def test_every_panel_has_a_unit_a_description_and_queries(board):
    for panel in panels(board):
        assert panel["fieldConfig"]["defaults"]["unit"]
        assert panel["description"]
        names = [target["refId"] for target in panel["targets"]]
        assert len(set(names)) == len(names) > 0


@each_board
def test_panels_have_their_own_ids_and_places(board):
    assert len({panel["id"] for panel in board["panels"]}) == len(board["panels"])
    cells = [
        cell
        for at in (panel["gridPos"] for panel in board["panels"])
        for cell in product(range(at["x"], at["x"] + at["w"]), range(at["y"], at["y"] + at["h"]))
    ]
    assert len(cells) == len(set(cells))
    assert max(x for x, _ in cells) == 23


@each_board
def test_every_variable_in_use_is_defined(board):
    defined = [variable["name"] for variable in board["templating"]["list"]]
    assert defined[:4] == ["datasource", "instance", "app", "device"]
    used = {braced or bare for braced, bare in VARIABLE.findall(str(board))}
    assert {name for name in used if not name.startswith("__data.")} - _BUILT_IN == set(defined)


@each_board
def test_every_query_follows_the_data_source_and_instance_variables(board):
    targets = [target for panel in panels(board) for target in panel["targets"]]
    for query in [*targets, *board["annotations"]["list"]]:
        assert query["datasource"] == {"type": "prometheus", "uid": "${datasource}"}
    for panel in panels(board):
        follows = all('instance=~"$instance"' in each["expr"] for each in panel["targets"])
        assert follows != ("It covers all hosts" in panel["description"])


@each_board
def test_links_to_incidents_use_columns_of_their_table(board):
    for panel in panels(board):
        for link in panel["fieldConfig"]["defaults"].get("links", ()):
            columns = panel["transformations"][-1]["options"]["indexByName"]
            used = {braced for braced, _ in VARIABLE.findall(link["url"])} - _BUILT_IN
            assert used <= {f"__data.fields.{column}" for column in columns}


def test_provisioning_reads_the_folder_that_the_docs_fill():
    (provider,) = load(GRAFANA / "provisioning/dashboards/cltrace.yml")["providers"]
    (source,) = load(GRAFANA / "provisioning/datasources/cltrace.yml")["datasources"]
    assert provider["options"]["path"] in (ROOT / "docs/dashboards.md").read_text()
    assert source["type"] == "prometheus"
