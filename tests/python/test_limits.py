"""Limits come before any allocation."""

import resource

import pytest

from jobs import Job, sink, source, stage

STAGES = [
    stage("warp-perspective", matrix=[[0.9, 0.1, 3], [-0.1, 1.1, 5], [1e-5, 2e-5, 1]]),
    stage("warp-affine", matrix=[[0.9, 0.1, 3], [-0.1, 1.1, 5]]),
    stage("resize", size=[100, 100]),
    stage("gaussian", size=5),
    stage("clahe"),
]


def within_512_mib() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (512 << 20, 512 << 20))


@pytest.mark.parametrize("engine", ["cpu", "gpu", "pva"])
@pytest.mark.parametrize("size", [[1920, 1080], [16384, 16384]])
@pytest.mark.parametrize("middle", STAGES, ids=lambda text: text.split('"')[1])
def test_planning_takes_little_memory(job: Job, middle: str, size: list[int], engine: str) -> None:
    text = source("pattern:", format="gray8", size=size) + middle + sink("null:")
    assert "peak" in job.run(text, "--engine", engine, "--board", "agx-orin-64", verb="plan", preexec_fn=within_512_mib)


@pytest.mark.parametrize("flags", [["run"], ["bench"], ["bench", "--real-frames"], ["tune"]])
def test_a_plan_that_cannot_fit_is_refused_before_anything_is_drawn(job: Job, flags: list[str]) -> None:
    cameras = [source("pattern:", name=f"c{index}", format="rgba16", size=[16384, 16384]) for index in range(64)]
    text = "".join(camera + stage("flip", direction="both") + sink("null:") for camera in cameras)
    assert "memory" in job.run(text, *flags[1:], verb=flags[0], code=1, preexec_fn=within_512_mib)
