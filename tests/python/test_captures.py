"""What cannot be read again is never lost, whatever ends the run."""

import json
import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
from mcap.reader import make_reader

from jobs import Job, sink, source, stage, wait_until

CAMERA = source("pattern:", name="camera", format="gray8", size=[96, 64], fps=50)
NAMES = ["out.jsonl", "out.npy", "out.y4m", "out.raw", "out.mp4", "out.mkv", "out.ts"]


def to(name: str, camera: str = CAMERA, **keys: object) -> str:
    return camera + (stage("corners") if name.endswith("jsonl") else "") + sink(name, **keys)


def brief(frames: int) -> str:
    """It blocks, as a camera would drop frames whenever the host stalls."""
    return f'{CAMERA}frames = {frames}\nqueue = "block"\n'


def count(job: Job, name: str) -> int:
    """The frames of an output, which must all be whole."""
    path = job / name
    match path.suffix:
        case ".jsonl":
            return len([json.loads(line) for line in path.read_text().splitlines()])
        case ".npy":
            return len(np.load(path))
        case ".raw":
            return len(np.fromfile(path, np.uint8).reshape(-1, 64, 96))
        case ".png":
            return len(cv2.imread(str(path))) // 64
        case _:
            return len(job.probe(name)["frames"])


def test_a_kill_leaves_every_output_up_to_the_last_second(either: Job) -> None:
    sinks = [sink(name, input="camera", queue="block") for name in [*NAMES[1:], "pictures/"]]
    text = to("out.jsonl", queue="block") + "".join(sinks)
    with either.running(text, "--profile", "report", "--record", "drive.mcap"):
        # Lines can be followed as they come.
        wait_until(lambda: (either / "out.jsonl").exists() and (either / "out.jsonl").read_text().count("\n") > 150)
    wait_until(lambda: not either.children())
    counts = {name: count(either, name) for name in NAMES}
    counts["pictures"] = sum(count(either, f"pictures/{name}") for name in either.names("pictures/*.png"))
    counts["recording"] = len(either.frames(source("drive.mcap")))
    assert min(counts.values()) >= counts["out.jsonl"] - 50, counts
    assert json.loads((either / "report/profile.json").read_text())["sources"][0]["captured"] > 0
    assert (either / "report/report.html").read_text().endswith("</html>\n")


@pytest.mark.parametrize("name", NAMES)
def test_a_full_disk_leaves_whole_frames(either: Job, name: str) -> None:
    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_001, 50_001))

    # GStreamer would write its registry under the limit.
    either.run(to("first.mp4", brief(1)))
    assert name in either.run(to(name, CAMERA.replace("50", "200")), code=1, preexec_fn=limit)
    assert count(either, name) >= 5


def test_a_closed_viewer_leaves_the_other_outputs(job: Job) -> None:
    with job.running(to("out.npy", queue="block") + sink("-", input="camera"), stdout=subprocess.PIPE) as process:
        process.stdout.read(10 * 96 * 64)
        process.stdout.close()
        assert process.wait(60) == 1
    assert count(job, "out.npy") >= 10


def test_standard_input_is_a_capture(job: Job) -> None:
    with job.running(source("-", format="gray8", size=[96, 64]) + sink("out.npy"), stdin=subprocess.PIPE) as process:
        process.stdin.write(bytes(3 * 96 * 64))
        process.stdin.flush()
        wait_until(lambda: (job / "out.npy").exists() and count(job, "out.npy") == 3)
    assert count(job, "out.npy") == 3


@pytest.mark.parametrize("name", NAMES)
def test_no_later_run_replaces_a_capture(either: Job, name: str) -> None:
    for frames in (2, 3):
        either.run(to(name, brief(frames)))
    either.run(to(name, brief(4).replace("fps = 50", "")))
    assert [count(either, name) for name in either.names()] == [2, 3, 4]


def test_pictures_recordings_and_reports_are_kept_too(job: Job) -> None:
    for frames in (2, 3):
        job.run(to("pictures/", brief(frames)), "--record", "drive.mcap", "--profile", "report")
    assert job.names("pictures/*") == [f"00000{number}.png" for number in range(5)]
    assert [len(job.frames(source(name))) for name in job.names("drive*")] == [2, 3]
    subprocess.run([job.binary, "report", job / "report"], check=True, capture_output=True)
    assert len(job.names("report/*")) == 6


def test_a_run_that_fails_to_start_moves_nothing(job: Job) -> None:
    job.run(to("out.npy", brief(2)))
    job.run(to("out.npy") + sink("out.webp", input="camera"), code=1)
    job.run(to("out.npy", source("-", format="gray8", size=[96, 64])), code=1, input=b"")
    assert job.names() == ["out.npy"] and count(job, "out.npy") == 2


@pytest.mark.parametrize(
    ("name", "flags"),
    [("link.npy", []), ("pictures/", []), ("null:", ["--record", "drive.mcap"]), ("null:", ["--profile", "report"])],
)
def test_two_runs_cannot_share_an_output(job: Job, name: str, flags: list[str]) -> None:
    (job / "link.npy").symlink_to("out.npy")
    with job.running(to("out.npy") + sink("pictures/"), "--record", "drive.mcap", "--profile", "report"):
        wait_until((job / "out.npy").exists)
        assert "another run" in job.run(to(name, brief(1)), *flags, code=1)
    job.run(to(name, brief(1)), *flags)


@pytest.mark.parametrize("name", NAMES)
def test_rotation_by_time_loses_no_frame(either: Job, name: str) -> None:
    either.run(to(name, brief(50), rotate_s=0.3, queue="block"))
    counts = [count(either, name) for name in either.names()]
    assert sum(counts) == 50 and len(counts) >= 4, counts


def test_rotation_by_size_deletes_only_past_the_users_limit(job: Job) -> None:
    frames = job.frames(brief(20).replace("fps = 50", ""))
    (job / "out.notes.npy").write_text("not ours")

    def kept(**limit: object) -> np.ndarray:
        job.run(to("out.npy", brief(20), rotate_bytes="20kB", **limit))
        return np.concatenate([np.load(job / name) for name in [*job.names("out.*Z.npy"), "out.npy"]])

    assert np.array_equal(kept(), frames)
    assert np.array_equal(kept(keep_files=2), frames[8:])
    assert np.array_equal(kept(keep_bytes="30kB"), frames[12:])
    assert (job / "out.notes.npy").read_text() == "not ours"


def test_a_batch_and_its_slots_rotate_together(job: Job) -> None:
    job.run(to("out.npy", brief(20), inputs=["camera"], rotate_bytes="20kB", keep_files=2, queue="block"))
    assert [count(job, name) for name in job.names("*.npy")] == [count(job, name) for name in job.names("*.jsonl")]
    assert len(job.names()) == 6


def test_numbered_pictures_keep_to_their_limit(job: Job) -> None:
    job.run(to("pictures/", brief(10), keep_files=3))
    assert job.names("pictures/*") == ["000007.png", "000008.png", "000009.png"]


def test_a_recording_rotates_and_its_folder_replays(job: Job) -> None:
    job.run(to("out.npy", brief(30)), "--record", "drive/d.mcap", "--record-rotate-bytes", "40kB")
    assert np.array_equal(job.frames(source("drive")), np.load(job / "out.npy"))
    for name in job.names("drive/*"):
        with (job / "drive" / name).open("rb") as file:
            assert 0 < make_reader(file).get_summary().statistics.message_count < 30
    job.run(to("null:", brief(30)), "--record", "drive/d.mcap", "--record-rotate-s", "0.1", "--record-keep-files", "1")
    assert len(job.names("drive/*")) == 2


def read_slowly(path: Path) -> int:
    total = 0
    with path.open("rb", buffering=0) as pipe:
        while block := pipe.read(96 * 64):
            total += len(block)
            time.sleep(0.01)
    return total // (96 * 64)


def test_a_paced_file_waits_for_a_slow_sink(job: Job) -> None:
    np.save(job / "in.npy", np.zeros((80, 64, 96), np.uint8))
    os.mkfifo(job / "slow")
    with job.running(source("in.npy", fps=1000) + sink("slow") + sink("out.npy")) as process:
        assert read_slowly(job / "slow") == 80 and process.wait(60) == 0
    assert count(job, "out.npy") == 80


def test_a_sink_that_falls_behind_is_named_while_it_happens(job: Job) -> None:
    with job.running(to("out.npy") + sink("-", name="viewer"), stdout=subprocess.PIPE) as process:
        wait_until(lambda: "viewer" in job.log())
        assert process.poll() is None and "drop" in job.log()
        process.send_signal(signal.SIGINT)


def test_a_run_over_files_keeps_permissions_and_what_the_shell_opened(job: Job) -> None:
    scene = brief(2).replace("fps = 50", "")
    (job / "out.npy").touch(0o640)
    job.run(to("out.npy", scene))
    assert (job / "out.npy").stat().st_mode & 0o777 == 0o640
    (job / "all.jsonl").write_text("{}\n")
    for name in ("jsonl:/dev/stdout", "all.jsonl"):
        with (job / "all.jsonl").open("a") as output:
            text = scene + stage("corners") + sink(name)
            subprocess.run(job.command(text), cwd=job.folder, stdout=output, check=True)
    assert count(job, "all.jsonl") == 5


def test_a_run_over_files_syncs_before_it_renames(job: Job) -> None:
    command = job.command(to("out.npy", brief(2).replace("fps = 50", "")))
    subprocess.run(["strace", "-fo", "calls", "-e", "fsync,/rename", *command], cwd=job.folder, check=True)
    calls = (job / "calls").read_text()
    assert calls.index("fsync") < calls.index("rename") < calls.rindex("fsync")


def test_a_setting_outlasts_a_reload_and_is_recorded(job: Job) -> None:
    text = CAMERA + stage("threshold", above=0) + sink("out.npy")
    with job.running(text, "--set", "threshold.above=255", "--record", "drive.mcap") as process:
        wait_until((job / "out.npy").exists)
        process.send_signal(signal.SIGHUP)
        wait_until(lambda: "new parameters" in job.log())
        before = count(job, "out.npy")
        wait_until(lambda: count(job, "out.npy") > before + 5)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
    job.run(text, "--input", "drive.mcap", "--output", "again.npy")
    assert not np.load(job / "out.npy").any() and not np.load(job / "again.npy").any()
