import json

from hypothesis import given, settings
from hypothesis import strategies as st

from cltrace.driverlog.burst import QUOTED_LENGTH, QUOTED_LINES
from cltrace.driverlog.event import from_dict, to_dict
from cltrace.driverlog.saved import read_log_text
from cltrace.driverlog.splitting import LineSplitter
from tests.driverlog.samples import EXPECTED, LOGS, dmesg, labels, xid
from tests.driverlog.test_forms import ENTRY, FORMS

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)

TEXTS = {name: (LOGS / name).read_text() for name in EXPECTED}
SAMPLES = [*TEXTS.values(), *(text for text, _, _ in FORMS.values())]
LINES = [line for text in SAMPLES for line in text.splitlines()]


def assert_well_formed(events):
    assert len({event.id for event in events}) == len(events)
    for event in events:
        assert event.kinds
        assert 0 < len(event.lines) <= QUOTED_LINES
        assert all(line.isprintable() and len(line) <= QUOTED_LENGTH for line in event.lines)
        assert from_dict(json.loads(json.dumps(to_dict(event)))) == event


@seeded
@given(st.lists(st.sampled_from(LINES) | st.text(), max_size=30))
def test_any_mix_of_lines_gives_well_formed_events(lines):
    assert_well_formed(read_log_text("\n".join(lines)))


@seeded
@given(st.sampled_from(SAMPLES), st.data())
def test_any_damage_gives_well_formed_events(text, data):
    for _ in range(3):
        start = data.draw(st.integers(0, min(len(text), 60)) | st.integers(0, len(text)))
        patch = data.draw(st.text(max_size=4) | st.text("0189", max_size=24))
        text = text[:start] + patch + text[start + data.draw(st.integers(0, 4)) :]
    assert_well_formed(read_log_text(text))


@seeded
@given(
    st.dictionaries(
        st.sampled_from([*ENTRY, "_HOSTNAME", "msg", "pri", "time"]),
        st.none() | st.integers() | st.floats() | st.text() | st.lists(st.integers()),
        max_size=3,
    )
)
def test_any_field_values_give_well_formed_events(changes):
    assert_well_formed(read_log_text(json.dumps({**ENTRY, **changes})))


@seeded
@given(st.sampled_from(sorted(TEXTS)), st.data())
def test_a_cut_log_gives_no_more_events_than_the_whole(name, data):
    text = TEXTS[name]
    assert len(read_log_text(text[: data.draw(st.integers(0, len(text)))])) <= len(EXPECTED[name])


@seeded
@given(st.lists(st.binary(max_size=8) | st.sampled_from([b"\r", b"\n", b"\0\0", b"\xc3", b"\xa4"])))
def test_lines_do_not_depend_on_how_bytes_arrive(chunks):
    piecemeal, whole = LineSplitter(), LineSplitter()
    lines = [line for chunk in chunks for line in piecemeal.feed(chunk)]
    assert lines + piecemeal.finish() == whole.feed(b"".join(chunks)) + whole.finish()


@seeded
@given(st.lists(st.tuples(st.integers(0, 100), st.sampled_from(["01", "02"]), st.integers(0, 3))))
def test_one_gpu_does_not_change_the_events_of_another(faults):
    lines = [(second, xid(31, pid, bus)) for second, bus, pid in sorted(faults)]
    alone = labels(read_log_text(dmesg(*[line for line in lines if ":01:" in line[1]])))
    together = labels(read_log_text(dmesg(*lines)))
    assert [event for event in together if event["pci"] == "0000:01:00.0"] == alone
