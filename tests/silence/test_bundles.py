"""A bundle answers as its source did, with no buffer's contents."""

import zipfile

from tests.compatibility.answers import ask
from tests.debug.running import debug
from tests.support.programs import cltrace

KERNELS = """
kernel void blur(global const float *in, global float *out, int key) {
    out[get_global_id(0)] = in[get_global_id(0) + 1];
}
kernel void racy(global float *sum) { sum[0] += get_local_id(0); }
"""
BODY = """
secret = filled(np.frombuffer(b"private!" * 32, np.float32).copy())
blur(queue, (64,), (64,), secret, ones(64), np.int32(0x5EC2E75E))
racy(queue, (64,), (64,), ones(64))
queue.finish()
"""


def test_a_bundle_keeps_what_only_a_replay_found(lab):
    debug(lab, KERNELS, BODY)
    first, second = lab.place / "first.zip", lab.place / "second.zip"
    cltrace("export", lab.folder, "--format", "bundle", "-o", first)
    cltrace("export", first, "--format", "bundle", "-o", second)
    expected = [ask(question, lab.folder) for question in ("explain", "hazards")]
    assert [each["cause"] for (each,) in expected] == ["buffer_overrun", "data_race"]
    (overrun,), (race,) = expected
    assert overrun["source"]["line"] == 3
    # It differs only in having no capsule, and so no text of the source.
    overrun["capsule"] = None
    overrun["source"] |= {"text": None, "excerpt": [], "excerpt_line": None}
    race["source"] |= {"text": None, "excerpt": [], "excerpt_line": None}
    race["evidence"][0], _, text = race["evidence"][0].partition(":  ")
    assert "sum[0]" in text
    for capsule in lab.folder.glob("*.capsule"):
        capsule.unlink()

    for bundle in (first, second):
        assert [ask(question, bundle) for question in ("explain", "hazards")] == expected
        with zipfile.ZipFile(bundle) as packed:
            content = b"".join(map(packed.read, packed.namelist()))
        assert [
            each for each in (b"private!", b"5ee7c25e", b"get_global_id") if each in content
        ] == []
