"""A sensor on a Jetson's CSI ports, through a stand-in for NVIDIA's driver."""

import json
import signal
from pathlib import Path

import numpy as np
import pytest

from jetson import fake_root
from jobs import Job, sink, source, stage, wait_until

LEVEL, GAIN, EXPOSURE, RATE, OWNER = range(5)
DRIVER, OURS = 1, 2
SMALL = [128, 72]


@pytest.fixture(autouse=True)
def driver(job: Job, stand_ins: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    (job / "video0").touch()
    monkeypatch.setenv("LD_PRELOAD", str(stand_ins / "tegra.so"))
    monkeypatch.setenv("PLANEFLOW_SYSROOT", str(fake_root(job.folder)))


def camera(**keys: object) -> str:
    return source("v4l2:video0", queue="block", **keys)


def taken(job: Job) -> np.ndarray:
    """What the sensor had for each frame."""
    lines = (job / "frames.txt").read_text().split("\n")[:-1] if (job / "frames.txt").exists() else []
    return np.array([line.split() for line in lines], int).reshape(-1, 5)


def test_every_mode_opens_by_its_size_or_its_number_whatever_was_set_before(job: Job) -> None:
    def size(**keys: object) -> list[int]:
        return list(job.frames(camera(frames=2, **keys)).shape[2:0:-1])

    for wanted in [[192, 108], [328, 246], SMALL]:
        assert size(size=wanted) == wanted
    assert size() == SMALL
    assert size(controls={"sensor_mode": 1}) == [192, 108]
    assert "192x108 (mode 1)" in job.refusal(camera(size=[640, 480]))
    assert "in sensor_mode 0" in job.refusal(camera(size=SMALL, controls={"sensor_mode": 0}))


def test_gain_and_exposure_hold_from_the_first_frame_and_leave_the_rate(job: Job) -> None:
    job.run(camera(size=SMALL, frames=3, controls={"gain": 48, "exposure": 4000}) + sink("null:"))
    assert taken(job)[0, [LEVEL, GAIN, EXPOSURE, RATE]].tolist() == [120, 48, 4000, 60_000_000]


def test_the_exposure_that_comes_with_a_gain_is_named(job: Job) -> None:
    assert "exposes for 2495 µs" in job.run(camera(frames=1, controls={"gain": 48}) + sink("null:"))


@pytest.mark.parametrize("jetpack", ["5", "6"])
def test_any_rate_of_the_mode_is_set_and_reaches_a_video(
    job: Job, jetpack: str, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("JETPACK", jetpack)
    for fps in [60, 25]:
        job.run(camera(size=SMALL, fps=fps, frames=2) + sink("y4m:out.y4m"))
        assert taken(job)[-1, RATE] == fps * 1_000_000
        assert f" F{fps}".encode() in (job / "out.y4m").read_bytes()[:60]
    assert "2 to 60" in job.refusal(camera(size=SMALL, fps=90))


def test_stamps_are_on_the_monotonic_clock_and_show_the_frames_that_found_no_buffer(
    job: Job, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("MISSED", "1")
    said = job.run(camera(size=SMALL, frames=27) + stage("levels") + sink("null:"), "--profile", "profile")
    found = json.loads((job / "profile/profile.json").read_text())
    assert "monotonic" not in said and found["sinks"][0]["latency"]["p50_ns"] < 1e9
    assert found["sources"][0]["captured"] == 30 and found["sinks"][0]["dropped"] == 3
    assert found["sources"][0]["route"] == {"name": "V4L2, into our memory", "copies": 0}
    assert "jetson_clocks" in said


@pytest.mark.parametrize(
    ("userptr", "owner", "word"),
    [
        ("works", OURS, "into our memory, with no copy"),
        ("absent", DRIVER, "driver's buffers, with 1 copy"),
        ("refused", DRIVER, "refuses our memory"),
        ("ignored", DRIVER, "does not fill our memory"),
    ],
)
def test_frames_are_right_whatever_the_driver_does_with_our_memory(
    job: Job, userptr: str, owner: int, word: str, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("USERPTR", userptr)
    assert word in job.run(camera(size=SMALL, frames=20) + stage("flip", direction="both") + sink("out.npy"))
    assert (np.load(job / "out.npy") == 200).all() and taken(job)[-1, OWNER] == owner


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("memory", ["--mapped", "--managed", "--copied"])
def test_a_gpu_reads_what_the_driver_wrote(job: Job, memory: str) -> None:
    text = camera(size=SMALL, frames=30) + stage("levels") + stage("demosaic")
    expected = job.frames(text)
    said = job.run(text + sink("gpu.npy"), "--engine", "gpu", memory)
    assert f"into our memory, with {'1 copy' if memory == '--copied' else 'no copy'}" in said
    assert "copied" not in said and np.array_equal(np.load(job / "gpu.npy"), expected)


def test_ten_bit_grey_is_scaled_to_its_white(job: Job, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("SENSOR", "grey")
    frames = job.frames(camera(size=SMALL, format="gray16", frames=2) + stage("convert", format="gray8"))
    assert (frames == round(200 / 1023 * 255)).all()


@pytest.mark.parametrize(("lag", "keys"), [(1, {}), (2, {}), (3, {}), (8, {"sensor_lag": 8})])
def test_exposure_drives_the_sensor_to_its_target_without_ringing(
    job: Job, lag: int, keys: dict, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("LAG", str(lag))
    target = 0.18 * 1023

    def light(scene: float) -> np.ndarray:
        """The levels from the change of the scene until they have stood at the target for a while."""
        (job / "next").write_text(str(scene))
        (job / "next").rename(job / "scene")
        first = len(taken(job)) + 1

        def is_settled() -> bool:
            levels = taken(job)[first:, LEVEL]
            return len(levels) > 25 and (np.abs(levels[-25:] / target - 1) < 0.03).all()

        wait_until(is_settled)
        return taken(job)[first:]

    with job.running(
        camera(size=SMALL, **keys) + stage("levels") + stage("exposure", sensor=True) + sink("null:")
    ) as run:
        dim, bright = light(2), light(400)
        run.send_signal(signal.SIGINT)
    assert dim[:, LEVEL].max() < 1.03 * target and bright[:, LEVEL].min() > 0.97 * target
    assert dim[-1, GAIN] > 16 and dim[:, EXPOSURE].max() < 1e6 / 60 and bright[-1, GAIN] == 16


def test_a_stage_that_drives_a_sensor_leaves_a_file_as_it_is(job: Job) -> None:
    scene = source("pattern:", format="rgb8", size=SMALL, frames=3)
    assert np.array_equal(job.frames(scene + stage("exposure", sensor=True)), job.frames(scene))
    job.run(scene + stage("exposure", sensor=True) + sink("null:"), "--board", "agx-orin-64", verb="sim")
    assert "two `exposure` stages" in job.refusal(camera() + 2 * stage("exposure", sensor=True))
