"""What the Python module needs CI's other tools for: its generated part, its types, and models."""

import inspect
import subprocess
import sys
from pathlib import Path

import numpy as np
import planeflow
from planeflow import ops

from conftest import BINARY
from models import Job
from test_tutorial import ROOT


def test_the_stages_functions_are_those_of_the_catalogue() -> None:
    schema = subprocess.run([BINARY, "schema"], check=True, stdout=subprocess.PIPE).stdout
    made = subprocess.run([sys.executable, ROOT / "python/generate_ops.py"], input=schema, stdout=subprocess.PIPE)
    cure = "planeflow schema | python python/generate_ops.py >python/planeflow/ops.py"
    assert made.stdout == (ROOT / "python/planeflow/ops.py").read_bytes(), cure


def test_all_that_is_public_has_a_docstring() -> None:
    public = [getattr(planeflow, name) for name in planeflow.__all__ if name != "__version__"]
    members = [it for owner in public for name, it in vars(owner).items() if not name.startswith("_")]
    ours = [it for it in members if inspect.isfunction(it) and it is not ops.apply]
    assert len(ours) > 90 and [it for it in public + ours if not it.__doc__] == []


def test_a_type_checker_knows_the_stages(tmp_path: Path) -> None:
    lines = [
        "import numpy, planeflow",
        "from planeflow import ops",
        "node: planeflow.Node = ops.gaussian(ops.source(), size=5, every=2)",
        "array: numpy.ndarray = ops.gaussian(numpy.zeros((4, 4)), sigma=(1.0, 2.0))",
        "text: str = ops.gaussian(node)",
        "ops.flip(node, direction='up')",
        "ops.resize(node)",
        "planeflow.build(node, engine='npu')",
    ]
    (tmp_path / "user.py").write_text("\n".join(lines))
    cache = f"--cache-dir={ROOT}/target/mypy"
    said = subprocess.run(["mypy", cache, "user.py"], cwd=tmp_path, stdout=subprocess.PIPE, text=True).stdout
    assert {line.split(":")[1] for line in said.splitlines() if ": error:" in line} == {"5", "6", "7", "8"}, said
    subprocess.run([sys.executable, "-m", "mypy.stubtest", "planeflow._native"], cwd=tmp_path, check=True)


def test_a_models_outputs_are_arrays_by_name_and_its_boxes_have_labels(tmp_path: Path) -> None:
    scores = np.arange(6, dtype=np.float32).reshape(2, 3)
    Job(tmp_path).giving(scores=scores, counts=np.array([7, -8]))
    tensor = ops.tensor(np.zeros((200, 200, 3), np.uint8))
    given = ops.infer(tensor, model=tmp_path / "model.onnx")
    assert given["scores"].tolist() == [scores.tolist()] and given["counts"].tolist() == [[7, -8]]

    head = np.zeros((6, 20), np.float32)
    head[:, 0] = [50, 60, 20, 40, 0.1, 0.9]
    Job(tmp_path).giving(head)
    outputs = ops.infer(ops.tensor(ops.source()), model=tmp_path / "model.onnx")
    found = planeflow.build(ops.boxes(outputs, layout="yolo", labels=["cat", "horse"]))(np.zeros((200, 200, 3), "u1"))
    assert found.array[["x0", "y1", "class", "label"]].tolist() == [(40, 80, 1, "horse")] and found[0]["score"] == 0.9


def test_onnx_runtime_is_found_in_an_environment_that_was_not_activated(tmp_path: Path) -> None:
    Job(tmp_path).giving(np.ones(2, np.float32))
    call = "print(planeflow.ops.infer(numpy.zeros((3, 200, 200), 'f4'), model='model.onnx'))"
    command = [sys.executable, "-c", f"import numpy, planeflow; {call}"]
    assert subprocess.run(command, cwd=tmp_path, env={}, stdout=subprocess.PIPE, check=True).stdout == b"[[1. 1.]]\n"
