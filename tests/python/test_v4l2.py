"""Capture from a real V4L2 driver: the kernel's `vivid`, in a virtual machine that runs vivid.sh."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import pytest

WHITE_TO_BLACK = [(1, 1, 1), (1, 1, 0), (0, 1, 1), (0, 1, 0), (1, 0, 1), (1, 0, 0), (0, 0, 1), (0, 0, 0)]


@pytest.fixture(scope="module")
def out(tmp_path_factory: pytest.TempPathFactory) -> Path:
    work, kernel, binary = (
        tmp_path_factory.mktemp("vivid"),
        Path(os.environ["PLANEFLOW_KERNEL"]),
        os.environ["PLANEFLOW"],
    )
    root = work / "root"
    libraries = re.findall(r"/\S+", subprocess.check_output(["ldd", binary], text=True))
    files = {
        "bin/planeflow": binary,
        "bin/busybox": shutil.which("busybox"),
        "init": Path(__file__).parent / "vivid.sh",
    }
    for name, source in (files | {library[1:]: library for library in libraries}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, root / name)
    shutil.copytree(kernel / "modules", root / "modules")
    for folder in ["dev", "proc", "out"]:
        (root / folder).mkdir()
    subprocess.run("find . | cpio --quiet --create --format=newc >../initrd", shell=True, cwd=root, check=True)
    machine = ["qemu-system-x86_64", "-accel", "tcg", "-m", "768", "-nic", "none", "-display", "none", "-no-reboot"]
    boot = ["-kernel", kernel / "vmlinuz", "-initrd", "initrd", "-append", "console=ttyS0 quiet panic=-1"]
    subprocess.run(
        [*machine, *boot, "-serial", "stdio", "-serial", "file:out.tar.gz"],
        cwd=work,
        stdin=subprocess.DEVNULL,
        check=True,
        timeout=300,
    )
    subprocess.run(["tar", "--extract", "--file", "out.tar.gz"], cwd=work, check=True)
    return work


def log(out: Path, name: str, code: int = 0) -> str:
    text = (out / f"{name}.log").read_text()
    assert int((out / f"{name}.code").read_text()) == code, text
    return text


def profile(out: Path, name: str) -> dict[str, Any]:
    found = json.loads((out / name / "profile.json").read_text())
    for source, sink in zip(found["sources"], found["sinks"], strict=True):
        assert source["captured"] == sink["delivered"] + sink["dropped"] > 0
    return found


def lost(found: dict[str, Any]) -> int:
    return sum(drops["count"] for drops in found["drops"] if "sequence number" in drops["cause"])


def test_cameras_modes_and_controls_are_listed(out: Path) -> None:
    cameras = (out / "cameras.txt").read_text()
    assert cameras.count("v4l2:/dev/video") == 4 and "  yuyv: 320x180 to 60 fps, 640x360" in cameras
    assert "  brightness: 0 to 255, by default 128" in (out / "controls.txt").read_text()


@pytest.mark.parametrize("device", [0, 1], ids=["single-planar", "multi-planar"])
@pytest.mark.parametrize("name", ["yuyv", "uyvy", "nv12", "gray8", "bayer-rggb8", "bayer-gbrg10", "bayer-bggr12"])
def test_colour_bars_come_out_right(out: Path, name: str, device: int) -> None:
    log(out, f"{name}-{device}")
    frames = np.load(out / f"{name}-{device}.npy")
    bars, expected = frames[-1, 90, 20::40].astype(int), 255 * np.array(WHITE_TO_BLACK)
    assert frames.shape[1:] == (180, 320, 3)
    if name == "gray8":
        assert (np.diff(bars[:, 0]) < -10).all() and bars[0, 0] > 230 and bars[-1, 0] < 20
    else:
        assert np.abs(bars - expected).max() <= 3, bars


@pytest.mark.parametrize("device", [0, 1], ids=["single-planar", "multi-planar"])
def test_capture_into_our_memory_gives_the_drivers_own_bytes(out: Path, device: int) -> None:
    said = log(out, f"true-{device}")
    assert "into our memory" in said and "copied" not in said and "driver's buffers" in log(out, f"false-{device}")
    ours, theirs = (
        np.fromfile(out / f"{name}-{device}.raw", np.uint8).reshape(-1, 86400) for name in ["true", "false"]
    )
    assert (ours == theirs[0]).all()


def test_a_machine_without_gstreamer_is_told_what_to_install(out: Path) -> None:
    assert "libgstreamer" in log(out, "no-gstreamer", 1)


def test_what_the_camera_cannot_do_is_refused_with_what_it_can(out: Path) -> None:
    assert "320x180, 640x360" in log(out, "wrong-size", 1)
    assert "17 frames a second" in log(out, "wrong-rate", 1)
    assert "use 0 to 255" in log(out, "wrong-control", 1)


def test_a_wrapping_counter_is_no_loss_and_a_wrong_clock_gives_no_latency(out: Path) -> None:
    said, found = log(out, "wrap"), profile(out, "wrap")
    assert "off the monotonic clock" in said and said.count("off the monotonic clock") <= 3
    assert found["sources"][0]["captured"] == 160 + lost(found) < 5000
    assert found["sinks"][0]["latency"]["max_ns"] < 60e9


def test_dropped_and_damaged_buffers_are_counted_and_a_fatal_error_is_survived(out: Path) -> None:
    said, found = log(out, "faults"), profile(out, "faults")
    assert lost(found) >= 10 and "was lost, and is being reconnected" in said and "is back after" in said


def test_one_camera_is_unplugged_and_returns_while_the_others_go_on(out: Path) -> None:
    said, found = log(out, "unplug"), profile(out, "unplug")
    assert '"eye2" was lost' in said and '"eye2" is back' in said and said.count("was lost") == 1
    captured = [source["captured"] for source in found["sources"]]
    assert min(captured[:2] + captured[3:]) > captured[2] + 20, captured
    assert "timestamp" not in said
    assert found["notes"] == ['source "eye2" was lost 1 time(s)']


def test_with_no_policy_an_unplugged_camera_fails_the_run_and_keeps_its_frames(out: Path) -> None:
    assert "reconnect = true" in log(out, "lost", 1)
    assert len(np.load(out / "lost.npy")) == profile(out, "lost")["sinks"][0]["delivered"]
