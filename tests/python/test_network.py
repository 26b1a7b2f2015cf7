"""`infer` on small models made here, and the stages after it against NumPy and OpenCV."""

import json
import os
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import pytest

from models import BEFORE, EDGES, RANDOM, SOURCE, Job, corners, random_boxes, softmax

HAS_CUDA = "CUDAExecutionProvider" in onnxruntime.get_available_providers()


@pytest.fixture
def job(tmp_path: Path) -> Job:
    return Job(tmp_path)


@pytest.mark.parametrize("layout", ["yolo", "yolo-v5", "yolo-end-to-end", "detr", "detr-sigmoid"])
def test_each_layout_gives_numpys_boxes_in_source_pixels(job: Job, layout: str) -> None:
    boxes, chances, logits = random_boxes(700), RANDOM.random((700, 8)) ** 4, RANDOM.normal(-2, 2, (700, 8))
    scores, outputs = {
        "yolo": (chances, [np.hstack([boxes, chances]).T]),
        "yolo-v5": (chances[:, 1:] * chances[:, :1], [np.hstack([boxes, chances])]),
        "yolo-end-to-end": (chances, [np.column_stack([corners(boxes), chances.max(1), chances.argmax(1)])]),
        "detr": (softmax(logits)[:, :-1], [logits, boxes / 200]),
        "detr-sigmoid": (1 / (1 + np.exp(-logits)), [boxes / 200, logits]),
    }[layout]
    job.giving(*outputs)
    rows, classes = np.nonzero((scores > 0.6) & ((scores == scores.max(1, keepdims=True)) | (layout == "detr-sigmoid")))
    order = np.argsort(-scores[rows, classes])
    expected = np.column_stack([(corners(boxes)[rows] - [0, 50, 0, 50]) * 2, scores[rows, classes], classes])[order]
    line = job.line(*BEFORE, f"op = 'boxes', layout = '{layout}', threshold = 0.6, capacity = 15")
    assert line["overflow"] == len(expected) - 15 > 0
    np.testing.assert_allclose([list(box.values()) for box in line["boxes"]], expected[:15], atol=1e-3)


@pytest.mark.parametrize("across_classes", [False, True])
def test_nms_is_opencvs(job: Job, across_classes: bool) -> None:
    boxes, scores = random_boxes(300), RANDOM.random((300, 3))
    job.giving(np.hstack([boxes, scores]).T)
    rectangles, classes = (
        np.hstack([corners(boxes)[:, :2], boxes[:, 2:]]).tolist(),
        scores.argmax(1) * (not across_classes),
    )
    kept = cv2.dnn.NMSBoxesBatched(rectangles, scores.max(1).tolist(), classes.tolist(), 0.25, 0.4)
    nms = f"op = 'nms', iou = 0.4, across_classes = {str(across_classes).lower()}, capacity = 20"
    ran = job.run(*BEFORE, "op = 'boxes', layout = 'yolo'", nms)
    line = json.loads((job.folder / "out.jsonl").read_text())
    np.testing.assert_allclose([box["score"] for box in line["boxes"]], scores.max(1)[kept[:20]], atol=1e-6)
    assert line["overflow"] == len(kept) - 20 and f"{len(kept) - 20} more boxes" in ran.stderr


def test_boxes_are_cut_to_the_source_and_nonsense_is_left_out(job: Job) -> None:
    rows = [[-9, 40, 30, 70, 0.9, 1], [10, 5, 30, 45, 0.8, 1], [np.nan, 60, 9, 70, 0.7, 1], [5, 60, 9, 70, np.nan, 1]]
    job.giving(np.array(rows))
    line = job.line(*BEFORE, "op = 'boxes', layout = 'yolo-end-to-end'")
    assert [[box[edge] for edge in EDGES] for box in line["boxes"]] == [[0, 0, 60, 40]]


def test_nothing_found_is_an_empty_list_as_first_released(job: Job) -> None:
    job.giving(np.zeros((6, 50)))
    stored = json.loads((Path(__file__).parents[1] / "stored/list-1.jsonl").read_text())
    assert job.line(*BEFORE, "op = 'boxes', layout = 'yolo'", "op = 'nms'") == stored


@pytest.mark.parametrize("text", ['a\n"b" <é>\nc\n', '\ufeffa\r\n"b" <é> \r\nc', 'a\n"b" <é>\nc\n\n'])
def test_top_k_is_numpys_with_labels_as_people_save_them(job: Job, text: str) -> None:
    job.giving(np.array([0.5, 2.0, -1]))
    (job.folder / "labels.txt").write_bytes(text.encode())
    classes = job.line(*BEFORE, "op = 'top-k', labels = 'labels.txt'")["classes"]
    assert [(found["class"], found["label"]) for found in classes] == [(1, '"b" <é>'), (0, "a"), (2, "c")]
    np.testing.assert_allclose([found["score"] for found in classes], softmax(np.array([2, 0.5, -1])), atol=1e-6)


@pytest.mark.parametrize(
    ("moves", "where"),
    [
        ([], [100, 60, 200, 160]),
        (["op = 'rotate', degrees = 90, input = 'source', name = 'view'"], [60, 200, 160, 300]),
    ],
)
def test_overlay_draws_a_box_where_that_picture_shows_it(job: Job, moves: list[str], where: list[int]) -> None:
    job.giving(np.array([[50, 80, 100, 130, 0.9, 0]]))
    overlay = f"op = 'overlay', inputs = ['{'view' if moves else 'source'}', 'boxes']"
    np.save(job.folder / "black.npy", np.zeros((200, 400, 3), np.uint8))
    ran = job.run(
        *BEFORE,
        "op = 'boxes', layout = 'yolo-end-to-end'",
        *moves,
        overlay,
        sink="out.npy",
        sources=("uri = 'black.npy'",),
    )
    assert ran.returncode == 0, ran.stderr
    drawn, (left, top, right, bottom) = np.load(job.folder / "out.npy")[0].any(2), where
    expected = cv2.rectangle(np.zeros(drawn.shape, np.uint8), (left, top), (right - 1, bottom - 1), 1, cv2.FILLED)
    expected[top + 2 : bottom - 2, left + 2 : right - 2] = 0
    np.testing.assert_array_equal(drawn[top:], expected[top:])
    assert 0.5 < drawn[top - 15 : top, left : left + 40].mean() < 0.95 and not drawn[: top - 15].any()


@pytest.mark.parametrize("count", [1, 3, 33])
@pytest.mark.parametrize(
    ("kind", "stage"),
    [
        ("float", "op = 'tensor'"),
        ("float16", "op = 'tensor', dtype = 'f16', layout = 'hwc'"),
        ("uint8", "op = 'flip', direction = 'both'"),
    ],
)
def test_a_batch_reaches_the_model_in_order(job: Job, count: int, kind: str, stage: str) -> None:
    pictures = RANDOM.integers(0, 256, (count, 5, 7, 3), np.uint8)
    for index, picture in enumerate(pictures):
        np.save(job.folder / f"{index}.npy", picture)
    job.model(f"({kind}[n, a, b, c] picture) => ({kind}[n, a, b, c] same) {{ same = Identity(picture) }}")
    slots = [f"{stage}, input = 's{index}', name = 't{index}'" for index in range(count)]
    sources = tuple(f"uri = '{index}.npy', name = 's{index}'" for index in range(count))
    infer = f"op = 'infer', model = 'model.onnx', inputs = {[f't{index}' for index in range(count)]}"
    ran = job.run(*slots, infer, sink="out.npy", sources=sources)
    assert ran.returncode == 0, ran.stderr
    expected = {
        "float": pictures.transpose(0, 3, 1, 2) / 255,
        "float16": pictures / 255,
        "uint8": pictures[:, ::-1, ::-1],
    }
    np.testing.assert_allclose(np.load(job.folder / "out.npy"), expected[kind][None], atol=1e-3)


def test_each_slot_has_its_own_results_and_its_own_source(job: Job) -> None:
    held = np.float32([[[0, 0, 1, 1, 0.9, 0]], [[50, 50, 100, 100, 0.8, 1]]])
    job.model("(float[2, 3, 200, 200] picture) => (float[2, 1, 6] out) { out = Identity(held) }", held=held)
    sources = (f"{SOURCE}, name = 'a'", "uri = 'pattern:', format = 'rgb8', size = [100, 50], frames = 1, name = 'b'")
    slots = [
        f"op = 'resize', size = [200, 200], input = '{name}' }}, {{ op = 'tensor', name = 't{name}'" for name in "ab"
    ]
    stages = [
        *slots,
        "op = 'infer', model = 'model.onnx', inputs = ['ta', 'tb']",
        "op = 'boxes', layout = 'yolo-end-to-end'",
    ]
    assert "`slot` from 0 to 1" in job.refusal(*stages, sources=sources)
    (box,) = job.line(*stages[:-1], f"{stages[-1]}, slot = 1", sources=sources)["boxes"]
    assert list(box.values()) == [25, 12.5, 50, 25, 0.8, 1]


@pytest.mark.parametrize(
    ("ports", "words"),
    [
        ("float[1, 3, 96, 128] picture", ["f32 [1, 3, 96, 128]", "[1, 3, 200, 200]", "to [128, 96]"]),
        ("float[n, 200, 200, 3] picture", ["[any, 200, 200, 3]", "`layout`"]),
        ("float16[1, 3, 200, 200] picture", ['dtype = "f16"']),
        ("float[1, 3, 200, 200] picture, float[1] mask", ['["picture", "mask"]', "`constants`"]),
    ],
)
def test_a_model_of_other_shapes_is_refused_by_the_plan(job: Job, ports: str, words: list[str]) -> None:
    job.model(f"({ports}) => (float[1] out) {{ out = Identity(held) }}", held=np.float32([1]))
    said = job.refusal(*BEFORE, sink="out.npy", command="plan")
    assert all(word in said for word in words), said


def test_other_mistakes_name_their_cause(job: Job) -> None:
    assert "cannot read the model" in job.refusal(*BEFORE, "op = 'top-k'")
    job.giving(np.zeros((50, 9)))
    assert "ORT_DYLIB_PATH" in job.refusal(*BEFORE, sink="out.npy", library=job.folder / "absent.so")
    assert "[batch, classes]" in job.refusal(*BEFORE, "op = 'top-k'")
    assert "4 + classes" in job.refusal(*BEFORE, "op = 'boxes', layout = 'yolo'")
    assert "has 4 classes" in job.refusal(*BEFORE, "op = 'boxes', layout = 'yolo-v5', labels = ['a']")
    assert "`overlay`" in job.refusal(*BEFORE, "op = 'boxes', layout = 'yolo-v5'", sink="out.png")
    assert "gives a list" in job.refusal(*BEFORE)
    assert "takes a picture" in job.refusal(*BEFORE, "op = 'gamma'")
    assert "`out0`" in job.refusal(*BEFORE[:2], f"{BEFORE[2]}, outputs = ['out']", sink="out.npy")
    whole = (job.folder / "model.onnx").read_bytes()
    for damaged in (whole[: len(whole) // 2], b"", b"version https://git-lfs.github.com/spec/v1\n"):
        (job.folder / "model.onnx").write_bytes(damaged)
        assert "a whole ONNX file" in job.refusal(*BEFORE, sink="out.npy")
    job.giving(np.zeros(9))
    for keys, words in [
        ("provider = 'cuda', int8 = true", "only TensorRT takes `int8`"),
        ("dla = 0", "set `fp16` or `int8`"),
        ("int8_table = 'table'", "only `int8`"),
        ("constants = { size = 1 }", 'no input "size"'),
    ]:
        assert words in job.refusal(*BEFORE[:2], f"{BEFORE[2]}, {keys}", sink="out.npy")


@pytest.mark.parametrize(("provider", "name"), [("cuda", "CUDA"), ("tensorrt", "TensorRT")])
def test_a_missing_provider_stops_a_run_but_not_a_plan_or_a_simulation(job: Job, provider: str, name: str) -> None:
    job.giving(np.zeros(9))
    stages = [*BEFORE[:2], f"{BEFORE[2]}, provider = '{provider}'", "op = 'top-k'"]
    if provider == "tensorrt" or not HAS_CUDA:
        assert f"lacks the {name} provider" in job.refusal(*stages)
    for command in ("plan --board orin-nx-16", "sim --board orin-nx-16"):
        ran = job.run(*stages, command=command, sources=(f"{SOURCE}, fps = 30",))
        assert ran.returncode == 0 and f"{name} provider" in ran.stdout and "no code" not in ran.stderr, ran.stderr


def test_a_profile_times_the_model(job: Job) -> None:
    job.giving(np.zeros(9))
    assert job.run(*BEFORE, "op = 'top-k'", command="run --frames 20 --profile profile").returncode == 0
    assert all(stage in (job.folder / "profile/report.html").read_text() for stage in ("infer", "top-k"))


def test_a_runtime_of_before_1_23_ends_cleanly(job: Job) -> None:
    job.giving(np.arange(9.0))
    old = Path(os.environ["PLANEFLOW_OLD_ORT"])
    assert "4 + classes" in job.refusal(*BEFORE, "op = 'boxes', layout = 'yolo'", library=old)
    assert job.run(*BEFORE, "op = 'top-k'", command="plan", library=old).returncode == 0
    assert job.line(*BEFORE, "op = 'top-k'", library=old) == job.line(*BEFORE, "op = 'top-k'")
