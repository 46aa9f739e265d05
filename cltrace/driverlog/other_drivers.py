"""Notices the GPU drivers that have no table, since their silence shows nothing."""

import re

from cltrace.driverlog.drivers import DEVICE, DRIVERS, PCI

# Known by name, since their lines need not mention DRM or a GPU.
_NAMES = (
    *("etnaviv", "galcore", "lima", "kgsl", "asahi", "powervr", "pvrsrvkm", "PVR_K", "nvgpu"),
    *("gk20a", "NovaCore", "tyr", "mtgpu", "hycu", "hydcu", "fglrx", "dxgk"),
)
# DRM also serves displays, as on nearly every server's board, and accelerators that are no GPUs.
_NO_GPU = re.compile(
    r"drm$|simple|efidrm|vesadrm|ofdrm|ast$|mgag200|hibmc|bochs|cirrus|qxl|virtio|vmwgfx|vbox|hyperv"
    r"|vgem|vkms|evdi|udl|vc4|rp1|drm-rp1|rockchip|meson|sun4i|mediatek|exynos|imx|mxsfb|tidss|omap"
    r"|rcar|stm|komeda|linlondp|mali-dp|intel_vpu|amdxdna|habanalabs|qaic|rknpu|rocket"
    # The kernel names the bus or the class where it has no driver to name.
    r"|pci$|platform$|devfreq$",
    re.IGNORECASE,
)
_NAME = r"[A-Za-z][\w-]{0,31}"
_GPU_DEVICE = r"[0-9a-f]{4,16}\.(?:gpu|mali)[\w-]{0,32}"
_ANY_DEVICE = rf"(?:{PCI}|{DEVICE}|[\w-]{{1,32}}(?:\.\d{{1,3}})?)"
_LISTED = f"(?:{'|'.join(_NAMES)})"

# How such a driver's lines begin, and words of which each of them has one.
OTHER_START = (
    rf"{_NAME} (?:{_GPU_DEVICE}:|(?:{PCI}|{DEVICE}): \[drm)"
    rf"|{_LISTED}(?:[\w-]{{0,16}} (?:{PCI}|{DEVICE}))?:|misc dxg:"
)
OTHER_WORDS = (*_NAMES, ".gpu", ".mali")

_NAMING = tuple(
    re.compile(pattern)
    for pattern in (
        rf"(?:{_NAME} {_ANY_DEVICE}: )?\[drm\] Initialized ({_NAME}) \d+\.\d+\.\d+ ",
        rf"(?:misc dxg: |\[)?({_LISTED})(?:[\w-]{{0,16}} {_ANY_DEVICE})?[:\]]",
        rf"({_NAME}) (?:{_GPU_DEVICE}:|{_ANY_DEVICE}: \[drm)",
    )
)
_KNOWN = re.compile("|".join(rf"{driver.name}(?:$|[-_](?:drm|xcp))" for driver in DRIVERS))


def other_driver(text: str) -> str | None:
    """For a line that no known driver has signed: the GPU driver that it shows to be there."""
    named = next(filter(None, (pattern.match(text) for pattern in _NAMING)), None)
    if named is None or _NO_GPU.match(named[1]) or _KNOWN.match(named[1]):
        return None
    return named[1]
