import pynvml
import pytest
from structlog.testing import capture_logs

from cltrace.detect.facts import Readings
from cltrace_exporter.sources.probe import probe_nvml
from cltrace_exporter.sources.watch import CardMemory
from tests.driverlog.samples import xid
from tests.sources.fakes import append, drain, poll_until, record
from tests.support.waiting import wait_for

GPU = "0000:01:00.0"


@pytest.fixture
def watch(start_listening):
    return start_listening(memory_patience_seconds=60)


def test_an_xid_is_an_event_on_its_gpu(watch, nvml, time):
    nvml.raise_xid(777, bus=2)
    (event,) = watch.poll()
    assert (event.pci, event.kinds, event.pid) == ("0000:02:00.0", ("unknown",), None)
    assert (event.sources, event.uptime_ns) == (("nvml",), time.now_ns)


@pytest.mark.parametrize("nvml_first", [True, False])
def test_nvml_and_the_log_line_are_one_event_per_fault(watch, nvml, kmsg, time, nvml_first):
    events = {}
    for sequence, (number, pid) in enumerate([(31, 7), (13, 9), (13, 11)]):
        line = record(sequence, 50 + 4 * sequence, xid(number, pid))
        for from_nvml in (nvml_first, not nvml_first):
            nvml.raise_xid(number) if from_nvml else append(kmsg, line)
            events.update({event.id: event for event in drain(watch)})
            time.advance(0.02)
        time.advance(4)
    assert [(event.pid, event.xids, event.sources) for event in events.values()] == [
        (7, (31,), ("kmsg", "nvml")),
        (9, (13,), ("kmsg", "nvml")),
        (11, (13,), ("kmsg", "nvml")),
    ]


def test_without_a_log_the_same_fault_after_a_pause_is_another_event(watch, nvml, time):
    for pause in (0, 0.01, 5):
        time.advance(pause)
        nvml.raise_xid(13)
    assert len(drain(watch)) == 2


def test_a_killed_applications_xid_is_no_event(watch, nvml):
    nvml.raise_xid(45)
    assert drain(watch) == []


def test_a_line_read_after_a_restart_joins_the_event_of_nvml(start, watch, nvml, kmsg, time):
    nvml.raise_xid(31)
    (before,) = drain(watch)
    append(kmsg, record(1, 999.7, xid(31, 7)))
    time.advance(500)
    (after,) = drain(start(after=watch))
    assert (after.id, after.pid) == (before.id, 7)


def test_a_host_without_the_driver_has_no_such_source(start, kmsg, nvml):
    kmsg.touch()
    nvml.failures["nvmlInit"] = pynvml.NVML_ERROR_LIBRARY_NOT_FOUND
    with capture_logs() as logged:
        watch = start(nvml_library=nvml.library)
        poll_until(watch, lambda: len(nvml.calls) > 1)
    assert (watch.up(), watch.device_memory(), logged) == ({"kernel_log": True}, {}, [])
    assert probe_nvml(nvml.library).ok is None


def test_a_driver_without_its_library_is_down(start, nvml):
    nvml.library.driver_file.touch()
    nvml.failures["nvmlInit"] = pynvml.NVML_ERROR_LIBRARY_NOT_FOUND
    assert start(nvml_library=nvml.library).up()["nvml"] is False
    assert probe_nvml(nvml.library).ok is False


def test_a_failure_is_logged_once_and_retried(watch, nvml):
    with capture_logs() as logged:
        nvml.failures["nvmlDeviceRegisterEvents"] = pynvml.NVML_ERROR_GPU_IS_LOST
        nvml.failures["nvmlEventSetWait_v2"] = pynvml.NVML_ERROR_GPU_IS_LOST
        poll_until(watch, lambda: nvml.calls.count("nvmlInit") > 4)
    assert watch.up()["nvml"] is False
    assert len(logged) == 1
    nvml.failures.clear()
    poll_until(watch, lambda: watch.up()["nvml"])


def test_a_hung_nvml_blocks_nothing(start_listening, nvml, kmsg, time):
    watch = start_listening(memory_patience_seconds=0.01)
    nvml.answering.clear()
    poll_until(watch, lambda: time.advance(11) or not watch.up()["nvml"])
    append(kmsg, record(1, 50, xid(79)))
    assert len(watch.poll()) == 1
    assert watch.device_memory(fresh=True) == watch.device_memory(fresh=True) == {}
    assert probe_nvml(nvml.library, timeout_seconds=0.01).ok is False
    watch.close()


def test_memory_names_its_holders_largest_first(watch):
    assert watch.device_memory()[GPU] == CardMemory(1000, 300, ((9, "app9", 200), (7, "app7", 50)))


def test_memory_is_cached_for_a_second_unless_fresh(watch, nvml, time):
    watch.device_memory()
    nvml.used = 400
    assert watch.device_memory()[GPU].used_bytes == 300
    assert watch.device_memory(fresh=True)[GPU].used_bytes == 400
    nvml.used = 500
    time.advance(1.5)
    assert watch.device_memory()[GPU].used_bytes == 500


def test_memory_is_given_where_processes_are_hidden(watch, nvml):
    nvml.failures["nvmlDeviceGetComputeRunningProcesses"] = pynvml.NVML_ERROR_NO_PERMISSION
    nvml.failures["nvmlSystemGetProcessName"] = pynvml.NVML_ERROR_NOT_FOUND
    assert watch.device_memory()[GPU] == CardMemory(1000, 300, ((7, "", 50),))


def test_closing_shuts_nvml_down(watch, nvml):
    watch.device_memory()
    watch.close()
    wait_for(lambda: nvml.calls.count("nvmlShutdown") == 2, "both threads to end")


def test_the_probe_counts_the_gpus(nvml):
    assert probe_nvml(nvml.library) == (True, "NVML gives Xid events for 2 GPUs", "")


def test_a_lone_recovery_xid_gets_its_action_from_nvml(watch, nvml):
    nvml.recovery_code = 2
    nvml.raise_xid(154)
    (event,) = watch.poll()
    assert (event.kinds, event.action) == (("hardware",), "reboot")


def test_an_nvlink_xid_waits_for_the_log_to_say_how_grave_it_is(watch, nvml, kmsg):
    nvml.raise_xid(145)
    (before,) = drain(watch)
    append(kmsg, record(1, 50, "NVRM: Xid (PCI:0000:01:00): 145, RLW_CTRL Nonfatal XC0 i0 Link 00"))
    (after,) = drain(watch)
    assert (before.kinds, before.action) == (("unknown",), None)
    assert (after.id, after.kinds, after.action) == (before.id, ("unknown",), "none")


def test_mig_without_the_privilege_is_down_but_still_hears_the_whole_gpu(start, kmsg, nvml):
    kmsg.touch()
    nvml.mig = True
    nvml.failures["nvmlDeviceGetMemoryInfo"] = pynvml.NVML_ERROR_NO_PERMISSION
    watch = start(nvml_library=nvml.library)
    nvml.raise_xid(63)
    with capture_logs() as logged:
        assert len(watch.poll()) == 1
    assert watch.up()["nvml"] is False
    assert "MIG" in logged[0]["finding"]
    assert probe_nvml(nvml.library).ok is False


def test_mig_with_the_privilege_is_up(start_listening, nvml):
    nvml.mig = True
    assert start_listening().up()["nvml"]
    assert probe_nvml(nvml.library).ok


def test_hidden_names_show_as_a_source_of_their_own(watch, nvml):
    watch.device_memory()
    nvml.failures["nvmlSystemGetProcessName"] = pynvml.NVML_ERROR_NOT_FOUND
    watch.device_memory(fresh=True)
    assert watch.up()["nvml_names"], "once may be a process that has just ended"
    watch.device_memory(fresh=True)
    with capture_logs() as logged:
        drain(watch)
    assert watch.up() == {"kernel_log": True, "nvml": True, "nvml_names": False}
    assert ["ProtectProc" in entry["remedy"] for entry in logged] == [True]


def test_gpus_are_surveyed_every_few_seconds_and_after_an_xid(watch, nvml, time):
    def latest():
        return watch.surveys()[-1].gpus[GPU].readings

    assert latest() == Readings("nvml", 0, 41, [], 0, 0)
    nvml.temperature, nvml.ecc_errors = 80, [0, 1]
    time.advance(1)
    nvml.raise_xid(94)
    assert latest() == Readings("nvml", 0, 80, [], 0, 1)
    nvml.failures["nvmlDeviceGetTotalEccErrors"] = pynvml.NVML_ERROR_NOT_SUPPORTED
    nvml.failures["nvmlDeviceGetCurrentClocksEventReasons"] = pynvml.NVML_ERROR_FUNCTION_NOT_FOUND
    time.advance(5)
    poll_until(watch, lambda: latest() == Readings("nvml", 0, 80))
    assert len(watch.surveys()) == 3
