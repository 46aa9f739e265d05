import os

import pytest

from tests.delivery.nodes import Node
from tests.spans.receiver import http_receiver


@pytest.fixture(autouse=True)
def _no_outside_backend(monkeypatch):
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def receiver(monkeypatch):
    """Every exporter in this process sends to it."""
    with http_receiver() as receiver:
        for name, value in (receiver.env | {"OTEL_EXPORTER_OTLP_TIMEOUT": "0.5"}).items():
            monkeypatch.setenv(name, value)
        yield receiver


@pytest.fixture
def node(tmp_path):
    node = Node(tmp_path, "gpu1")
    yield node
    node.stop()
