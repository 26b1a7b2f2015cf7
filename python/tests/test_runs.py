"""A pipeline's own sources in a Python loop, simulations, and how a process ends."""

from __future__ import annotations

import json
import signal
import sys
import threading
import time
from pathlib import Path

import numpy as np
import planeflow
import pytest
from planeflow import ops

from support import ROOT, command, noise, script, to_tensor

CAMERAS = ROOT / "pipelines/examples/simulation/four-cameras.toml"


def test_a_loop_gets_the_events_that_the_command_writes(tmp_path: Path) -> None:
    command("new", "count", folder=tmp_path)
    command("run", "count.toml", "--output", "video=null:", "--output", "events=e.jsonl", folder=tmp_path)
    written = [json.loads(line) for line in (tmp_path / "e.jsonl").read_text().splitlines()]
    run = planeflow.load(tmp_path / "count.toml").run()
    results = [(result.sequence, result["events"], result["video"].ndim) for result in run]
    assert [sequence for sequence, _, _ in results] == list(range(450))
    assert [(it[0], it[1]) for it in results if it[1]] == [(line["sequence"], line["events"]) for line in written]
    assert run.totals == {"door": {"right": 4, "left": 2}} and not (tmp_path / "out").exists()
    directions = [events.array["direction"][0] for _, events, _ in results if events]
    assert sorted(directions) == ["left"] * 2 + ["right"] * 4


def test_a_call_gives_the_commands_bytes(tmp_path: Path) -> None:
    frames = noise(3, 1080, 1280)
    frames.tofile(tmp_path / "in.nv12")
    source = ops.source(uri=tmp_path / "in.nv12", format="nv12", size=(1280, 720))
    (tmp_path / "p.toml").write_text(planeflow.build(ops.sink(to_tensor(source), uri="out.npy")).text)
    command("run", "p.toml", folder=tmp_path)
    pipeline = planeflow.load(tmp_path / "p.toml")
    assert np.array_equal([pipeline(frame) for frame in frames], np.load(tmp_path / "out.npy"))
    assert np.array_equal([result["sink"] for result in pipeline.run()], np.load(tmp_path / "out.npy"))


def test_a_loop_that_is_left_makes_the_other_sinks_whole(tmp_path: Path) -> None:
    source = ops.source(uri="pattern:", format="gray8", size=(32, 16), frames=100_000)
    pipeline = planeflow.build(ops.sink(source, uri=tmp_path / "all.npy"), {"mine": ops.box(source, size=3)})
    for result in pipeline.run():
        if result.sequence == 20:
            break
    assert 20 < len(np.load(tmp_path / "all.npy")) < 100
    with pytest.raises(planeflow.InvalidError, match="did you mean `mine`"):
        pipeline.run(sinks=["mien"])


def test_a_run_takes_pushed_frames_and_new_parameters() -> None:
    mask = ops.threshold(ops.source(format="gray8", size=(4, 4)), above=100, live=True)
    pipeline = planeflow.build(mask, profile=True)
    frame = np.full((4, 4), 50, np.uint8)
    with pipeline.run() as run:
        run.push(frame, timestamp_ns=7)
        first = next(run)
        pipeline.set("threshold.above", 40)
        run.push(frame)
        run.close()
        (second,) = run
    assert first.timestamp_ns == 7 and not first["sink"].any() and second["sink"].all() and pipeline(frame).all()
    assert run.profile().data["sinks"][0]["delivered"] == 2


def test_a_slow_loop_over_a_camera_gets_whole_fresh_frames() -> None:
    camera = ops.source(uri="pattern:", format="gray8", size=(32, 16), fps=500, frames=300)
    sinks = {"plain": ops.flip(camera, direction="vertical"), "slow": ops.box(camera, size=3, every=2)}
    results = [time.sleep(0.01) or result for result in planeflow.build(sinks).run()]
    sequences = [result.sequence for result in results]
    assert sequences == sorted(set(sequences)) and len(results) < 200 and sequences[-1] > 280
    assert all(result["slow"] is None for result in results if result.sequence % 2)


def test_a_batch_is_a_list_and_unconnected_cameras_come_apart() -> None:
    cameras = [ops.source(uri="pattern:", format="gray8", size=(8, 8), frames=count) for count in (3, 3)]
    batch = planeflow.build(ops.sink(*cameras))
    assert [np.shape(result["sink"]) for result in batch.run()] == [(2, 8, 8)] * 3
    assert np.array_equal(batch(noise(8, 8), noise(8, 8, seed=1)), [noise(8, 8), noise(8, 8, seed=1)])
    apart = list(planeflow.build({"a": cameras[0], "b": cameras[1]}).run())
    assert sorted(result["a"] is None for result in apart) == [False] * 3 + [True] * 3


def test_a_simulation_agrees_with_the_command(tmp_path: Path) -> None:
    scenario = CAMERAS.with_name("bad-day.toml")
    pipeline = planeflow.load(CAMERAS)
    flags = ["--board", "orin-nx-16", "--seed", 3, "--seconds", 2, "--json"]
    printed = command("sim", CAMERAS, *flags, "--scenario", scenario, folder=tmp_path)
    assert pipeline.simulate("orin-nx-16", seed=3, seconds=2, scenario=scenario).data == json.loads(printed)
    pipeline.simulate("orin-nx-16").assert_budgets_met()
    throttled = pipeline.simulate("orin-nx-16", faults=[{"kind": "throttle", "factor": 0.05}])
    with pytest.raises(AssertionError, match="budgets are not met"):
        throttled.assert_budgets_met()
    with pytest.raises(planeflow.InvalidError, match="orin"):
        pipeline.simulate("orin-nx-17")


def test_first_mistakes_name_their_cure(tmp_path: Path) -> None:
    command("new", "count", folder=tmp_path)
    pipeline = planeflow.load(tmp_path / "count.toml")
    with pytest.raises(planeflow.InvalidError, match="keep_frames"):
        pipeline.simulate("orin-nx-16", seconds=0.1).totals["door"]
    assert pipeline.simulate("orin-nx-16", seconds=0.1, keep_frames=1).totals == {"door": {"right": 0, "left": 0}}
    with pytest.raises(TypeError, match="a list of dictionaries"):
        pipeline.simulate("orin-nx-16", faults={"kind": "unplug"})
    with pytest.raises(TypeError, match="takes a dictionary"):
        planeflow.load(tmp_path / "count.toml", settings=["camera.fps=30"])
    with pytest.raises(planeflow.IoError, match="did you mean"):
        planeflow.load(tmp_path / "count")
    with pytest.raises(planeflow.InvalidError, match="as bytes, not floats"):
        pipeline(np.zeros((216, 384, 3), np.float32))
    with pipeline.run() as run, pytest.raises(planeflow.InvalidError, match="stop it"):
        run.close()


def test_goldens_hold_pictures_and_lists(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    def check(above: int, only: int) -> None:
        mask = ops.threshold(ops.source(uri="pattern:", format="gray8", size=(64, 48)), above=above)
        pipeline = planeflow.build({"mask": mask, "boxes": ops.blobs(mask, min_area=1)})
        run = pipeline.simulate("orin-nx-16", seconds=0.2, keep_frames=2)
        called = pipeline(np.arange(48 * 64).reshape(48, 64).astype(np.uint8))
        [
            lambda: run.sink("mask").assert_golden(tmp_path / "simulated", sequence=1),
            lambda: run.sink("boxes").assert_golden(tmp_path / "simulated.jsonl"),
            lambda: planeflow.assert_golden(called["mask"], tmp_path / "called"),
            lambda: planeflow.assert_golden(called["boxes"], tmp_path / "called.jsonl"),
        ][only]()

    for only in range(4):
        monkeypatch.setenv("PLANEFLOW_UPDATE_GOLDEN", "1")
        check(100, only)
        monkeypatch.delenv("PLANEFLOW_UPDATE_GOLDEN")
        check(100, only)
        with pytest.raises(AssertionError, match="PLANEFLOW_UPDATE_GOLDEN"):
            check(200, only)


def test_other_threads_run_during_a_call() -> None:
    pipeline = planeflow.build(ops.median(ops.source(), size=5), engine="cpu", threads=1)
    frame = noise(1080, 1920, 3)
    pipeline(frame)
    stop = threading.Event()
    ticks = []

    def tick() -> None:
        while not stop.wait(0.0001):
            ticks.append(None)

    interval = sys.getswitchinterval()
    # The interpreter then takes the GIL from nobody.
    sys.setswitchinterval(1000)
    thread = threading.Thread(target=tick)
    thread.start()
    before = len(ticks)
    for _ in range(20):
        pipeline(frame)
    during = len(ticks) - before
    stop.set()
    thread.join()
    sys.setswitchinterval(interval)
    assert during > 0


OPEN_RUN = """
import planeflow, sys, time
from planeflow import ops
camera = ops.source(uri="pattern:", format="gray8", size=(32, 16), fps=100)
stage = planeflow.stage(lambda frame: frame)(camera)
pipeline = planeflow.build(ops.sink(stage, uri="all.npy"), ops.box(stage, size=3), engine="cpu")
run = pipeline.run()
kept = [next(run) for _ in range(5)]
"""


def test_the_interpreter_exits_cleanly_with_a_run_open(tmp_path: Path) -> None:
    program = script(OPEN_RUN + "kept.append(pipeline(__import__('numpy').zeros((16, 32), 'u1')))", tmp_path)
    said = program.communicate(timeout=30)[1].splitlines()
    # A busy machine may drop frames, and say so.
    assert program.returncode == 0 and all(line.startswith("warning:") for line in said), said
    assert len(np.load(tmp_path / "all.npy")) > 0


@pytest.mark.parametrize(
    "waiting",
    [
        "next(planeflow.build(ops.source(format='gray8', size=(8, 8))).run())",
        "planeflow.build(ops.sink(camera, uri='null:')).run(sinks=[]).join()",
        "pipeline.simulate('orin-nx-16', seconds=80_000)",
        "os.mkfifo('silent.y4m'); pipeline.run('silent.y4m')",
    ],
)
def test_ctrl_c_interrupts(tmp_path: Path, waiting: str) -> None:
    text = f"{OPEN_RUN}import os\nprint(flush=True)\n{waiting}"
    program = script(text, tmp_path, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    program.stdout.readline()
    time.sleep(1)
    program.send_signal(signal.SIGINT)
    # The open run may still warn of dropped frames.
    said = [line for line in program.communicate(timeout=20)[1].splitlines() if not line.startswith("warning:")]
    assert said[-1] == "KeyboardInterrupt" and program.returncode == -signal.SIGINT


def test_a_forked_worker_uses_its_parents_pipeline(tmp_path: Path) -> None:
    text = """
import os, sys, numpy, planeflow
from planeflow import ops
pipeline = planeflow.build(ops.box(ops.source(), size=3), engine="cpu", threads=2)
frame = numpy.full((1080, 1920), 7, "u1")
def work():
    assert (pipeline(frame) == 7).all() and (ops.box(frame, size=3) == 7).all()
work()
run = planeflow.build(ops.source(uri="pattern:", fps=30)).run()
if os.fork() == 0:
    sys.exit(work())
assert os.wait()[1] == 0 and next(run)
"""
    program = script(text, tmp_path)
    assert program.wait(timeout=30) == 0, program.communicate()


def test_resident_memory_is_level() -> None:
    def resident_pages() -> int:
        return int(Path("/proc/self/statm").read_text().split()[1])

    source = ops.source()
    pipeline = planeflow.build(ops.box(source, size=3), ops.blobs(source), engine="cpu", threads=1)
    frame = noise(8, 8)
    levels = []
    for _ in range(2):
        for _ in range(20_000):
            pipeline(frame)
        levels.append(resident_pages())
    assert levels[1] - levels[0] < 64


def test_the_installed_command_ends_a_capture_on_ctrl_c(tmp_path: Path) -> None:
    camera = ops.source(uri="pattern:", format="gray8", size=(32, 16), fps=100)
    (tmp_path / "p.toml").write_text(planeflow.build(ops.sink(camera, uri="all.npy")).text)
    text = "import sys, planeflow.__main__ as it; sys.argv[1:] = ['run', 'p.toml']; sys.exit(it.main())"
    program = script(text, tmp_path, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    while not (tmp_path / "all.npy").exists():
        assert program.poll() is None
        time.sleep(0.02)
    program.send_signal(signal.SIGINT)
    said = program.communicate(timeout=20)[1]
    assert program.returncode == 0 and f"{len(np.load(tmp_path / 'all.npy'))} frame(s)" in said
