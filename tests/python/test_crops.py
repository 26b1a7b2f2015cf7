"""`crops`, a second model and `attach`, and `detect`."""

import itertools
import os

import cv2
import numpy as np
import pytest

import models
from jobs import Job, box, sink, source, stage

RANDOM = np.random.default_rng(6)
COLOURS = ["red", "green", "blue"]
MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


@pytest.fixture(autouse=True)
def library(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setitem(os.environ, "ORT_DYLIB_PATH", str(models.LIBRARY))


def picture(job: Job, format: str) -> tuple[str, np.ndarray]:
    """A source of that format, and the colours that it shows. They are dull, so that none is clipped."""
    np.save(job / "in.npy", cv2.resize(RANDOM.integers(70, 180, (120, 320, 3), np.uint8), (1280, 480)))
    text = source("in.npy", name="file") + stage("convert", name="camera", format=format)
    return text, job.frames(text + stage("convert", format="rgb8"))[0]


def edges(*values: int) -> dict:
    return dict(zip(["x0", "y0", "x1", "y1"], values, strict=True))


@pytest.mark.parametrize("format", ["nv12", "nv21", "i420", "yuyv", "rgb8", "bgra8"])
def test_crops_are_opencvs(job: Job, format: str) -> None:
    camera, rgb = picture(job, format)
    places = [(0, 0, 1280, 480), (101, 33, 164, 200), (7, 9, 8, 10), (1200, 401, 1300, 500), (-9, -9, 150, 70)]
    text = camera + job.boxes([[edges(*place) for place in places]], size=(1280, 480))
    keys = {"inputs": ["camera", "found"], "size": [72, 50], "capacity": 6, "mean": [*MEAN], "std": [*STD]}
    batch = job.frames(text + stage("crops", **keys)).reshape(6, 3, 50, 72)
    for crop, (x0, y0, x1, y1) in zip(batch, places, strict=False):
        expected = cv2.resize(np.float32(rgb[max(y0, 0) : y1, max(x0, 0) : x1]), (72, 50))
        assert np.abs((crop.transpose(1, 2, 0) * STD + MEAN) * 255 - expected).max() < 1
    assert not batch[5].any()
    other = job.frames(text + stage("crops", **keys, layout="hwc", dtype="f16", order="bgr")).reshape(6, 50, 72, 3)
    assert np.array_equal(other, np.float16(batch[:, ::-1].transpose(0, 2, 3, 1)))


def test_a_crop_can_keep_its_shape_take_a_margin_and_come_from_a_smaller_picture(job: Job) -> None:
    camera, rgb = picture(job, "rgb8")
    text = camera + stage("crop", name="part", corner=[100, 20], size=[600, 400])
    text += job.boxes([[edges(210, 120, 230, 160)]], size=(1280, 480))
    crops = stage("crops", inputs=["part", "found"], size=[80, 80], capacity=1, margin=0.5, fit="letterbox")
    crop = job.frames(text + crops).reshape(3, 80, 80).transpose(1, 2, 0)
    assert np.allclose(crop[:, 20:60] * 255, rgb[100:180, 200:240], atol=0.01)
    assert not crop[:, :20].any() and not crop[:, 60:].any()
    assert "before that stage" in job.refusal(
        text + stage("flip", input="part", direction="horizontal") + crops.replace("part", "flip")
    )


def colour_job(job: Job, batch: str, count: int, **crops: object) -> str:
    """Squares that are red, green and blue in turn, with a model that tells which."""
    frames = np.zeros((40, 60, 640, 3), np.uint8)
    for at in range(count):
        frames[:, 10:50, 60 * at + 10 : 60 * at + 50, at % 3] = 255
    np.save(job / "in.npy", frames)
    graph = f"(float[{batch}, 3, 7, 5] crops) => (float[{batch}, 3] means)"
    graph += "{ means = ReduceMean<axes = [2, 3], keepdims = 0>(crops) }"
    models.Job(job.folder).model(graph)
    boxes = job.boxes([[box(60 * at + 30, 30, 30, 30) for at in range(count)]] * 40, size=(640, 60))
    text = source("in.npy", name="camera") + boxes + stage("track-objects", name="objects")
    return (
        text + stage("crops", inputs=["camera", "objects"], size=[5, 7], **crops) + stage("infer", model="model.onnx")
    )


ATTACH = {"inputs": ["objects", "crops", "infer"], "column": "colour"}


@pytest.mark.parametrize("batch", ["n", "1", "3", "4", "16"])
def test_results_stay_with_their_objects_and_all_get_a_turn(job: Job, batch: str) -> None:
    text = colour_job(job, batch, 9, capacity=4, every=3) + stage("attach", **ATTACH, labels=COLOURS)
    job.run(text + sink("out.jsonl") + sink("chosen.jsonl", input="crops/chosen"))
    frames = [line["objects"] for line in job.lines("out.jsonl")]
    known = [{item["id"]: item["colour"] for item in items if item["colour"]} for items in frames]
    assert len(known[0]) == 4 and known[0] == known[2] and known[-1] == {at + 1: COLOURS[at % 3] for at in range(9)}
    assert all(earlier.items() <= later.items() for earlier, later in itertools.pairwise(known))
    assert frames[-1][0]["colour_score"] == pytest.approx(np.e / (np.e + 2))
    assert [(len(line["objects"]), line["overflow"]) for line in job.lines("chosen.jsonl")] == [(4, 5)] * 14


def test_results_can_be_plain_numbers_and_can_be_filtered(job: Job) -> None:
    text = colour_job(job, "n", 3)
    assert [item["colour"] for item in job.lists(text + stage("attach", **ATTACH, values=True))[0]] == np.eye(
        3
    ).tolist()
    text += stage("attach", **ATTACH, labels=COLOURS)
    assert [item["id"] for item in job.lists(text + stage("filter", words={"colour": ["blue"]}))[0]] == [3]
    assert "then the `crops`" in job.refusal(text.replace('"crops", "infer"', '"infer", "crops"'))


DETECT = source("pattern:", size=[400, 200], frames=1) + stage("motion") + stage("blobs")


def test_detect_prepares_the_picture_for_its_models_family(job: Job) -> None:
    # The one box is as wide as the mean of the tensor says.
    graph = """(float[1, 3, 100, 100] picture) => (float[1, 100, 3] logits, float[1, 100, 4] pred_boxes) {
        logits = Identity(scores)
        mean = ReduceMean<keepdims = 0>(picture)
        grown = Mul(mean, widths)
        pred_boxes = Add(grown, places) }"""
    scores, places, widths = (
        np.float32([[[-9, -9, 9]] * 100]),
        np.full((1, 100, 4), 0.5, "f4"),
        np.float32([0, 0, 0.1, 0]),
    )
    scores[0, :2] = [[9, 0, 0], [0, 9, 0]]
    models.Job(job.folder).model(graph, scores=scores, places=places, widths=widths)
    (job / "model.txt").write_text("cat\ndog\n")
    np.save(job / "in.npy", np.full((200, 400, 3), 255, np.uint8))
    detect = source("in.npy") + stage("detect", model="model.onnx", classes=["dog"])
    ((dog,),) = job.lists(detect)
    assert dog["label"] == "dog" and dog["x1"] - dog["x0"] == pytest.approx(
        200 + 40 * np.mean((1 - MEAN) / STD), abs=0.1
    )
    assert "did you mean `dog`" in job.refusal(detect.replace('"dog"', '"dogs"'))


def test_one_key_switches_from_a_stand_in_to_a_detector(job: Job) -> None:
    rows = np.zeros((6, 300))
    rows[:, 0] = [100, 100, 40, 20, 0, 0.9]
    models.Job(job.folder).giving(rows)
    text = DETECT + stage("detect", input="source", otherwise="blobs") + sink("out.jsonl")
    without, given = (job.run(text, *flags, verb="plan") for flags in ([], ["--set", "detect.model=model.onnx"]))
    assert "blobs" in without and "detect" not in without and "motion" not in given
    job.run(text, "--set", "detect.model=model.onnx")
    assert job.lines("out.jsonl")[0]["boxes"] == [edges(160, 80, 240, 120) | {"score": 0.9, "class": 1}]
    assert "`otherwise`" in job.refusal(source("pattern:") + stage("detect"))
    assert "did you mean `blobs`" in job.refusal(DETECT + stage("detect", otherwise="blob"))
