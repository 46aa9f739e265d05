import json
from pathlib import Path

import pytest

from cltrace.doctor.devices import ListedDevice, check_devices
from cltrace.doctor.kernels import check_kernels
from cltrace.recording.model import POCL
from tests.support.drivers import pocl_library, unloadable_driver, without_linker
from tests.support.exporter import running_exporter
from tests.support.layer import layer_env
from tests.support.programs import cltrace
from tests.support.waiting import free_port


def test_a_healthy_host_passes_and_its_folder_is_left_alone(lab, monkeypatch):
    for name, value in layer_env().items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("CLTRACE_DIR", str(lab.folder))
    with running_exporter(lab) as exporter:
        found = json.loads(cltrace("doctor", "--json", "--exporter", exporter.address).stdout)
    assert {each["status"] for each in found} == {"ok", "not_checked"}
    passed = {each["check"]: each["finding"] for each in found if each["status"] == "ok"}
    assert passed.keys() >= {
        "devices",
        "kernel",
        "hooks",
        "folder",
        "space",
        "exporter",
        "kernel_log",
    }
    assert "at PCI address 0000:00:06.0" in passed["devices"]
    assert passed["kernel_log"] == "the exporter can read the kernel log"
    assert not list(lab.folder.iterdir())


def test_without_a_device_it_exits_1_and_says_how_to_mend_it(lab, monkeypatch):
    monkeypatch.setenv("POCL_DEVICES", "none")
    monkeypatch.setenv("OCL_ICD_VENDORS", str(lab.folder))
    with running_exporter(lab) as exporter:
        arguments = ("--dir", lab.folder, "--exporter", exporter.address)
        said = cltrace("doctor", *arguments, exit_code=1).stdout
    assert "pyopencl finds no OpenCL device" in said
    assert "To mend: install the GPU's OpenCL driver" in said
    assert said.endswith("1 failure, 0 warnings.\n")


@pytest.mark.parametrize("address", ["localhost", "127.0.0.1:99999", "http://127.0.0.1:0"])
def test_a_bad_address_is_refused(address):
    assert "is not HOST:PORT" in cltrace("doctor", "--exporter", address, exit_code=2).output


def test_a_gpu_without_an_address_is_a_warning():
    gpu = ListedDevice("0:0", "GPU", "Vendor", "1.0", is_cpu=False, is_gpu=True, pci=None)
    assert [each.status for each in check_devices([gpu], None)] == ["warning"]


@pytest.mark.parametrize("name", ["Mali-G610 r0p0", "QUALCOMM Adreno(TM)", "FD650", "V3D 7.1.7"])
def test_a_built_in_gpu_needs_no_address(name):
    gpu = ListedDevice("0:0", name, "Vendor", "1.0", is_cpu=False, is_gpu=True, pci=None)
    assert [each.status for each in check_devices([gpu], None)] == ["ok"]


def test_the_simulator_is_a_warning_only_where_it_comes_first():
    def statuses(*platforms):
        devices = [ListedDevice("0:0", "CPU", each, "1", True, False, None) for each in platforms]
        return {each.status for each in check_devices(devices, None)}

    assert (statuses("Oclgrind", POCL), statuses(POCL, "Oclgrind")) == ({"ok", "warning"}, {"ok"})


def examined(lab, monkeypatch, variables, exit_code):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    arguments = ("--json", "--dir", lab.folder, "--exporter", f"127.0.0.1:{free_port()}")
    found = json.loads(cltrace("doctor", *arguments, exit_code=exit_code).stdout)
    return {each["check"]: each for each in found}


def test_a_device_that_is_listed_and_runs_no_kernel_fails(lab, monkeypatch):
    found = examined(lab, monkeypatch, without_linker(lab.place), exit_code=1)

    statuses = [found[check]["status"] for check in ("devices", "kernel", "hooks")]
    assert statuses == ["ok", "failed", "not_checked"]
    assert "cannot run a kernel" in found["kernel"]["finding"]
    assert 'Executable "ld" doesn\'t exist' in found["kernel"]["finding"]
    assert "binutils" in found["kernel"]["remedy"]


def test_a_broken_device_beside_one_that_works_is_a_warning():
    cpu, gpu = (ListedDevice(f"{n}:0", "a", "b", "1", n == 0, n == 1, None) for n in range(2))
    found = check_kernels({cpu: "it cannot build a kernel", gpu: None})
    assert [each.status for each in found] == ["warning", "ok"]


@pytest.mark.parametrize("is_alone", [True, False])
def test_a_driver_that_cannot_be_loaded_is_told_with_its_error(lab, monkeypatch, is_alone):
    variables = unloadable_driver(lab.place)
    if not is_alone:
        Path(variables["OCL_ICD_VENDORS"], "pocl.icd").write_text(f"{pocl_library()}\n")

    found = examined(lab, monkeypatch, variables, exit_code=int(is_alone))["loader"]

    assert found["status"] == ("failed" if is_alone else "warning")
    assert "libdriver.so cannot be loaded (libgone.so: cannot open shared" in found["finding"]
