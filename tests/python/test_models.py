"""Models as people export them: their inputs, their outputs, and what their files state."""

import json
import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import pytest

from conftest import BINARY
from models import BEFORE, EDGES, RANDOM, SOURCE, Job, corners, random_boxes, softmax

INFER = BEFORE[2]
PICTURE = "float[1, 3, 200, 200] picture"
# In the network's picture, and in the source.
BOX, IN_SOURCE = [60.0, 70, 100, 130], [120, 40, 200, 160]
CENTRED = [80.0, 100, 40, 60]


@pytest.fixture
def job(tmp_path: Path) -> Job:
    return Job(tmp_path)


def found(line: dict) -> list[list[float]]:
    return [[round(box[key], 3) for key in [*EDGES, "score", "class"]] for box in line["boxes"]]


def cameras(job: Job, count: int) -> tuple[np.ndarray, tuple[str, ...]]:
    pictures = RANDOM.integers(0, 256, (count, 5, 7, 3), np.uint8)
    for index, picture in enumerate(pictures):
        np.save(job.folder / f"{index}.npy", picture)
    return pictures, tuple(f"uri = '{index}.npy', name = 's{index}'" for index in range(count))


def tensors(count: int) -> tuple[list[str], str]:
    stages = [f"op = 'tensor', input = 's{index}', name = 't{index}'" for index in range(count)]
    return stages, f"{INFER}, inputs = {[f't{index}' for index in range(count)]}"


@pytest.mark.parametrize(("batch", "count"), [(1, 3), (4, 1), (4, 3), (2, 5)])
def test_a_fixed_batch_is_filled_up_or_run_again(job: Job, batch: int, count: int) -> None:
    pictures, sources = cameras(job, count)
    job.model(f"(float[{batch}, 3, 5, 7] picture) => (float[{batch}, 3, 5, 7] out) {{ out = Neg(picture) }}")
    stages, infer = tensors(count)
    np.testing.assert_allclose(job.array(*stages, infer, sources=sources), pictures.transpose(0, 3, 1, 2) / -255, 1e-6)


@pytest.mark.parametrize(("source", "order"), [("rgb8", 1), ("bgr8", -1)])
def test_bytes_reach_a_model_with_channels_first(job: Job, source: str, order: int) -> None:
    pictures, sources = cameras(job, 2)
    job.model("(uint8[n, 3, 5, 7] picture) => (float[n, 3, 5, 7] out) { out = Cast<to = 1>(picture) }")
    stages = [f"op = 'convert', format = '{source}', input = 's{index}', name = 'c{index}'" for index in range(2)]
    given = job.array(*stages, f"{INFER}, inputs = ['c0', 'c1']", sources=sources)
    np.testing.assert_array_equal(given, pictures[..., ::order].transpose(0, 3, 1, 2))


def test_several_inputs_come_from_stages_and_constants(job: Job) -> None:
    pictures, sources = cameras(job, 4)
    ports = "float[n, 3, 5, 7] left, float[n, 3, 1, 1] gains, float[n, 3, 5, 7] right, int64[n, 1, 1, 1] offset"
    nodes = "a = Mul(left, gains) b = Sub(a, right) c = Cast<to = 1>(offset) out = Add(b, c)"
    job.model(f"({ports}) => (float[n, 3, 5, 7] out) {{ {nodes} }}")
    stages, infer = tensors(4)
    planes = pictures.transpose(0, 3, 1, 2) / 255
    expected = planes[::2] * np.reshape([1, 2, 3], (3, 1, 1)) - planes[1::2] + 7
    given = job.array(*stages, f"{infer}, constants = {{ gains = [1, 2, 3], offset = 7 }}", sources=sources)
    np.testing.assert_allclose(given, expected, atol=1e-5)
    for constants, words in [("gains = [1, 2], offset = 7", "2 values"), ("gains = 1, offset = 0.5", "hold 0.5")]:
        assert words in job.refusal(*stages, f"{infer}, constants = {{ {constants} }}", sources=sources, sink="out.npy")


def test_one_model_feeds_another(job: Job) -> None:
    pictures, sources = cameras(job, 1)
    job.model("(float[1, 3, 5, 7] picture) => (float[1, 3, 5, 7] out) { out = Add(picture, picture) }")
    given = job.array("op = 'tensor'", INFER, f"{INFER}, name = 'again'", sources=sources)
    np.testing.assert_allclose(given, pictures.transpose(0, 3, 1, 2) / 255 * 4, 1e-6)


@pytest.mark.parametrize(
    ("kind", "number"),
    {"int8": 3, "uint16": 4, "int16": 5, "int64": 7, "bool": 9, "double": 11, "uint32": 12, "bfloat16": 16}.items(),
)
def test_an_output_of_any_type_becomes_floats(job: Job, kind: str, number: int) -> None:
    picture = RANDOM.integers(0, 100, (5, 7), np.uint8)
    np.save(job.folder / "in.npy", picture)
    job.model(f"(uint8[1, 1, 5, 7] picture) => ({kind}[1, 1, 5, 7] out) {{ out = Cast<to = {number}>(picture) }}")
    given = job.array(INFER, sources=("uri = 'in.npy'",))
    np.testing.assert_array_equal(given[0, 0], picture > 0 if kind == "bool" else picture)


def test_an_output_may_vary_from_frame_to_frame_up_to_its_capacity(job: Job) -> None:
    frames = np.zeros((3, 4, 6), np.uint8)
    frames[0, 1, 2:5] = frames[2, 3, 5] = 255
    np.save(job.folder / "in.npy", frames)
    job.model("(float[1, 1, 4, 6] picture) => (int64[4, count] out) { out = NonZero(picture) }")
    sources = ("uri = 'in.npy', format = 'gray8'",)
    assert job.run("op = 'tensor'", f"{INFER}, capacity = 3", sources=sources, sink="out.npy").returncode == 0
    places = np.load(job.folder / "out.npy")[:, 2:].tolist()
    assert places == [[[1, 1, 1], [2, 3, 4]], [[0, 0, 0], [0, 0, 0]], [[3, 0, 0], [5, 0, 0]]]
    said = job.refusal("op = 'tensor'", f"{INFER}, capacity = 2", sources=sources, sink="out.npy")
    assert "[4, 3]" in said and "`capacity`" in said


def test_an_exports_own_nms_gives_each_slot_its_boxes(job: Job) -> None:
    rows = np.float32([[1, *BOX, 2, 0.9], [0, 0, 60, 9, 70, 1, 0.8], [1, 0, 60, 9, 70, 1, 0.1]])
    nodes = "mean = ReduceMean<keepdims = 0>(picture) limit = Min(mean, low) keep = Greater(scores, limit)"
    ports = "(float[batch, 3, 200, 200] picture) => (float[batch, 7] out)"
    graph = f"{ports} {{ {nodes} out = Compress<axis = 0>(rows, keep) }}"
    job.model(graph, rows=rows, scores=rows[:, 6].copy(), low=np.array(0.2, "f4"))
    stages = [*BEFORE[:2], f"{INFER}, inputs = ['tensor', 'tensor']"]
    assert found(job.line(*stages, "op = 'boxes', layout = 'yolo-v7-end-to-end', slot = 1")) == [[*IN_SOURCE, 0.9, 2]]
    assert "fractions" in job.refusal(*stages, "op = 'boxes', layout = 'yolo-nas', slot = 1")


def planted(count: int, first: list[float], rest: float = 0) -> np.ndarray:
    return np.vstack([first, np.full((count - 1, len(first)), float(rest))])


def yolox() -> np.ndarray:
    rows = np.zeros((25 * 25 + 13 * 13 + 7 * 7, 8))
    rows[25 * 25 + 6 * 13 + 4] = [1, 0.25, np.log(2.5), np.log(3.75), 1, 0, 0, 0.9]
    return rows


SHARES, SCORE, CLASS = np.divide(BOX, 200), planted(50, [0.9])[:, 0], np.full(50, 2)
FAMILIES = {
    "yolox": {"output": yolox()},
    "rt-detr": {"output0": planted(300, [*np.divide(CENTRED, 200), 0, 0, 0.9])},
    "rf-detr": {"dets": planted(300, np.divide(CENTRED, 200)), "labels": planted(300, [-9, -9, np.log(9), -9], -9)},
    "ssd torchvision": {"a": planted(50, BOX), "b": CLASS, "c": SCORE},
    "ssd zoo": {"bboxes": planted(50, SHARES), "labels": CLASS, "scores": SCORE},
    "ssd tensorflow": {
        "detection_boxes": planted(50, SHARES[[1, 0, 3, 2]], 0.5),
        "detection_classes": CLASS * 1.0,
        "detection_scores": np.full(50, 0.9),
        "num_detections": np.array(1.0),
    },
    "ssd mmdeploy": {"dets": planted(50, [*BOX, 0.9]), "labels": CLASS},
    "ssd dense": {
        "scores": planted(3000, [0.1, 0, 0.9]) + planted(3000, [0], 1) * [1, 0, 0],
        "boxes": planted(3000, SHARES),
    },
    "yolo-nas": {"a": planted(843, BOX), "b": planted(843, [0, 0, 0.9])},
}


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_gives_its_planted_box(job: Job, family: str) -> None:
    job.giving(**FAMILIES[family])
    assert found(job.line(*BEFORE, f"op = 'boxes', layout = '{family.split()[0]}'")) == [[*IN_SOURCE, 0.9, 2]]
    if family in ("yolox", "yolo-nas"):
        assert f'"{family}"' in job.refusal(*BEFORE, "op = 'boxes'")
    else:
        assert found(job.line(*BEFORE, "op = 'boxes'")) == [[*IN_SOURCE, 0.9, 2]]


@pytest.mark.parametrize("family", FAMILIES)
def test_no_layout_gives_nonsense_for_another_familys_model(job: Job, family: str) -> None:
    job.giving(**FAMILIES[family])
    layouts = ["yolo", "yolo-v5", "yolox", "yolo-end-to-end", "yolo-v7-end-to-end", "detr", "rt-detr", "rf-detr", "ssd"]
    for layout in layouts:
        ran = job.run(*BEFORE, f"op = 'boxes', layout = '{layout}'")
        if ran.returncode == 0:
            assert found(json.loads((job.folder / "out.jsonl").read_text())) == [[*IN_SOURCE, 0.9, 2]], layout
        else:
            assert ran.returncode == 1 and f'"{family.split()[0]}"' in ran.stderr, (layout, ran.stderr)


def test_a_wrong_layout_also_stops_a_run_that_writes_no_list(job: Job) -> None:
    job.giving(yolox())
    stages = [*BEFORE, "op = 'boxes', layout = 'yolo-v5'", "op = 'nms'"]
    assert '"yolox"' in job.refusal(*stages, sink="null:")
    for last in ("op = 'overlay', inputs = ['source', 'nms']", "op = 'gamma', input = 'source', when = 'nms'"):
        assert '"yolox"' in job.refusal(*stages, last, sink="out.npy")


@pytest.mark.parametrize("constants", ["", ", constants = { orig_target_sizes = [[1000, 500]] }"])
def test_rt_detr_is_told_its_size(job: Job, constants: str) -> None:
    outputs = "int64[1, 50] labels, float[1, 50, 4] boxes, float[1, 50] scores"
    ports = f"({PICTURE}, int64[n, 2] orig_target_sizes) => ({outputs})"
    nodes = "size = Cast<to = 1>(orig_target_sizes) both = Concat<axis = 1>(size, size) boxes = Mul(shares, both)"
    held = {"shares": np.float32(planted(50, SHARES)[None]), "a": CLASS[None], "b": np.float32(SCORE[None])}
    job.model(f"{ports} {{ {nodes} labels = Identity(a) scores = Identity(b) }}", **held)
    assert found(job.line(*BEFORE[:2], INFER + constants, "op = 'boxes'")) == [[*IN_SOURCE, 0.9, 2]]


def ultralytics(task: str, **more: str) -> dict[str, str]:
    return {"task": task, "imgsz": "[200, 200]", "names": "{0: 'no', 1: \"it's\"}", **more}


def drawn(job: Job, *stages: str) -> np.ndarray:
    np.save(job.folder / "black.npy", np.zeros((200, 400, 3), np.uint8))
    return job.array(*stages, "op = 'overlay', inputs = ['source', 'boxes']", sources=("uri = 'black.npy'",)).any(2)


def test_keypoints_are_in_the_source_and_drawn(job: Job) -> None:
    job.giving(
        planted(843, [*CENTRED, 0, 0.9, 80, 100, 0.8, 150, 60, 0.1]).T, notes=ultralytics("pose", kpt_shape="[2, 3]")
    )
    (box,) = job.line(INFER, "op = 'boxes'", "op = 'nms'")["boxes"]
    assert box["label"] == "it's" and box["keypoints"] == [[160, 100, 0.8], [300, 20, 0.1]]
    picture = drawn(job, INFER, "op = 'boxes'")
    assert picture[100, 160] and not picture[20, 300] and not picture[90, 150]
    assert 'which is "yolo"' in job.refusal(INFER, "op = 'boxes', layout = 'yolo-v5'")
    assert '"pose"' in job.refusal(INFER, "op = 'boxes', task = 'obb'")


def test_a_mask_is_in_the_source_and_drawn(job: Job) -> None:
    y, x = (np.mgrid[:50, :50] + 0.5) * 4
    maps = np.stack([15**2 - (x - 80) ** 2, (y - 100) ** 2 / 2])
    job.giving(planted(843, [*CENTRED, 0, 0.9, 1, -1]).T, maps, notes=ultralytics("segment"))
    mask = job.line(INFER, "op = 'boxes'", "op = 'nms'")["boxes"][0]["mask"]
    bits = np.repeat(np.arange(len(mask["runs"])) % 2, mask["runs"]).reshape(mask["size"])
    y, x = (np.mgrid[:200, :400] + 0.5) / 2
    ellipse = (x - 80) ** 2 + (y - 50) ** 2 / 2 < 15**2
    assert (
        cv2.resize(np.uint8(bits), (80, 120), interpolation=cv2.INTER_NEAREST_EXACT) != ellipse[40:160, 120:200]
    ).mean() < 0.03
    inside = np.s_[43:157, 123:197]
    assert (drawn(job, INFER, "op = 'boxes'")[inside] != ellipse[inside]).mean() < 0.03


def test_turned_boxes_have_opencvs_corners_and_overlaps(job: Job) -> None:
    boxes, scores, angles = random_boxes(843), RANDOM.random(843) ** 9, RANDOM.uniform(-0.8, 2.4, 843)
    job.giving(np.column_stack([boxes, scores, 0 * scores, angles]).T, notes=ultralytics("obb"))
    turned = [
        ((2 * x, 2 * y - 100), (2 * w, 2 * h), np.degrees(angle))
        for (x, y, w, h), angle in zip(boxes, angles, strict=True)
    ]
    kept = []
    for index in np.argsort(-scores)[: (scores > 0.25).sum()]:
        shared = [cv2.intersectConvexConvex(cv2.boxPoints(turned[index]), cv2.boxPoints(turned[it]))[0] for it in kept]
        areas = 4 * (boxes[kept, 2:].prod(1) + boxes[index, 2:].prod())
        kept += [index] * all(shared / (areas - shared) <= 0.3)
    listed = job.line(INFER, "op = 'boxes'", "op = 'nms', iou = 0.3")["boxes"]
    expected = [np.roll(cv2.boxPoints(turned[index]), -1, 0) for index in kept]
    assert 10 < len(kept) < (scores > 0.25).sum() - 10
    np.testing.assert_allclose([box["corners"] for box in listed], expected, atol=0.01)


def test_an_ultralytics_model_takes_a_plain_picture(job: Job) -> None:
    job.model(f"({PICTURE}) => (float[1, 3, 200, 200] out) {{ out = Identity(picture) }}", ultralytics("detect"))
    sources = (SOURCE.replace("rgb8", "nv12"),)
    by_hand = ["op = 'convert', format = 'rgb8'", f"{BEFORE[0]}, fill = 114", *BEFORE[1:]]
    np.testing.assert_array_equal(job.array(INFER, sources=sources), job.array(*by_hand, sources=sources))


@pytest.mark.parametrize("ending", ["Softmax", "Sigmoid"])
def test_a_final_activation_is_not_applied_twice(job: Job, ending: str) -> None:
    logits = np.float32([[1, 3, -2]])
    job.model(f"({PICTURE}) => (float[1, 3] out) {{ scores = {ending}(logits) out = Flatten(scores) }}", logits=logits)
    expected = softmax(logits)[0, 1] if ending == "Softmax" else 1 / (1 + np.exp(-3))
    assert job.line(*BEFORE, "op = 'top-k'")["classes"][0]["score"] == pytest.approx(expected)
    assert f"its own {ending}" in job.refusal(*BEFORE, "op = 'top-k', activation = 'softmax'")


@pytest.mark.parametrize(
    ("name", "text", "labels"),
    [
        ("labelmap.txt", "0  a b\r\n2  c\r\n", ["a b", None, "c"]),
        ("labels.txt", "0: a\n1: b\n\n2: c", ["a", "b", "c"]),
        ("labels.txt", "a;b b;c;\n", ["a", "b b", "c"]),
        ("signs.txt", "20 km/h\n30 km/h\n50 km/h\n", ["20 km/h", "30 km/h", "50 km/h"]),
        ("data.yaml", "path: x\nnc: 3\nnames: [a, no, 7]\n", ["a", "no", "7"]),
        ("data.yaml", "\ufeff# Classes\nnames:\n  0: a\n  1: b c\n  2: 'd'\ndownload: |\n  x\n", ["a", "b c", "d"]),
        ("config.json", '{"id2label": {"0": "a", "2": "c", "1": "b"}, "depths": [1]}', ["a", "b", "c"]),
    ],
)
def test_labels_open_as_other_tools_write_them(job: Job, name: str, text: str, labels: list[str | None]) -> None:
    job.giving(np.array([3.0, 2, 1]))
    (job.folder / name).write_bytes(text.encode())
    assert [it.get("label") for it in job.line(*BEFORE, f"op = 'top-k', labels = '{name}'")["classes"]] == labels


def test_labels_that_could_be_shifted_by_one_are_refused(job: Job) -> None:
    job.giving(np.array([3.0, 2, 1]))
    (job.folder / "labels.txt").write_text("1 a\n2 b\n3 c\n")
    assert "numbered from 1 to 3" in job.refusal(*BEFORE, "op = 'top-k', labels = 'labels.txt'")


@pytest.mark.parametrize("axes", [(0, 1, 2), (1, 2, 0)])
def test_segments_are_numpys_without_the_padding_and_can_be_blended(job: Job, axes: tuple[int, ...]) -> None:
    logits = RANDOM.normal(size=(5, 100, 100))
    job.giving(logits.transpose(axes))
    classes = logits.argmax(0)[25:75]
    np.testing.assert_array_equal(job.array(*BEFORE, "op = 'segments'"), classes)
    stages = [
        "op = 'segments'",
        "op = 'resize', size = [400, 200], method = 'nearest'",
        "op = 'colormap', palette = 'classes'",
    ]
    colors = job.array(*BEFORE, *stages, "op = 'blend', inputs = ['colormap', 'source'], weights = [1, 0]")[::4, ::4]
    assert not colors[classes == 0].any() and len(np.unique(colors.reshape(-1, 3), axis=0)) == 5


def test_dense_values_become_depths_and_colours(job: Job) -> None:
    values = RANDOM.uniform(1, 9, (200, 200))
    job.giving(values)
    shown = values[50:150]
    np.testing.assert_allclose(
        job.array(*BEFORE, "op = 'dense'", "op = 'depth', focal = 9, baseline = 2"), 18 / shown, 1e-6
    )
    shares = job.array(*BEFORE, "op = 'dense', normalize = true", "op = 'resize', size = [400, 200]")
    np.testing.assert_allclose(shares, cv2.resize((shown - shown.min()) / np.ptp(shown), (400, 200)), atol=1e-5)
    assert "`threshold`" in job.refusal(*BEFORE, "op = 'segments'", sink="out.npy")


def test_pips_library_is_found_and_the_run_and_doctor_say_what_runs_the_model(job: Job) -> None:
    job.giving(np.hstack([corners(random_boxes(9)), np.ones((9, 2))]))
    # A module of that name in the working folder is not the library.
    (job.folder / "onnxruntime/capi").mkdir(parents=True)
    (job.folder / "onnxruntime/__init__.py").touch()
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "ORT_DYLIB_PATH": ""}
    assert job.run(*BEFORE, "op = 'boxes'", command="plan", library="absent.so").returncode == 0
    said = [
        subprocess.run([BINARY, *words], cwd=job.folder, env=environment, capture_output=True, text=True, timeout=120)
        for words in (["run", "job.toml"], ["doctor"])
    ]
    provider = "CUDA" if "CUDAExecutionProvider" in onnxruntime.get_available_providers() else "CPU"
    assert f"infer: ran on ONNX Runtime's {provider} provider" in said[0].stderr
    assert f"ONNX Runtime {onnxruntime.__version__} at" in said[1].stdout and f"with {provider}" in said[1].stdout
