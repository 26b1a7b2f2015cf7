"""Argus, NVMM and the hardware encoder, through stand-ins for NVIDIA's elements and its buffer library."""

import json
import os
import subprocess
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest

from jetson import with_elements
from jobs import Job, free_port, sink, source, stage

ARGUS = "gst:nvarguscamerasrc ! nvvidconv"
MOVING = "gst:videotestsrc num-buffers=40 horizontal-speed=3 ! video/x-raw,format=NV12,width=320,height=180 ! nvvidconv"
SCENE = source("pattern:", format="rgb8", size=[320, 180], frames=40)
TO_RGB = stage("convert", format="rgb8")
ON_GPU = ["--engine", "gpu"]
Setter = Callable[..., None]


@pytest.fixture(autouse=True)
def setting(job: Job, stand_ins: Path, monkeypatch: pytest.MonkeyPatch) -> Setter:
    def set_all(layout: str = "2023", **more: str) -> None:
        for name, value in (with_elements(stand_ins, job.folder, layout) | more).items():
            monkeypatch.setenv(name, value)

    set_all()
    return set_all


def test_argus_has_its_own_colours_and_does_not_print_into_a_pipe(job: Job) -> None:
    command = job.command(source(ARGUS, frames=1) + TO_RGB + sink("raw:-"))
    result = subprocess.run(command, cwd=job.folder, capture_output=True, check=True, timeout=60)
    pixels = np.frombuffer(result.stdout, np.uint8).reshape(720, 1280, 3)
    assert np.abs(pixels - np.array([200, 30, 30])).max() <= 2 and b"GST_ARGUS" in result.stderr
    plan = job.command(source(ARGUS) + TO_RGB + sink("null:"), "--json", verb="plan")
    assert json.loads(subprocess.check_output(plan, cwd=job.folder))["sources"][0]["route"]["copies"] == 1


def test_the_converter_does_not_lose_a_range(job: Job) -> None:
    full = "gst:videotestsrc num-buffers=1 ! video/x-raw,format=NV12,width=1280,height=720,colorimetry=1:4:0:0"
    assert np.array_equal(job.frames(source(f"{full} ! nvvidconv") + TO_RGB), job.frames(source(full) + TO_RGB))


def test_argus_falling_silent_is_a_loss(job: Job, setting: Setter) -> None:
    setting(ARGUS_FRAMES="4")
    assert "ended its stream" in job.refusal(source(ARGUS))
    assert "is back" in job.run(source(ARGUS, reconnect=True, frames=9) + sink("null:"))
    live = source("gst:videotestsrc is-live=true num-buffers=4", reconnect=True, frames=9)
    assert "is back" in job.run(live + sink("null:"))


@pytest.mark.parametrize("has_encoder", [True, False])
def test_the_hardware_encoder_is_used_where_it_works(job: Job, setting: Setter, has_encoder: bool) -> None:
    setting(**{} if has_encoder else {"ENCODER": "absent"})
    assert ("into NVMM" in job.run(SCENE + sink("out.mp4"))) == has_encoder
    assert (b"slices=3" in (job / "out.mp4").read_bytes()) == has_encoder
    error = job.frames(source("out.mp4") + TO_RGB).astype(int) - job.frames(
        SCENE + stage("convert", format="nv12") + TO_RGB
    )
    assert np.abs(error).mean() < 3


@pytest.mark.parametrize(("order", "name"), [("turing", "turing"), ("other", None)])
def test_the_self_test_tries_the_board_and_its_file_corrects_the_simulator(
    job: Job, setting: Setter, order: str, name: str | None
) -> None:
    setting(GOB=order, HOME=str(job.folder), PLANEFLOW_CACHE=str(job / "cache"))
    said = subprocess.check_output([job.binary, "doctor", "--self-test"], cwd=job.folder, text=True, timeout=600)
    text = (job / "planeflow-self-test.json").read_text()
    board = json.loads(text)["board"]
    assert "jetson_clocks" in said and str(job.folder) not in text
    assert {"H.264, written and read", "NVMM against its copies"} < {trial["name"] for trial in board["trials"]}
    assert (board["block_linear"]["gob"], board["block_linear"]["block_height"]) == (name, 2)
    assert len({tuple(place) for place in board["block_linear"]["places"]}) == 512

    def cost(*flags: str) -> int:
        (job / "p.toml").write_text(SCENE + stage("gaussian", size=5) + sink("null:"))
        command = [job.binary, "sim", "p.toml", "--board", "orin-nano-8-super", "--engine", "cpu", "--profile", "p"]
        subprocess.run([*command, *flags], cwd=job.folder, check=True, capture_output=True)
        return json.loads((job / "p/profile.json").read_text())["simulation"]["costs"][0]["alone_ns"]

    report = json.loads(text)
    for row in report["board"]["yardstick"]:
        row["nanoseconds"] *= 2
    (job / "slower.json").write_text(json.dumps(report))
    assert cost("--cache", "slower.json") == pytest.approx(2 * cost("--cache", "planeflow-self-test.json"), rel=0.01)


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("layout", ["2023", "2026"])
@pytest.mark.parametrize(
    ("environment", "route"),
    [
        ({"NVMM": "cuda"}, "as a CUDA buffer, with no copy"),
        ({"NVMM": "egl"}, "through EGL, with no copy"),
        ({"NVMM": "egl", "TILES": "1"}, "untiled by the driver, with 1 copy"),
        ({"NVMM": "cuda", "TILES": "1"}, "as a CUDA buffer, with no copy"),
        ({"NVMM": "cuda", "TILES": "1", "GOB": "tegra"}, "as a CUDA buffer, with no copy"),
        ({"NVMM": "cuda", "TILES": "1", "GOB": "other"}, "by its converter, with 2 copies"),
        ({"NVMM": "stale"}, "copied by its library, with 2 copies"),
        ({"NVMM": "none"}, "copied by its library, with 2 copies"),
    ],
)
def test_every_route_from_nvmm_gives_the_same_bytes(
    job: Job, setting: Setter, layout: str, environment: dict[str, str], route: str
) -> None:
    expected = job.frames(source(MOVING) + TO_RGB)
    setting(layout, **environment)
    said = job.run(source(MOVING) + TO_RGB + sink("gpu.npy"), *ON_GPU)
    assert route in said and "other memory" not in said
    assert np.array_equal(np.load(job / "gpu.npy"), expected)
    assert route in job.run(source(MOVING) + TO_RGB + sink("null:"), *ON_GPU, verb="plan")


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("layout", ["2023", "2026"])
@pytest.mark.parametrize(
    ("way", "held", "word"),
    [
        ("egl", 6, "with no copy"),
        ("cuda", 25, "with no copy"),
        ("stale", 0, "copied to the encoder"),
        ("none", 0, "converter"),
    ],
)
def test_every_route_to_an_encoder_gives_it_the_same_bytes(
    job: Job, setting: Setter, layout: str, way: str, held: int, word: str
) -> None:
    job.run(SCENE + stage("convert", format="nv12") + sink("expected.raw"))
    setting(layout, NVMM=way)
    tail = f"queue min-threshold-buffers={held} max-size-time=0 ! nvvidconv ! video/x-raw ! filesink location=found.raw"
    assert word in job.run(SCENE + sink(f"gst:video/x-raw(memory:NVMM) ! {tail}"), *ON_GPU)
    assert (job / "found.raw").read_bytes() == (job / "expected.raw").read_bytes()


@pytest.mark.usefixtures("gpu")
@pytest.mark.skipif("PLANEFLOW_DEEPSTREAM" not in os.environ, reason="PLANEFLOW_DEEPSTREAM names no libraries")
def test_nvidias_own_library_gives_and_takes_frames_in_place(job: Job, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.undo()
    for variable in ["LD_LIBRARY_PATH", "GST_PLUGIN_PATH"]:
        monkeypatch.setenv(variable, os.environ["PLANEFLOW_DEEPSTREAM"], prepend=":")
    frames = MOVING.replace("nvvidconv", "nvvideoconvert")
    out = sink("gst:video/x-raw(memory:NVMM) ! nvvideoconvert ! video/x-raw,format=NV12 ! filesink location=found.raw")
    flip = stage("flip", direction="vertical")
    job.run(source(MOVING.removesuffix(" ! nvvidconv")) + flip + sink("expected.raw"))
    said = job.run(source(frames, format="nv12") + flip + out, *ON_GPU)
    assert said.count("in CUDA's memory, with no copy") == 2 and "copied" not in said
    assert (job / "found.raw").read_bytes() == (job / "expected.raw").read_bytes()


def test_the_jetson_pages_pipeline_runs(job: Job, setting: Setter) -> None:
    setting(PASSWORD="secret")
    page = (Path(__file__).parents[2] / "docs/jetson.md").read_text()
    text = page.split("```toml")[1].split("```")[0].replace("0.0.0.0:8554", f"127.0.0.1:{free_port()}")
    said = job.run(text, "--frames", "5")
    assert "of nv12 1280x720 to" in said and "secret" not in said
