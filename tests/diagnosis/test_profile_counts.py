import pytest

from cltrace.detect.workload import BYTES, UNSIZED, Bucket, Key
from cltrace.diagnosis.profile import profile_of


@pytest.mark.parametrize(
    ("named", "other"),
    [
        pytest.param(Bucket(launches=3, passed=3), Bucket(launches=97, passed=97), id="whole"),
        pytest.param(
            Bucket(passed=3), Bucket(launches=100, passed=97), id="beginnings overwritten"
        ),
        pytest.param(Bucket(launches=3), Bucket(launches=97, passed=100), id="ends overwritten"),
        pytest.param(Bucket(failures=3), Bucket(launches=100, passed=97), id="only failures left"),
    ],
)
def test_a_launch_counts_once_when_the_totals_have_no_room_for_its_kernel(named, other):
    buckets = {
        Key("app", "blur", True, "gpu", BYTES, 0): named,
        Key("app", "other", True, "gpu", UNSIZED, 0): other,
    }

    launches = {entry.kernel: entry.launches for entry in profile_of(buckets).entries}

    assert launches == {"blur": 3, "other": 97}
