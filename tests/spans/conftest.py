import json
import time

import pytest

from tests.spans.receiver import (
    http_receiver,
    no_outside_backend,  # noqa: F401
)
from tests.support.programs import Lab

# Gives `tracer`, and `tell(name, span)`, which prints a span's ids for the test.
TRACER = """
import json
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF

tracer = TracerProvider().get_tracer("app")
unsampled = TracerProvider(sampler=ALWAYS_OFF).get_tracer("app")

def tell(name, span):
    ids = span.get_span_context()
    print(json.dumps([name, f"{ids.trace_id:032x}", f"{ids.span_id:016x}"]), flush=True)
"""

_WORK = """
with cltrace.job("frame", size=7, item="a.tif"):
    launch("load", 64)
    with cltrace.job("tile"):
        launch("blur").wait()
launch("store").wait()
with tracer.start_as_current_span("request") as span:
    tell("request", span)
    launch("sharpen").wait()
    with cltrace.job("resample"):
        launch("warp").wait()
        with cltrace.expected_errors():
            fails(allocate, 0)
with unsampled.start_as_current_span("quiet") as span:
    tell("quiet", span)
    with cltrace.job("unsampled"):
        launch("blend").wait()
        fails(kernels["blend"], queue, (3,), (2**20,), data)
try:
    with cltrace.job("raising"):
        raise ValueError
except ValueError:
    pass
"""


@pytest.fixture
def receiver():
    with http_receiver() as receiver:
        yield receiver


@pytest.fixture(scope="session")
def worked(tmp_path_factory):
    """A finished program with jobs, spans of its own and one incident. Do not change it."""
    lab = Lab(tmp_path_factory.mktemp("worked"))
    lab.began = time.time_ns()
    printed = lab.run(TRACER + _WORK).stdout.splitlines()
    lab.ended = time.time_ns()
    lab.spans = {name: (trace, span) for name, trace, span in map(json.loads, printed)}
    return lab
