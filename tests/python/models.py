"""Small ONNX models with planted answers, and pipelines around them."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime

from conftest import BINARY

LIBRARY = next((Path(onnxruntime.__file__).parent / "capi").glob("libonnxruntime.so*"))
RANDOM = np.random.default_rng(8)
SOURCE = "uri = 'pattern:', format = 'rgb8', size = [400, 200], frames = 1"
# Halves the source, and puts it 50 rows down.
BEFORE = ["op = 'letterbox', size = [200, 200]", "op = 'tensor'", "op = 'infer', model = 'model.onnx'"]
EDGES = ["x0", "y0", "x1", "y1"]


class Job:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def model(self, graph: str, notes: dict[str, str] | None = None, **constants: np.ndarray) -> None:
        model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> model {graph}')
        model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in constants.items())
        onnx.helper.set_model_props(model, notes or {})
        onnx.save(model, self.folder / "model.onnx")

    def giving(self, *outputs: np.ndarray, notes: dict[str, str] | None = None, **named: np.ndarray) -> None:
        """A model that gives these for its one picture, whatever that shows."""
        arrays = {f"out{index}": array for index, array in enumerate(outputs)} | named
        kinds = {name: "int64" if array.dtype == np.int64 else "float" for name, array in arrays.items()}
        ports = ", ".join(f"{kinds[name]}{[1, *array.shape]} {name}" for name, array in arrays.items())
        nodes = " ".join(f"{name} = Identity(held_{name})" for name in arrays)
        held = {f"held_{name}": it[None].astype(kinds[name].replace("float", "f4")) for name, it in arrays.items()}
        self.model(f"(float[1, 3, 200, 200] picture) => ({ports}) {{ {nodes} }}", notes, **held)

    def run(
        self,
        *stages: str,
        sink: str = "out.jsonl",
        sources: tuple[str, ...] = (SOURCE,),
        command: str = "run",
        library: Path | str = LIBRARY,
        extra: str = "",
    ) -> subprocess.CompletedProcess:
        tables = {"source": sources, "stage": stages, "sink": [f"uri = '{sink}'"]}
        lines = (f"{kind} = [{', '.join(f'{{ {keys} }}' for keys in rows)}]\n" for kind, rows in tables.items())
        (self.folder / "job.toml").write_text("".join(lines) + extra)
        environment = {**os.environ, "ORT_DYLIB_PATH": str(library)}
        arguments = [BINARY, *command.split(), "job.toml"]
        return subprocess.run(arguments, cwd=self.folder, env=environment, capture_output=True, text=True, timeout=120)

    def line(self, *stages: str, **options: object) -> dict:
        ran = self.run(*stages, **options)
        assert ran.returncode == 0, ran.stderr
        return json.loads((self.folder / "out.jsonl").read_text())

    def array(self, *stages: str, **options: object) -> np.ndarray:
        ran = self.run(*stages, sink="out.npy", **options)
        assert ran.returncode == 0, ran.stderr
        return np.load(self.folder / "out.npy")[0]

    def refusal(self, *stages: str, **options: object) -> str:
        for earlier in self.folder.glob("out*"):
            earlier.unlink()
        ran = self.run(*stages, **options)
        assert ran.returncode == 1 and "panicked" not in ran.stderr and not list(self.folder.glob("out*")), ran
        return ran.stderr


def random_boxes(count: int) -> np.ndarray:
    """Centres and sizes, inside the letterboxed picture."""
    return RANDOM.uniform([30, 75, 10, 10], [170, 125, 50, 40], (count, 4))


def corners(boxes: np.ndarray) -> np.ndarray:
    return np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2])


def softmax(logits: np.ndarray) -> np.ndarray:
    return np.exp(logits) / np.exp(logits).sum(-1, keepdims=True)
