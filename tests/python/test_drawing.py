"""`overlay` and `redact`."""

import cv2
import numpy as np
import pytest

from jobs import Job, box, sink, source, stage

RANDOM = np.random.default_rng(7)
TRACK = stage("track-objects", name="objects")


def planes(job: Job, text: str) -> tuple[np.ndarray, np.ndarray]:
    """The luma and the chroma of NV12 frames."""
    job.run(text + sink("raw:out.bin"))
    frames = np.fromfile(job / "out.bin", np.uint8).reshape(-1, 360, 320)
    return frames[:, :240], frames[:, 240:].reshape(-1, 120, 160, 2)


def noise(job: Job, frames: int) -> str:
    RANDOM.integers(0, 60, (frames, 360, 320), np.uint8).tofile(job / "in.bin")
    return source("raw:in.bin", name="camera", format="nv12", size=[320, 240])


def test_nv12_is_drawn_on_as_it_is_and_looks_as_rgb_does(job: Job) -> None:
    camera = noise(job, 30)
    text = camera + job.boxes([[box(60 + 6 * at, 150)] for at in range(30)], size=(320, 240)) + TRACK
    text += stage("count", lines={"door": [[150, 30], [170, 230]]}, zones={"z": [[10, 40], [90, 40], [10, 80]]})
    overlay = {"inputs": ["camera", "objects", "count"]}
    (luma, chroma), (drawn_luma, drawn_chroma) = planes(job, camera), planes(job, text + stage("overlay", **overlay))
    changed = drawn_luma[-1] != luma[-1]
    trail, line, side, edge = changed[150, 70:140], changed[50:90, 148:160], changed[45:75, 9:11], changed[105:195, 215]
    assert trail.all() and line.any(axis=1).all() and side.all() and edge.all() and changed.mean() < 0.1
    assert (
        not (drawn_chroma[-1] != chroma[-1])
        .any(axis=2)[~cv2.dilate(np.uint8(changed), np.ones((3, 3)))[::2, ::2].astype(bool)]
        .any()
    )
    # Over the line, its total has changed.
    assert not np.array_equal(drawn_luma[0, 15:30, 150:290], drawn_luma[-1, 15:30, 150:290])
    rgb = job.frames(text + stage("overlay", **overlay, format="rgb8"))[-1]
    converted = job.frames(text + stage("overlay", **overlay) + stage("convert", format="rgb8"))[-1]
    assert np.abs(np.int16(rgb[110:190, 214:216]) - converted[110:190, 214:216]).max() <= 2
    job.run(text + stage("overlay", **overlay) + sink("out/"))
    assert np.array_equal(cv2.imread(job / "out/000029.png")[..., ::-1], converted)


def test_a_line_is_where_opencv_draws_it(job: Job) -> None:
    np.save(job / "in.npy", np.zeros((240, 320, 3), np.uint8))
    for ends in RANDOM.integers([0, 60], [320, 240], (8, 2, 2)).tolist():
        text = source("in.npy") + job.boxes([[]], size=(320, 240)) + TRACK + stage("count", lines={"a": ends})
        drawn = (job.frames(text + stage("overlay", inputs=["source", "count"]))[0] == [255, 110, 110]).all(axis=2)
        thin, thick = (cv2.line(np.zeros((240, 320), np.uint8), *ends, 1, width) > 0 for width in (1, 5))
        below = np.s_[min(y for _, y in ends) :]
        assert drawn[below][thin[below]].all() and thick[drawn].all()


@pytest.mark.parametrize("method", ["blur", "blank"])
def test_redact_leaves_nothing_of_a_box_and_all_of_the_rest(job: Job, method: str) -> None:
    camera = noise(job, 1)
    text = camera + job.boxes([[box(100.5, 100, 60, 81), box(310, 230)]], size=(320, 240))
    hidden = np.zeros((240, 320), bool)
    hidden[58:142, 70:132] = hidden[180:, 290:] = True
    redacted = planes(job, text + stage("redact", inputs=["camera", "found"], method=method))
    for before, after, mask, black in zip(
        planes(job, camera), redacted, [hidden, hidden[::2, ::2]], [16, 128], strict=True
    ):
        assert np.array_equal(before[0][~mask], after[0][~mask])
        if method == "blank":
            assert (after[0][mask] == black).all()
        else:
            assert after[0][mask].std() < 3 and after[0][mask].mean() == pytest.approx(29.5, abs=1.5)


def test_a_blur_is_opencvs_shrinking_and_growing(job: Job) -> None:
    picture = cv2.resize(RANDOM.integers(0, 256, (4, 5, 3), np.uint8), (320, 240))
    np.save(job / "in.npy", picture)
    text = source("in.npy") + job.boxes([[box(160, 120, 200, 160)]], size=(320, 240))
    blurred = job.frames(text + stage("redact", inputs=["source", "found"]))[0, 40:200, 60:260]
    expected = cv2.resize(cv2.resize(picture[40:200, 60:260], (4, 4), interpolation=cv2.INTER_AREA), (200, 160))
    assert np.abs(np.int16(blurred) - expected).max() <= 4


def test_redact_hides_what_a_tracker_or_a_full_list_leaves_out(job: Job) -> None:
    camera = noise(job, 30)
    text = camera + job.boxes([[box(100, 100)] if 3 <= at < 12 else [] for at in range(30)], size=(320, 240))
    blank = {"method": "blank", "inputs": ["camera", "objects"]}
    luma, _ = planes(job, text + TRACK + stage("redact", **blank))
    assert (luma[:, 52:148, 82:118] == 16).all(axis=(1, 2)).tolist() == [False] * 3 + [True] * 27
    text = camera + job.boxes([[box(100, 100), box(200, 100)]], size=(320, 240))
    assert (planes(job, text + stage("nms", name="objects", capacity=1) + stage("redact", **blank))[0] == 16).all()
    assert "`absent`" in job.refusal(text + stage("nms", name="objects", every=2) + stage("redact", **blank))
    assert "640x480" in job.refusal(camera + job.boxes([[]]) + stage("redact", inputs=["camera", "found"]))
