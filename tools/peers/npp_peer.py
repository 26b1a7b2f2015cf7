"""Builds npp_peer.cu and runs jobs through it."""

import os
from pathlib import Path

import numpy as np

from command import run, run_for_json
from job import Job, Table, Timing, cell_gains, srgb_table, undistort_maps

SOURCE = Path(__file__).resolve().with_name("npp_peer.cu")
LIBRARIES = ("nppc", "nppial", "nppicc", "nppidei", "nppif", "nppig", "nppim", "nppist", "nppitc")


def nvcc(*arguments: str) -> str:
    compiler = [os.environ.get("NVCC", "nvcc"), "-O2", "-std=c++17"]
    return run([*compiler, *arguments, *(f"-l{library}" for library in LIBRARIES)])


def with_numbers(name: str, *numbers: float) -> str:
    return f"{name}={','.join(map(str, numbers))}"


class NppPeer:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._program = str(scratch / "npp_peer")
        nvcc("-arch=native", str(SOURCE), "-o", self._program)

    def describe(self) -> str:
        return "{device}; NPP {npp}, CUDA {cuda}".format_map(run_for_json([self._program]))

    def time(self, job: Job) -> Timing:
        source = with_numbers(job.source["format"], *job.source["size"])
        return Timing(**run_for_json([self._program, source, *map(self._argument, job.stages)]))

    def _argument(self, stage: Table) -> str:
        op: str = stage["op"]
        match op:
            case "levels":
                return with_numbers(op, stage["black"], *cell_gains(stage))
            case "color-matrix":
                return with_numbers(op, *np.ravel(stage["matrix"]))
            case "letterbox":
                return with_numbers(op, *stage["size"], stage["fill"])
            case "tensor":
                return with_numbers(op, *stage["mean"], *stage["std"])
            case "threshold":
                return with_numbers(op, stage["above"])
            case "gamma":
                return self._with_file(op, srgb_table().tobytes())
            case "undistort":
                return self._with_file(op, undistort_maps(stage).tobytes())
            case _:
                return op

    def _with_file(self, op: str, content: bytes) -> str:
        path = self._scratch / f"{op}.table"
        path.write_bytes(content)
        return f"{op}={path}"
