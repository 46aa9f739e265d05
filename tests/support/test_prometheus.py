import time

import pytest
import yaml

from tests.support.prometheus import QueryError, running_alertmanager, running_prometheus
from tests.support.waiting import wait_for

DISCARD_ALERTS = {"route": {"receiver": "nobody"}, "receivers": [{"name": "nobody"}]}


def test_scraped_sample_becomes_an_alert(tmp_path):
    rules = tmp_path / "rules.yml"
    rule = {"alert": "TargetIsUp", "expr": "up == 1"}
    rules.write_text(yaml.safe_dump({"groups": [{"name": "test", "rules": [rule]}]}))
    start = time.time()

    with (
        running_alertmanager(DISCARD_ALERTS) as alertmanager,
        running_prometheus(
            [alertmanager.address], rule_files=[rules], alertmanager=alertmanager.address
        ) as prometheus,
    ):
        [sample] = wait_for(lambda: prometheus.query("up == 1"), "a scrape")
        assert (sample.labels["instance"], sample.value) == (alertmanager.address, 1)
        [series] = prometheus.query_range("up == 1", start, time.time() + 1)
        assert series.points[-1][1] == 1
        [alert] = wait_for(alertmanager.alerts, "the alert")
        assert alert["labels"]["alertname"] == "TargetIsUp"
        with pytest.raises(QueryError, match="parse error"):
            prometheus.query("up ==")

    assert not prometheus.is_ready()
    assert not alertmanager.is_ready()


def test_server_that_cannot_start_says_why():
    with pytest.raises(RuntimeError, match="no route"), running_alertmanager({"receivers": []}):
        pass
