"""The GPUs that sysfs lists, and their sensors."""

import re
import threading
from contextlib import suppress
from pathlib import Path

from cltrace.detect.facts import Readings
from cltrace.driverlog.drivers import DRIVERS
from cltrace.driverlog.line import SECOND

_PATIENCE_SECONDS = 0.25
# i915's and xe's. The last word of a file's name is the reason.
_THROTTLE_FILES = ("drm/card*/gt/gt*/throttle_reason_*", "tile*/gt*/freq0/throttle/reason_*")
_THROTTLES = {
    **dict.fromkeys(("pl1", "pl2", "pl4", "tdc"), "power"),
    **dict.fromkeys(("thermal", "prochot", "ratl", "thermalert"), "thermal"),
}
_ECC_COUNT = re.compile(r"^(ue|ce): (\d{1,18})$", re.MULTILINE)  # amdgpu's


class Sysfs:
    def __init__(self, root: Path) -> None:
        self._bus = root / "bus/pci"
        self._readings: dict[str, tuple[int, Readings]] = {}
        self._readers: dict[str, threading.Thread] = {}

    def gpus(self) -> list[str]:
        """The addresses that a GPU's driver has taken."""
        folders = (self._bus / "drivers" / driver.name for driver in DRIVERS if driver.is_on_pci)
        return [link.name for folder in folders for link in folder.glob("*:*:*.*")]

    def has(self, address: str) -> bool:
        return (self._bus / "devices" / address).exists()

    def readings(self, address: str, now_ns: int) -> tuple[int, Readings] | None:
        """The latest, with their time. Reading wakes a GPU, so it is done only on demand; and it
        can hang on a sick one, so a thread does it."""
        known, reader = self._readings.get(address), self._readers.get(address)
        if (known is None or now_ns - known[0] > SECOND) and not (reader and reader.is_alive()):
            reader = threading.Thread(target=self._read, args=(address, now_ns), daemon=True)
            self._readers[address] = reader
            reader.start()
            reader.join(_PATIENCE_SECONDS)
        return self._readings.get(address)

    def _read(self, address: str, now_ns: int) -> None:
        device = self._bus / "devices" / address
        millidegrees = _numbers(device, "hwmon/hwmon*/temp*_input").values()
        throttles = {k: v for files in _THROTTLE_FILES for k, v in _numbers(device, files).items()}
        reasons = {_THROTTLES.get(p.name.rpartition("_")[2]) for p, on in throttles.items() if on}
        errors = dict(_ECC_COUNT.findall(_text(device / "ras/umc_err_count")))
        self._readings[address] = (
            now_ns,
            Readings(
                "hwmon",
                temperature_celsius=max(millidegrees) / 1000 if millidegrees else None,
                throttling=sorted(filter(None, reasons)) if throttles else None,
                ecc_corrected=int(errors["ce"]) if "ce" in errors else None,
                ecc_uncorrected=int(errors["ue"]) if "ue" in errors else None,
            ),
        )


def _text(path: Path) -> str:
    with suppress(OSError):  # amdgpu refuses while it resets
        return path.read_text(errors="replace")
    return ""


def _numbers(folder: Path, pattern: str) -> dict[Path, int]:
    texts = {path: _text(path).strip() for path in folder.glob(pattern)}
    return {path: int(text) for path, text in texts.items() if re.fullmatch(r"-?\d{1,9}", text)}
