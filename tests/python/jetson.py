"""The environment in which this machine passes for a Jetson, with the stand-ins for its drivers."""

import os
from pathlib import Path

COUNTER_AHEAD_NS = 27_000_000_000


def fake_root(folder: Path) -> Path:
    """The files by which an Orin Nano Super is known."""
    files = {
        "proc/device-tree/model": "NVIDIA Jetson Orin Nano Engineering Reference Developer Kit Super",
        "proc/device-tree/compatible": "nvidia,p3768-0000+p3767-0005-super\0nvidia,p3767-0005\0nvidia,tegra234\0",
        "sys/devices/system/clocksource/clocksource0/offset_ns": f"{COUNTER_AHEAD_NS}\n",
        "sys/class/devfreq/17000000.gpu/device/of_node/name": "gpu",
        "sys/class/devfreq/17000000.gpu/min_freq": "306000000\n",
        "sys/class/devfreq/17000000.gpu/max_freq": "1020000000\n",
    }
    for name, text in files.items():
        (folder / "root" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "root" / name).write_text(text)
    return folder / "root"


def with_elements(stand_ins: Path, folder: Path, layout: str = "2023") -> dict[str, str]:
    def before(variable: str, *folders: Path) -> str:
        return ":".join([*map(str, folders), *filter(None, [os.environ.get(variable)])])

    own = stand_ins / layout
    return {
        "PLANEFLOW_SYSROOT": str(fake_root(folder)),
        "LD_LIBRARY_PATH": before("LD_LIBRARY_PATH", own, own / "egl"),
        "GST_PLUGIN_PATH": before("GST_PLUGIN_PATH", own / "plugins"),
        "GST_REGISTRY": str(own / "registry.bin"),
    }
