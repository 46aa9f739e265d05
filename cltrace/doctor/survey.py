"""A program that prints a JSON line for each OpenCL device. It makes no context."""

import json

import pyopencl as cl

# The shim's own look-up, so that the address shown is the one that the metrics will carry.
from cltrace.shim.devices import pci_address
from cltrace.shim.opencl import ask


def main() -> None:
    for platform_index, platform in enumerate(ask(cl.get_platforms) or ()):
        for index, device in enumerate(ask(platform.get_devices) or ()):
            described = {
                "place": f"{platform_index}:{index}",
                "name": device.name.strip(),
                "platform": platform.name.strip(),
                "driver_version": device.driver_version.strip(),
                "is_cpu": bool(device.type & cl.device_type.CPU),
                "is_gpu": bool(device.type & cl.device_type.GPU),
                "pci": pci_address(device),
            }
            print(json.dumps(described), flush=True)


if __name__ == "__main__":
    main()
