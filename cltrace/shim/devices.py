"""Describes each device once: what it is, its limits, and its PCI address."""

import ctypes
from typing import Any

from cltrace.shim.opencl import ask, cl
from cltrace.shim.state import MAX_NAME, forget_oldest, writer

_PCI_BUS_INFO_KHR = 0x410F
_LIMITS = {
    "global_mem_bytes": "GLOBAL_MEM_SIZE",
    "max_alloc_bytes": "MAX_MEM_ALLOC_SIZE",
    "local_mem_bytes": "LOCAL_MEM_SIZE",
    "max_work_group_size": "MAX_WORK_GROUP_SIZE",
    "max_work_item_sizes": "MAX_WORK_ITEM_SIZES",
    "compute_units": "MAX_COMPUTE_UNITS",
}
_TEXTS = {
    "name": "NAME",
    "vendor": "VENDOR",
    "driver_version": "DRIVER_VERSION",
    "opencl_version": "VERSION",
}
_numbers: dict[int, int] = {}


def number_of(device: Any) -> int:
    number = _numbers.get(device.int_ptr)
    if number is None:
        forget_oldest(_numbers, 1024)
        number = _numbers[device.int_ptr] = writer.define("device", **_describe(device))
    return number


def _info(device: Any, name: str) -> Any:
    query = getattr(cl.device_info, name, None)
    return None if query is None else ask(cl.Device.get_info, device, query)


def _describe(device: Any) -> dict[str, Any]:
    platform = _info(device, "PLATFORM")
    return {
        **{key: (_info(device, name) or "").strip()[:MAX_NAME] for key, name in _TEXTS.items()},
        **{key: _info(device, name) for key, name in _LIMITS.items()},
        "platform": platform.name.strip()[:MAX_NAME] if platform else "",
        "is_gpu": bool((_info(device, "TYPE") or 0) & cl.device_type.GPU),
        "pci": pci_address(device),
    }


def pci_address(device: Any) -> str | None:
    extensions = (_info(device, "EXTENSIONS") or "").split()
    parts: tuple[Any, ...] | None = None
    if "cl_khr_pci_bus_info" in extensions:
        parts = _khronos_pci(device)
    if parts is None and "cl_nv_device_attribute_query" in extensions:
        domain = _info(device, "PCI_DOMAIN_ID_NV") or 0
        parts = (domain, _info(device, "PCI_BUS_ID_NV"), _info(device, "PCI_SLOT_ID_NV"), 0)
    if parts is None and "cl_amd_device_attribute_query" in extensions:
        place = _info(device, "TOPOLOGY_AMD")
        parts = place and (0, place.bus & 0xFF, place.device & 0xFF, place.function & 0xFF)
    if not parts or None in parts:
        return None
    return "{:04x}:{:02x}:{:02x}.{:x}".format(*parts)


def _khronos_pci(device: Any) -> tuple[int, ...] | None:
    """pyopencl refuses this query, so ask the OpenCL loader that it is linked against."""
    query = getattr(ctypes.CDLL(cl.__file__), "clGetDeviceInfo", None)
    if query is None:
        return None
    answer = (ctypes.c_uint32 * 4)()
    size = ctypes.c_size_t(ctypes.sizeof(answer))
    failed = query(ctypes.c_void_p(device.int_ptr), _PCI_BUS_INFO_KHR, size, answer, None)
    return None if failed else tuple(answer)
