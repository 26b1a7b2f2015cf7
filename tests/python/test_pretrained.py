"""The network examples with real models, against those models' own Python. `.ci/models` prepares and runs this."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from PIL import Image

from conftest import BINARY

pytestmark = pytest.mark.skipif(
    not {"PLANEFLOW_MODELS", "PLANEFLOW_MATERIAL"} <= set(os.environ), reason="`.ci/models` runs these"
)
PHOTOS = Path(os.environ.get("PLANEFLOW_MATERIAL", "")) / "photos"


def run_example(name: str, folder: Path, result: str) -> list[dict]:
    shutil.copy(Path(__file__).parents[2] / "pipelines/examples/networks" / name, folder)
    (folder / "models").symlink_to(Path(os.environ["PLANEFLOW_MODELS"]).resolve())
    ran = subprocess.run([BINARY, "run", folder / name, "--input", PHOTOS], capture_output=True, text=True, timeout=300)
    assert ran.returncode == 0 and "warning" not in ran.stderr, ran.stderr
    lines = [json.loads(line) for line in (folder / f"out/{result}.jsonl").read_text().splitlines()]
    assert len(lines) == len(list((folder / "out" / result).iterdir())) == len(list(PHOTOS.iterdir()))
    return lines


def test_the_top_five_are_timms(tmp_path: Path) -> None:
    import timm

    model = timm.create_model("hf-hub:timm/resnet18.a1_in1k", pretrained=True).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    for line in run_example("classify.toml", tmp_path, "classes"):
        scores, classes = model(prepare(Image.open(PHOTOS / line["file"]).convert("RGB"))[None])[0].softmax(0).topk(5)
        assert [found["class"] for found in line["classes"]] == classes.tolist(), line["file"]
        error = max(abs(found["score"] - score) for found, score in zip(line["classes"], scores.tolist(), strict=True))
        print(f"{line['file']}: scores differ by up to {error:.4f}")
        assert error < (0.05 if line["file"].endswith(".jpg") else 0.01), "only JPEG decoders may differ much"


def test_detr_counts_the_six_people_who_leave_to_the_right(tmp_path: Path) -> None:
    subprocess.run([BINARY, "new", "count"], cwd=tmp_path, check=True)
    model = Path(os.environ["PLANEFLOW_MODELS"]).resolve() / "detr.onnx"
    video = PHOTOS.resolve().parent / "video/one-by-one-person-detection.mp4"
    command = [BINARY, "run", "count.toml", "--input", video, "--set", f"detector.model={model}"]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=1800)
    assert ran.returncode == 0 and "door: 6 right, 0 left" in ran.stderr, ran.stderr


def overlap(a: list[float], b: list[float]) -> float:
    shared = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)


def test_detr_finds_the_cat_and_the_cup_where_transformers_does(tmp_path: Path) -> None:
    import transformers

    detect = transformers.pipeline("object-detection", "facebook/detr-resnet-50", device="cpu")
    lines = {line["file"]: line["boxes"] for line in run_example("detect.toml", tmp_path, "objects")}
    for name, label in [("chelsea.png", "cat"), ("coffee.png", "cup")]:
        theirs = max((box for box in detect(str(PHOTOS / name)) if box["label"] == label), key=lambda box: box["score"])
        ours = next(box for box in lines[name] if box["label"] == label)
        shared = overlap([ours[edge] for edge in ("x0", "y0", "x1", "y1")], list(theirs["box"].values()))
        print(f"{name}: {label} scores {ours['score']:.3f}, and its box has an IoU of {shared:.3f}")
        assert ours["score"] > 0.9 and shared > 0.85
    assert lines["gravel.png"] == []
