"""The simulator against times that owners of an Orin Nano Super have published. docs/accuracy.md has the sources."""

import json
import re
from pathlib import Path

import numpy as np

from jobs import Job, sink, source, stage, table

BOARD = ["--board", "orin-nano-8-super"]
SIZES = [[640, 480], [1280, 720], [1920, 1080], [3840, 2160]]
SEPIA = [[0.393, 0.769, 0.189], [0.349, 0.686, 0.168], [0.272, 0.534, 0.131]]
# Milliseconds at each size, for kernels from RGB. The model was fitted to none of these.
HELD_OUT = [
    (stage("convert", format="gray8"), [None, 0.0444, 0.0922, 0.3473]),
    (stage("convert", format="nv12"), [0.0214, 0.0540, 0.1121, 0.4258]),
    (stage("convert", format="yuyv"), [0.0236, 0.0657, 0.1400, 0.5397]),
    (stage("color-matrix", matrix=SEPIA), [0.0241, 0.0631, 0.1345, 0.5158]),
]


def modelled_ms(job: Job, text: str, *flags: str) -> float:
    job.run(text + sink("null:"), *BOARD, "--seconds", "3", "--profile", "p", *flags, verb="sim")
    costs = json.loads(Path(job / "p/profile.json").read_text())["simulation"]["costs"]
    return sum(cost["alone_ns"] for cost in costs) / 1e6


def test_memory_bound_kernels_are_within_a_tenth_on_average(job: Job) -> None:
    errors = [
        modelled_ms(job, source("pattern:", format="rgb8", size=size, fps=30) + kernel) / published - 1
        for kernel, row in HELD_OUT
        for size, published in zip(SIZES, row, strict=True)
        if published
    ]
    print(np.round(errors, 3), np.abs(errors).mean())
    assert np.abs(errors).mean() < 0.1


def test_the_governor_slows_a_network_as_it_did_on_a_board(job: Job) -> None:
    # It took 3.96 ms at the full clock, and 8 to 11 at 306 to 408 MHz, at 60 frames a second.
    camera = source("pattern:", format="nv12", size=[1280, 720], fps=60)
    text = camera + stage("convert", format="rgb8", name="network") + table("cost", of="network", ms=3.96)
    assert modelled_ms(job, text) == 3.96 and 8 <= modelled_ms(job, text, "--governor") <= 11
    assert re.search("would run at (306|408) of 1020 MHz", job.run(text + sink("null:"), *BOARD, verb="sim"))
    assert "clocks:" not in job.run(text.replace("3.96", "15") + sink("null:"), *BOARD, verb="sim")
