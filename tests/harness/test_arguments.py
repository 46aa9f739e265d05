import pytest

from tests.harness.rig import WAYS

REFUSED = -59
# These have no code to give, or are queries, whose failure is routine.
SILENT = (
    *("clSVMAlloc", "clSVMFree", "clGetExtensionFunctionAddress"),
    *("clGetEventInfo", "clGetEventProfilingInfo", "clGetMemObjectInfo", "clGetImageInfo"),
)


@pytest.mark.parametrize("seed", [1, 2])
def test_wrong_arguments_reach_the_driver_and_its_error_reaches_the_program(rig, seed):
    rig.run("wrong_arguments", seed=seed)

    refused = [name for name in rig.stdout.split() if not name.startswith(SILENT)]
    recorded = [call.api for call in rig.calls() if call.code == REFUSED]
    assert len(recorded) == len(refused) > 500
    assert "other" not in recorded


def test_releasing_no_queue_does_not_condemn_a_context(rig):
    rig.run("release_of_no_queue")

    assert [(call.api, call.code) for call in rig.calls() if call.failed] == [
        ("clReleaseCommandQueue", -36)
    ]
    assert rig.statuses() == [("afterwards", "complete")]


@pytest.mark.parametrize("way", WAYS)
def test_a_launch_from_a_callback_inside_a_launch_is_recorded_once(rig, way):
    rig.run("launch_from_callback", way=way)

    assert rig.statuses() == [("outer", "complete"), ("inner", "complete")]
