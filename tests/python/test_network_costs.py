"""What plans, profiles and simulations say of a network."""

import json
from pathlib import Path

import numpy as np
import pytest

from models import Job

CAMERA = ("uri = 'pattern:', format = 'rgb8', size = [320, 320], fps = 10",)
INFER = "op = 'infer', model = 'model.onnx'"
SIM = "sim --board orin-nano-8 --seconds 5"


@pytest.fixture
def job(tmp_path: Path) -> Job:
    """A model of 4 billion multiply-adds, whose layers are of 26 MB."""
    job = Job(tmp_path)
    nodes = "a = Conv<pads = [1, 1, 1, 1]>(picture, first) b = Conv<pads = [1, 1, 1, 1]>(a, second)"
    weights = {"first": np.ones((64, 3, 3, 3), "f4"), "second": np.ones((64, 64, 3, 3), "f4")}
    ports = "(float[1, 3, 320, 320] picture) => (float[1, 64] out)"
    job.model(f"{ports} {{ {nodes} out = ReduceMean<axes = [2, 3], keepdims = 0>(b) }}", **weights)
    return job


def simulated(job: Job, keys: str, extra: str = "", board: str = SIM) -> tuple[int, dict, dict]:
    stages = ["op = 'tensor'", INFER + keys, "op = 'top-k'"]
    ran = job.run(*stages, sources=CAMERA, command=f"{board} --json", extra=extra)
    results = json.loads(ran.stdout)
    return ran.returncode, results, next(step for step in results["steps"] if step["runner"])


def test_a_models_time_lands_on_its_engine_and_in_the_latency(job: Job) -> None:
    costs = []
    for keys, engine in [(", provider = 'cpu'", "cpu"), ("", "gpu"), (", fp16 = true", "gpu")]:
        _, results, step = simulated(job, keys)
        loads = {load["resource"]: load["share"] for load in results["loads"]}
        least, most = step["cost_range_ms"]
        assert step["engine"] == engine and least < step["cost_ms"] < most
        assert results["sinks"][0]["latency_ms"]["p50"] > step["cost_ms"]
        assert loads[engine] > min(0.9, 0.009 * step["cost_ms"])
        assert 78e6 < results["memory_bytes"] < 200e6
        costs.append(step["cost_ms"])
    # Six cores at 1.5 GHz can do at most 72 billion a second.
    assert costs[0] > 4000 / 72 and costs == sorted(costs, reverse=True)


def test_a_verdict_on_an_estimate_has_its_range_and_is_met_only_over_all_of_it(job: Job) -> None:
    def judged(limit: float, cost: str = "") -> tuple[int, dict]:
        code, results, _ = simulated(job, ", fp16 = true", f"[budget]\np99_latency_ms = {limit}\n{cost}")
        return code, results["budgets"][0]

    code, verdict = judged(1000)
    least, most = verdict["range"]
    assert code == 0 and least < verdict["value"] < most
    inside = (verdict["value"] + most) / 2
    assert judged(inside)[0] == 3
    stages = ["op = 'tensor'", f"{INFER}, fp16 = true", "op = 'top-k'"]
    budget = f"[budget]\np99_latency_ms = {inside}"
    said = job.run(*stages, sources=CAMERA, command=SIM, extra=budget)
    assert "by an estimate of the network" in said.stderr and "may be over" in said.stderr
    sized = job.run(*stages, sources=CAMERA, command="sim --boards orin-nano-8 --seconds 5", extra=budget)
    assert sized.returncode == 3 and "maybe" in sized.stdout and "no board is sure to fit" in sized.stderr
    code, verdict = judged(inside, "[[cost]]\nof = 'infer'\nms = 0.5")
    assert (code, verdict["range"]) == (0, None)


@pytest.mark.parametrize(
    ("keys", "command", "words"),
    [(", fp16 = true, dla = 0", SIM, "DLA"), ("", "sim --board tx2", "nothing is known of networks on tx2")],
)
def test_with_no_basis_there_is_no_verdict(job: Job, keys: str, command: str, words: str) -> None:
    said = job.refusal("op = 'tensor'", INFER + keys, "op = 'top-k'", sources=CAMERA, command=command)
    assert words in said and "tune --costs" in said


def test_a_memory_budget_counts_the_model(job: Job) -> None:
    said = job.refusal("op = 'tensor'", INFER, "op = 'top-k'", sources=CAMERA, command="plan --memory-budget 40MiB")
    assert '"infer" takes the memory past' in said


def test_with_one_frame_in_flight_a_files_frames_do_not_queue(job: Job) -> None:
    sources = (CAMERA[0].replace("fps = 10", "frames = 6"),)
    ran = job.run("op = 'tensor'", INFER, "op = 'top-k'", sources=sources, command="run --in-flight 1 --profile report")
    assert ran.returncode == 0, ran.stderr
    frames = json.loads((job.folder / "report/profile.json").read_text())["timeline"]
    pushed = [frame["spans"][0]["end_ns"] for frame in frames]
    delivered = [frame["spans"][-1]["start_ns"] for frame in frames]
    assert len(frames) == 6 and all(later >= earlier for later, earlier in zip(pushed[1:], delivered, strict=False))


def test_a_report_folds_inner_passes_and_advises_only_on_the_model(job: Job) -> None:
    evened = ["op = 'convert', format = 'gray8'", "op = 'equalize'", "op = 'convert', format = 'rgb8'"]
    stages = ["op = 'white-balance'", *evened, "op = 'tensor'", f"{INFER}, provider = 'cpu'", "op = 'top-k'"]
    sources = (CAMERA[0].replace("fps = 10", "frames = 12"),)
    ran = job.run(*stages, sources=sources, command="run --engine cpu --profile report")
    assert all(name in ran.stderr and f"{name}/" not in ran.stderr for name in ("white-balance", "equalize"))
    assert "“infer”: it takes" in ran.stderr and "limited by the model" in ran.stderr
    profile = json.loads((job.folder / "report/profile.json").read_text())
    model = next(step for step in profile["steps"] if "runner" in step)
    assert profile["sinks"][0]["latency"]["min_ns"] > model["phases"]["execution"]["min_ns"]
    page = (job.folder / "report/report.html").read_text()
    assert '<tr class="pass"><th>equalize/' in page
    assert page.count("Run it on a GPU") == 1 and "Shrink the picture" not in page
