import pytest

from tests.delivery.nodes import Node
from tests.spans.receiver import (
    http_receiver,
    no_outside_backend,  # noqa: F401
)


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
