"""What a real NVIDIA GPU left behind gives the same answers without one."""

from pathlib import Path

import pytest

FIXTURES = Path(__file__).parents[1] / "fixtures" / "nvidia"


def replay(lab, name):
    log = FIXTURES / f"{name}.log"
    options = ("--kernel-log", log) if log.exists() else ()
    (incident,) = lab.explain(*options, path=FIXTURES / f"{name}.cltrace")
    return incident


@pytest.mark.parametrize(
    ("name", "suspects"), [("stray-write", {"blur", "crash", "store"}), ("pinpoint", {"crash"})]
)
def test_a_stray_write_is_joined_to_its_xid(lab, name, suspects):
    incident = replay(lab, name)

    assert (incident["cause"], incident["confidence"]) == ("kernel_fault", "confirmed")
    assert (incident["api"], incident["code"], incident["echoes"]) == ("clEnqueueReadBuffer", -5, 1)
    assert {suspect["kernel"] for suspect in incident["suspects"]} == suspects
    (event,) = incident["driver_events"]
    assert (event["pid"], event["pci"], event["xids"]) == (incident["pid"], "0000:00:06.0", [31])


def test_another_process_s_xid_is_not_joined(lab):
    path, log = FIXTURES / "stray-write.cltrace", FIXTURES / "pinpoint.log"

    (incident,) = lab.explain("--kernel-log", log, path=path)

    assert (incident["confidence"], incident["driver_events"]) == ("likely", [])


@pytest.mark.parametrize(
    ("name", "code", "cause"),
    [("local-memory", -5, "launch_limits"), ("too-many-buffers", -4, "memory_exhausted")],
)
def test_a_refused_launch_gets_its_cause(lab, name, code, cause):
    incident = replay(lab, name)

    assert (incident["code"], incident["cause"], incident["confidence"]) == (
        code,
        cause,
        "confirmed",
    )
