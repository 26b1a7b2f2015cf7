"""The files that the manual's reader is taken to have: videos, models and calibrations."""

import shutil
import subprocess
from pathlib import Path

import cv2
import numpy as np

from manual import ROOT
from models import Job

EXAMPLES = ROOT / "pipelines/examples"
DETECTOR_LABELS = {"names": "{0: 'person', 1: 'car'}"}
# Each is the shape of a model's input, and those of its outputs.
MODELS = {
    "yolo11n.onnx": ([1, 3, 640, 640], {"output0": [1, 6, 100]}, DETECTOR_LABELS),
    "detector.onnx": ([2, 3, 640, 640], {"output0": [2, 6, 100]}, DETECTOR_LABELS),
    "segmenter.onnx": ([1, 3, 512, 512], {"scores": [1, 3, 64, 64]}, {}),
    "vehicle-type.onnx": ([8, 3, 224, 224], {"scores": [8, 5]}, {}),
    "models/detr.onnx": ([1, 3, 608, 800], {"logits": [1, 10, 3], "boxes": [1, 10, 4]}, {}),
}


def make_model(path: Path, takes: list[int], gives: dict[str, list[int]], notes: dict[str, str]) -> None:
    ports = ", ".join(f"float{shape} {name}" for name, shape in gives.items())
    nodes = " ".join(f"{name} = Identity(held_{name})" for name in gives)
    zeros = {f"held_{name}": np.zeros(shape, np.float32) for name, shape in gives.items()}
    Job(path.parent).model(f"(float{takes} picture) => ({ports}) {{ {nodes} }}", notes, **zeros)
    (path.parent / "model.onnx").rename(path)


def make(folder: Path) -> None:
    for name in ("models", "photos"):
        (folder / name).mkdir()
    for name, model in MODELS.items():
        make_model(folder / name, *model)
    (folder / "models/detr.txt").write_text("person\ncar\n")
    cv2.imwrite(str(folder / "photos/1.png"), np.zeros((48, 64, 3), np.uint8))

    film = ["ffmpeg", "-v", "error", "-f", "lavfi", "-i", "testsrc=1280x720", "-frames:v", "2", "-pix_fmt", "yuv420p"]
    subprocess.run([*film, folder / "clip.mp4"], check=True)
    for name in ("shop", "front", "rear"):
        shutil.copy(folder / "clip.mp4", folder / f"{name}.mp4")
    (folder / "frames.raw").write_bytes(bytes(1920 * 1080 * 2))
    (folder / "boxes.jsonl").write_text('{"boxes":[{"x0":1,"y0":2,"x1":50,"y1":90,"score":0.9}]}\n')
    (folder / "t.log").write_text("RAM 2000/7620MB CPU [10%@1510] GR3D_FREQ 20% VDD_IN 5000mW/5000mW\n")

    shutil.copy(EXAMPLES / "lens.yaml", folder)
    shutil.copy(EXAMPLES / "rig.yaml", folder / "camchain.yaml")
    shutil.copytree(EXAMPLES / "simulation", folder / "pipelines/examples/simulation")
