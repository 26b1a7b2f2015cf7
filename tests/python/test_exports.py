"""Real exports against the libraries that made them. `.ci/models` prepares and runs this.

DETR has its trained weights. The others have random ones, with scores spread so that there is something to find.
"""

import json
import os
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest

from conftest import BINARY

pytestmark = [
    pytest.mark.skipif(
        not {"PLANEFLOW_MODELS", "PLANEFLOW_MATERIAL"} <= set(os.environ), reason="`.ci/models` runs these"
    ),
    pytest.mark.filterwarnings("ignore"),
]
os.environ.update(YOLO_AUTOINSTALL="false", YOLO_OFFLINE="true", YOLO_VERBOSE="false")
SIDE = 320
LEAST = 0.4
BOXES = f"op = 'boxes', threshold = {LEAST}"
EDGES = ["x0", "y0", "x1", "y1"]
TENSOR, INFER = "op = 'tensor'", "op = 'infer', model = 'model.onnx'"


@pytest.fixture
def photo(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> np.ndarray:
    """RGB that needs no resizing, in which the libraries differ."""
    monkeypatch.chdir(tmp_path)
    picture = cv2.imread(f"{os.environ['PLANEFLOW_MATERIAL']}/photos/chelsea.png", cv2.IMREAD_COLOR_RGB)
    picture = cv2.resize(picture, (SIDE, SIDE))
    np.save("in.npy", picture)
    return picture


def run(*stages: str, sink: str = "out.jsonl") -> list[dict] | np.ndarray:
    tables = ", ".join(f"{{ {stage} }}" for stage in stages)
    Path("job.toml").write_text(f"source = [{{ uri = 'in.npy' }}]\nstage = [{tables}]\nsink = [{{ uri = '{sink}' }}]")
    ran = subprocess.run([BINARY, "run", "job.toml"], capture_output=True, text=True, timeout=300)
    assert ran.returncode == 0, ran.stderr
    if sink.endswith(".npy"):
        return np.load(sink)[0]
    line = json.loads(Path(sink).read_text())
    return line.get("boxes", line.get("classes"))


def matched(ours: list[dict], boxes: object, scores: object, classes: object) -> list[tuple[dict, int]]:
    """Each of their boxes that is not empty, with ours of the same class, score and place. We have no others."""
    theirs = np.column_stack([np.clip(np.asarray(boxes), 0, SIDE), np.asarray(scores), np.asarray(classes)])
    shown = np.nonzero((theirs[:, 2:4] > theirs[:, :2]).all(1))[0]
    rows = np.array([[box[key] for key in [*EDGES, "score", "class"]] for box in ours])
    errors = (abs(rows[None] - theirs[shown, None]) / [0.1, 0.1, 0.1, 0.1, 0.001, 0.5]).max(2)
    print(f"{len(shown)} boxes, within {errors.min(1).max() / 10:.4f} px")
    assert len(ours) == len(shown) > 0 and errors.min(1).max() < 1
    return [(ours[index], own) for index, own in zip(errors.argmin(1), shown, strict=True)]


def painted(box: dict) -> np.ndarray:
    """Its mask, over the whole picture."""
    runs, side = box["mask"]["runs"], box["mask"]["size"][0]
    bits = np.pad(np.repeat(np.arange(len(runs)) % 2, runs).reshape(side, side), 1)
    spans = [(box["y0"], box["y1"]), (box["x0"], box["x1"])]
    places = [np.floor((np.arange(SIDE) + 0.5 - low) / (high - low) * side).clip(-1, side) for low, high in spans]
    return bits[np.ix_(*(place.astype(int) + 1 for place in places))] > 0


def agreement(pairs: list[tuple[dict, int]], masks: np.ndarray) -> float:
    shared = sum((painted(box) & masks[index]).sum() for box, index in pairs)
    overlap = shared / sum((painted(box) | masks[index]).sum() for box, index in pairs)
    print(f"masks have an IoU of {overlap:.3f}")
    return overlap


def as_tensor(photo: np.ndarray) -> object:
    import torch

    return torch.from_numpy(photo).permute(2, 0, 1)[None] / 255


def settled(model: object, example: object) -> object:
    """With its batch norms set from `example`, without which random weights give the same value everywhere."""
    import torch

    model.eval().requires_grad_(False)
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.train().momentum = 1.0
    model(example)
    return model.eval()


def ultralytics(name: str, photo: np.ndarray, **options: object) -> object:
    """Exports that architecture, and returns what Ultralytics itself makes of the export.

    Its NMS is off, since that comes before boxes are cut to the picture, and ours after.
    """
    import torch
    from ultralytics import RTDETR, YOLO

    torch.manual_seed(0)
    kind = RTDETR if "rtdetr" in name else YOLO
    model = kind(f"{name}.yaml")
    settled(model.model, torch.cat([as_tensor(photo), as_tensor(photo[::-1].copy())]))
    for key, bias in model.model.named_parameters():
        if key.endswith(".2.bias") and ("cv3" in key or "cv2" in key):
            bias.fill_(-2.2 if "cv3" in key else 1.0)
        elif "dec_score_head" in key and key.endswith("bias"):
            bias.fill_(-1.5)
    Path(model.export(format="onnx", imgsz=SIDE, simplify=False, opset=17, **options)).rename("model.onnx")
    exported = model if kind is RTDETR else YOLO("model.onnx", task=model.task)
    return exported.predict(photo[..., ::-1].copy(), imgsz=SIDE, conf=LEAST, iou=1.0, max_det=1000, device="cpu")[0]


def listed(ours: list[dict], result: object) -> list[tuple[dict, int]]:
    assert all(box["label"] == result.names[box["class"]] for box in ours)
    return matched(ours, result.boxes.xyxy, result.boxes.conf, result.boxes.cls)


@pytest.mark.parametrize(("name", "options"), [("yolo11n", {}), ("yolov8n", {"dynamic": True}), ("yolo11n-pose", {})])
def test_yolo_is_ultralytics(photo: np.ndarray, name: str, options: dict) -> None:
    result = ultralytics(name, photo, **options)
    for box, index in listed(run(INFER, BOXES), result):
        if result.keypoints:
            np.testing.assert_allclose(np.clip(box["keypoints"], 0, SIDE), result.keypoints.data[index], atol=0.01)


@pytest.mark.parametrize(
    ("name", "options"), [("yolo11n", {"nms": True}), ("yolo26n", {"nms": False}), ("rtdetr-l", {})]
)
def test_exports_that_need_no_nms_are_ultralytics(photo: np.ndarray, name: str, options: dict) -> None:
    result = ultralytics(name, photo, **options)
    listed(run(INFER, BOXES), result)


def test_masks_are_ultralytics(photo: np.ndarray) -> None:
    result = ultralytics("yolo11n-seg", photo)
    ours = run(INFER, f"{BOXES}, mask_size = 256")
    assert agreement(listed(ours, result), result.masks.data.numpy() > 0) > 0.9


def test_turned_boxes_are_ultralytics(photo: np.ndarray) -> None:
    result = ultralytics("yolo11n-obb", photo)
    ours = np.array([box["corners"] for box in run(INFER, BOXES)])
    errors = [abs(np.sort(ours, 1) - np.sort(corners, 0)).max((1, 2)).min() for corners in result.obb.xyxyxyxy.numpy()]
    print(f"{len(errors)} turned boxes, within {max(errors):.4f} px")
    assert len(ours) == len(errors) and max(errors) < 0.02


def test_classes_are_ultralytics(photo: np.ndarray) -> None:
    chances = ultralytics("yolo11n-cls", photo).probs
    ours = run(INFER, "op = 'top-k'")
    assert [found["class"] for found in ours] == chances.top5
    np.testing.assert_allclose([found["score"] for found in ours], chances.top5conf, 1e-3)


def export(model: object, *example: object, **options: object) -> None:
    import torch

    torch.onnx.export(model, example, "model.onnx", opset_version=17, dynamo=False, **options)


@pytest.mark.parametrize(
    "name", ["ssdlite320_mobilenet_v3_large", "maskrcnn_resnet50_fpn_v2", "keypointrcnn_resnet50_fpn"]
)
def test_detectors_are_torchvisions(photo: np.ndarray, name: str) -> None:
    import torch
    import torchvision

    torch.manual_seed(0)
    few = {"min_size": SIDE, "max_size": SIDE, "rpn_post_nms_top_n_test": 30, "box_detections_per_img": 6}
    keys = {"detections_per_img": 40} if "ssd" in name else few
    model = torchvision.models.get_model(name, weights=None, weights_backbone=None, num_classes=3, **keys)
    model = settled(model, torch.cat([as_tensor(photo), as_tensor(photo[::-1].copy())]))
    (theirs,) = model([as_tensor(photo)[0]])
    export(model, [as_tensor(photo)[0]], dynamic_axes={}, output_names=list(theirs))
    ours = run(TENSOR, INFER, "op = 'boxes', threshold = 0, mask_size = 256")
    pairs = matched(ours, theirs["boxes"], theirs["scores"], theirs["labels"])
    if "masks" in theirs:
        assert agreement(pairs, theirs["masks"][:, 0].numpy() > 0.5) > 0.9
    for box, index in pairs if "keypoints" in theirs else []:
        np.testing.assert_allclose(box["keypoints"], theirs["keypoints"][index], atol=0.1)


def test_segments_are_torchvisions(photo: np.ndarray) -> None:
    import torch
    import torchvision

    torch.manual_seed(0)
    model = torchvision.models.get_model("lraspp_mobilenet_v3_large", weights=None, weights_backbone=None)
    model = settled(model, torch.cat([as_tensor(photo), as_tensor(photo[::-1].copy())]))
    export(model, as_tensor(photo))
    theirs = model(as_tensor(photo))["out"][0].argmax(0).numpy()
    assert (
        len(np.unique(theirs)) > 3 and (run(TENSOR, INFER, "op = 'segments'", sink="out.npy") != theirs).mean() < 1e-3
    )


def transformer(model: object, photo: np.ndarray, inputs: dict[str, object], outputs: list[str]) -> object:
    """Exports those of its outputs, with open batches as Optimum does, and returns all that it gives."""
    import torch

    class Plain(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, *values: torch.Tensor) -> list[torch.Tensor]:
            found = self.model(**dict(zip(inputs, values, strict=True)))
            return [found[name] for name in outputs]

    inputs = {"pixel_values": as_tensor(photo), **inputs}
    model.eval().requires_grad_(False)
    axes = {name: {0: "batch_size"} for name in [*inputs, *outputs]}
    export(Plain().eval(), *inputs.values(), input_names=list(inputs), output_names=outputs, dynamic_axes=axes)
    return model(**inputs)


def test_detr_with_a_pixel_mask_is_transformers(photo: np.ndarray) -> None:
    import torch
    import transformers

    model = transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50", attn_implementation="eager")
    mask = {"pixel_mask": torch.ones(1, SIDE, SIDE, dtype=torch.int64)}
    found = transformer(model, photo, mask, ["logits", "pred_boxes", "last_hidden_state"])
    (theirs,) = transformers.DetrImageProcessor().post_process_object_detection(found, 0.05, [(SIDE, SIDE)])
    ours = run(TENSOR, INFER, "op = 'boxes', layout = 'detr', threshold = 0.05")
    matched(ours, theirs["boxes"], theirs["scores"], theirs["labels"])
    with pytest.raises(AssertionError, match='as "detr"'):
        run(TENSOR, INFER, "op = 'boxes', layout = 'rt-detr'")


def test_segformer_is_transformers(photo: np.ndarray) -> None:
    import torch
    import transformers

    torch.manual_seed(0)
    model = transformers.SegformerForSemanticSegmentation(transformers.SegformerConfig(num_labels=9))
    theirs = transformer(model, photo, {}, ["logits"]).logits[0].argmax(0).numpy()
    assert (
        len(np.unique(theirs)) > 3 and (run(TENSOR, INFER, "op = 'segments'", sink="out.npy") != theirs).mean() < 1e-3
    )


def test_depth_is_transformers(photo: np.ndarray) -> None:
    import torch
    import transformers

    torch.manual_seed(0)
    model = transformers.DepthAnythingForDepthEstimation(transformers.DepthAnythingConfig(initializer_range=0.05))
    theirs = transformer(model, photo, {}, ["predicted_depth"]).predicted_depth[0].numpy()
    ours = run(TENSOR, INFER, "op = 'dense', normalize = true", sink="out.npy")
    np.testing.assert_allclose(ours, (theirs - theirs.min()) / np.ptp(theirs), atol=1e-3, equal_nan=False)
