#!/usr/bin/env python3
"""Times calls of the installed Python module by the wall clock, beside its peers in the same process."""

import argparse
import sys
from collections.abc import Callable, Iterable
from itertools import cycle
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np
import planeflow
from planeflow import ops

from command import run_for_json
from job import load_job
from opencv_peer import fastest_chain, prepare_opencv, random_frames, run_chain

JOB = Path(__file__).parent / "jobs/nv12-tensor.toml"
ROUNDS = 9
CALLS = 300

#: Gives the microseconds of one call.
Timer = Callable[[], float]


def timer(call: Callable[[], object], finish: Callable[[], object] = lambda: None) -> Timer:
    """Each result is kept until the next is there, as a loop's variable keeps it."""

    def time() -> float:
        kept = [call()]
        finish()
        start = perf_counter()
        for _ in range(CALLS):
            kept[0] = call()
        finish()
        return 1e6 * (perf_counter() - start) / CALLS

    return time


def print_table(title: str, timers: dict[str, Timer]) -> None:
    """They take turns, and the first is ours."""
    rounds = np.array([[time() for time in timers.values()] for _ in range(ROUNDS)])
    print(f"| {title} | µs a call | As a multiple of the first |\n|---|--:|--:|")
    for name, times in zip(timers, rounds.T, strict=True):
        print(f"| {name} | {median(times):.1f} | {median(times / rounds[:, 0]):.2f} |")
    print()


def resident_mebibytes() -> float:
    return int(Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0]) / 1024


def print_memory(call: Callable[[], object]) -> None:
    levels = []
    for calls in (10_000, 1_000_000):
        for _ in range(calls):
            call()
        levels.append(resident_mebibytes())
    print(f"Resident memory is {levels[0]:.1f} MiB before a million calls, and {levels[1]:.1f} after.")


def on_cpu() -> None:
    job = load_job(JOB.stem)
    setup = prepare_opencv()
    frames = random_frames(job.source)
    pipeline = planeflow.load(JOB, engine="cpu", threads=1)
    chain = fastest_chain(job, frames)
    bench = [sys.executable, "-m", "planeflow", "bench", str(JOB), "--engine", "cpu", "--threads", "1", "--json"]
    timers = {
        "planeflow": timer(lambda: pipeline(next(frames))),
        "planeflow bench": lambda: float(run_for_json([*bench, "--repeat", "3"])["median_us"]),
        "OpenCV": timer(lambda: run_chain(chain, next(frames))),
    }
    print_table(f"nv12-tensor on {setup}", timers)
    small = np.zeros((8, 8), np.uint8)
    mask = planeflow.build(ops.threshold(ops.source(), above=9), engine="cpu")
    timers = {"A pipeline": timer(lambda: mask(small)), "A stage alone": timer(lambda: ops.threshold(small, above=9))}
    print_table("A frame of 64 pixels", timers)
    print_memory(lambda: mask(small))


def on_gpu() -> None:
    import torch

    from call_peers import Call, cvcuda_call, cvcuda_fresh_call, kornia_call

    def bare(format: str) -> Call:
        return planeflow.load(JOB, device="cuda", settings={"source.format": format})

    def ours(format: str) -> Call:
        pipeline = bare(format)
        return lambda frame: torch.from_dlpack(pipeline(frame))

    def on(call: Call, frames: Iterable[object]) -> Timer:
        return timer(map(call, cycle(frames)).__next__, torch.cuda.synchronize)

    def timers(format: str, frames: torch.Tensor) -> dict[str, Timer]:
        # CV-CUDA gets the axes that it wants, made beforehand.
        batches = frames.reshape(len(frames), 1, *frames.shape[1:3], -1)
        return {
            "planeflow, and from_dlpack": on(ours(format), frames),
            "planeflow alone": on(bare(format), frames),
            "CV-CUDA, and from_dlpack": on(cvcuda_fresh_call(format == "nv12"), batches),
            "CV-CUDA into one tensor": on(cvcuda_call(format == "nv12"), batches),
        }

    nv12 = torch.randint(0, 256, (34, 1620, 1920), dtype=torch.uint8, device="cuda")
    rgb = torch.randint(0, 256, (17, 1080, 1920, 3), dtype=torch.uint8, device="cuda")
    host = nv12.cpu().numpy().reshape(len(nv12), -1)
    print_table(f"NV12 on the {torch.cuda.get_device_name()}", timers("nv12", nv12))
    print_table("RGB on the GPU", timers("rgb8", rgb) | {"kornia-rs, and from_dlpack": on(kornia_call(False), rgb)})
    print_table("NV12 on the host", {"planeflow": on(ours("nv12"), host), "kornia-rs": on(kornia_call(True), host)})
    print_memory(map(ours("nv12"), cycle(nv12)).__next__)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", choices=("cpu", "gpu"))
    on_gpu() if parser.parse_args().engine == "gpu" else on_cpu()
