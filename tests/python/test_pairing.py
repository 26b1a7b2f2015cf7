"""Sources that meet in a stage, paired by their times."""

import cv2
import numpy as np
import pytest

from bags import image, write_bag
from jobs import Job, sink, source, stage

# Each frame's pixels are its number, so partners differ by nothing.
LEFT, RIGHT = [0, 1, 2, 3, 4, 6, 7, 8, 9], [2, 3, 5, 6, 7, 8, 9]
DIFFERENCE = stage("absdiff", inputs=["left", "right"])


def pixels(number: int) -> np.ndarray:
    return np.full((4, 6), number, np.uint8)


def folders(job: Job, spell: str) -> list[str]:
    for side, numbers, late in (("left", LEFT, 0), ("right", RIGHT, 15)):
        (job / side).mkdir()
        for number in numbers:
            ms = number * 40 + late
            name = spell.format(ms=ms, ns=1_700_000_000_000_000_000 + ms * 1_000_000, number=number)
            cv2.imwrite(str(job / side / f"{name}.png"), pixels(number))
    return ["left", "right"]


def bag(job: Job) -> list[str]:
    sides = (("/left/image", LEFT), ("/right/image", RIGHT))
    write_bag(job / "bag", [(topic, image(pixels(n), n)) for topic, numbers in sides for n in numbers])
    return ["bag", "bag"]


def pair(uris: list[str], **keys: object) -> str:
    return source(uris[0], name="left", **keys) + source(uris[1], name="right") + DIFFERENCE


@pytest.mark.parametrize("spell", [None, "{ns}", "1700000000.{ms:03}", "2024-05-01T10-00-00.{ms:03}"])
def test_frames_pair_by_time_and_the_rest_are_counted(job: Job, spell: str | None) -> None:
    uris = folders(job, spell) if spell else bag(job)
    said = job.run(pair(uris) + sink("out.npy"))
    assert np.load(job / "out.npy")[:, 0, 0].tolist() == [0] * 6
    assert "left: dropped 3 frame(s)" in said and "right: dropped 1 frame(s)" in said
    assert job.frames(pair(uris, pair_by="order"))[:, 0, 0].tolist() == [2, 2, 3, 3, 3, 2, 2]


def test_sources_with_no_time_pair_by_order(job: Job) -> None:
    assert job.frames(pair(folders(job, "frame-{number}")))[:, 0, 0].tolist() == [2, 2, 3, 3, 3, 2, 2]


def test_a_recording_replays_the_pairs_of_its_run(job: Job) -> None:
    for keys in ({}, {"pair_by": "order"}):
        uris = bag(job) if not keys else ["bag", "bag"]
        job.run(pair(uris, **keys) + sink("out.npy"), "--record", "drive.mcap")
        assert np.array_equal(job.frames(pair(["drive.mcap"] * 2)), np.load(job / "out.npy"))


def test_cameras_of_two_rates_pair_by_time(job: Job) -> None:
    sides = [source("pattern:", name=name, size=[8, 8], fps=fps) for name, fps in (("left", 20), ("right", 60))]
    job.run("".join(sides) + DIFFERENCE + sink("null:"), "--record", "drive.mcap", "--frames", "60")
    left, right = (np.array(job.stamps(source(f"drive.mcap#{side}"))) for side in ("left", "right"))
    assert len(left) >= 10 and np.abs(left - right).max() <= 1e9 / 120


def test_sources_that_share_no_time_are_an_error(job: Job) -> None:
    sides = (("/left/image", range(3)), ("/right/image", range(10, 13)))
    write_bag(job / "bag", [(topic, image(pixels(n), n)) for topic, numbers in sides for n in numbers])
    assert "same times" in job.refusal(pair(["bag", "bag"]))
    assert "pair_by" in job.refusal(pair(["bag", "bag"], pair_by="order", sync_tolerance_ms=5))


def test_a_batch_gathers_the_frames_of_one_time(job: Job) -> None:
    sides = [source(uri, name=name) for uri, name in zip(bag(job), ("left", "right"), strict=True)]
    job.run("".join(sides) + sink("out.npy", inputs=["left", "right"]))
    expected = [[number * (number in side) for side in (LEFT, RIGHT)] for number in range(10)]
    assert np.load(job / "out.npy")[..., 0, 0].tolist() == expected
