#!/usr/bin/env python3
"""Times the jobs at other sizes, from other sources, with more cameras and on two threads, as Markdown tables."""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from command import CommandError, run
from job import JOBS_FOLDER, Job, Table, load_job

JOBS = ("nv12-tensor", "raw-tensor", "rectify", "edges", "detile")
SIZES = {"VGA": [640, 480], "720p": [1280, 720], "1080p": [1920, 1080], "4K": [3840, 2160], "8K": [7680, 4320]}
CAMERAS = (1, 4, 16)
# A shared CPU slows down for seconds at a time, so there each case gets its best of several turns.
TURNS = {"cpu": 5, "gpu": 1}
FISHEYE = """image_width: 1920
image_height: 1080
distortion_model: equidistant
camera_matrix: {rows: 3, cols: 3, data: [900, 0, 950, 0, 900, 545, 0, 0, 1]}
distortion_coefficients: {rows: 1, cols: 4, data: [-0.04, 0.01, -0.003, 0.0004]}
"""
# Each is a job, and what is changed in its source.
VARIANTS: dict[str, tuple[str, Table]] = {
    "nv12-tensor, pitch of 2048": ("nv12-tensor", {"pitch": 2048}),
    "nv12-tensor, pitch of 1922": ("nv12-tensor", {"pitch": 1922}),
    "nv12-tensor, from YUYV": ("nv12-tensor", {"format": "yuyv"}),
    "nv12-tensor, from block-linear": ("nv12-tensor", {"layout": "block-linear", "block_height": 16}),
    "raw-tensor, GBRG": ("raw-tensor", {"format": "bayer-gbrg10"}),
    "raw-tensor, packed BGGR of 12 bits": ("raw-tensor", {"format": "bayer-bggr12p"}),
    "rectify, fisheye": ("rectify", {"calibration": "fisheye.yaml"}),
    "rectify, 1918x1078": ("rectify", {"size": [1918, 1078]}),
    "edges, 3838x2159": ("edges", {"size": [3838, 2159]}),
}


def inline(table: Table) -> str:
    return "{ " + ", ".join(f"{key} = {json.dumps(value)}" for key, value in table.items()) + " }"


def pipeline(job: Job, changes: Table, cameras: int = 1, side: int = 640) -> str:
    """The job with other keys in its source, and a letterbox of this side if it has one."""
    source = {"calibration": str(JOBS_FOLDER / "lens.yaml"), "calibration_fit": "scale", **job.source, **changes}
    stages = [
        {key: value for key, value in stage.items() if key not in ("calibration", "source_size")}
        for stage in job.stages
    ]
    stages = [{**stage, "size": [side, side]} if stage["op"] == "letterbox" else stage for stage in stages]
    tables: dict[str, list[Table]] = {"source": [], "stage": [], "sink": []}
    for camera in range(cameras):
        tables["source"].append({**source, "name": f"{camera}-0"})
        for index, stage in enumerate(stages):
            tables["stage"].append({**stage, "input": f"{camera}-{index}", "name": f"{camera}-{index + 1}"})
        tables["sink"].append({"uri": "null:", "input": f"{camera}-{len(stages)}"})
    return "".join(f"{kind} = [{', '.join(map(inline, rows))}]\n" for kind, rows in tables.items())


class Timer:
    def __init__(self, binary: str, engine: str, scratch: Path) -> None:
        self._command, self._scratch = [binary, "bench", "--engine", engine, "--json", "--repeat", "5"], scratch
        self._turns = TURNS[engine]
        (scratch / "fisheye.yaml").write_text(FISHEYE)

    def times_us(self, texts: list[str], threads: tuple[int, ...] = (1,)) -> list[float]:
        """Of every text on the first count of threads, then on the next."""
        turns = [[time for count in threads for time in self._turn(texts, count)] for _ in range(self._turns)]
        return [min(times) for times in zip(*turns, strict=True)]

    def _turn(self, texts: list[str], threads: int) -> list[float]:
        paths = [self._scratch / f"{index}.toml" for index in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text)
        rest, times = run([*self._command, "--threads", str(threads), *map(str, paths)]), []
        while rest := rest.lstrip():
            report, end = json.JSONDecoder().raw_decode(rest)
            times.append(report["median_us"])
            rest = rest[end:]
        return times


def table(title: str, columns: list[str], rows: list[str], figures: list[float]) -> str:
    cells = [f"{figure:.3g}" if figure < 100 else f"{figure:.0f}" for figure in figures]
    lines = [" | ".join([name, *cells[index * len(columns) :][: len(columns)]]) for index, name in enumerate(rows)]
    return "".join(f"| {line} |\n" for line in [" | ".join([title, *columns]), "---" + " | --:" * len(columns), *lines])


def tables(timer: Timer, engine: str) -> Iterator[str]:
    jobs = {name: load_job(name) for name in JOBS}
    cases = [(job, size) for job in jobs.values() for size in SIZES.values()]
    # Every size divides by 2.5, so that each does the same work for a pixel.
    times = timer.times_us([pipeline(job, {"size": size}, side=size[0] * 2 // 5) for job, size in cases])
    per_pixel = [1e6 * time / size[0] / size[1] for time, (_, size) in zip(times, cases, strict=True)]
    yield table("µs for a million pixels", list(SIZES), list(jobs), per_pixel)

    times = timer.times_us([pipeline(jobs["nv12-tensor"], {}, count) for count in CAMERAS])
    per_camera = [time / count for time, count in zip(times, CAMERAS, strict=True)]
    yield table("µs for each camera", list(map(str, CAMERAS)), ["nv12-tensor"], per_camera)

    times = timer.times_us(
        [pipeline(jobs[name], change) for name, changes in VARIANTS.values() for change in ({}, changes)]
    )
    ratios = [changed / plain for plain, changed in zip(times[::2], times[1::2], strict=True)]
    yield table("Variant", ["Time, as a multiple of the job's"], list(VARIANTS), ratios)

    if engine == "cpu":
        pairs = [timer.times_us([pipeline(job, {})], threads=(1, 2)) for job in jobs.values()]
        yield table("Job", ["Speed on two threads"], list(jobs), [one / two for one, two in pairs])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the planeflow executable")
    parser.add_argument("--engine", choices=("cpu", "gpu"), required=True)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for text in tables(Timer(arguments.binary, arguments.engine, Path(scratch)), arguments.engine):
            print(text, flush=True)


if __name__ == "__main__":
    try:
        main()
    except (CommandError, OSError) as error:
        sys.exit(f"scaling.py: {error}")
