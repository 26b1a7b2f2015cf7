"""Runs under the emulator, and prints the fewest instructions that OpenCV needs for each job or row that is named."""

import json
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from job import JOB_NAMES, load_job
from opencv_peer import prepare_opencv, random_frame
from opencv_rows import ways_of
from opencv_stages import builders
from rows import ROWS


def instructions_so_far() -> int:
    os.getppid()
    return int(Path(os.environ["COUNT_FILE"]).read_text())


def count(function: Callable[[], object]) -> int:
    """Of its second call, less those of the counting."""
    function()
    first = instructions_so_far()
    second = instructions_so_far()
    function()
    return instructions_so_far() - second - (second - first)


def count_job(name: str) -> int:
    job = load_job(name)
    totals = []
    for channels in job.channels:
        image = random_frame(job.source, np.random.default_rng(0))
        total = 0
        for build in builders(job, channels):
            counted = {way: count(partial(way, image)) for way in build(image).values()}
            best = min(counted, key=counted.__getitem__)
            total += counted[best]
            image = best(image)
        totals.append(total)
    return min(totals)


def count_row(name: str, folder: Path) -> int:
    row = next(row for row in ROWS if row.name == name)
    inputs = [np.load(folder / f"{format}-{index}.npy") for index, format in enumerate(row.formats)]
    return min(count(partial(way, *inputs, way(*inputs, None))) for way in ways_of(row, inputs[0]).values())


if __name__ == "__main__":
    prepare_opencv()
    folder, *names = sys.argv[1:]
    print(json.dumps({name: count_job(name) if name in JOB_NAMES else count_row(name, Path(folder)) for name in names}))
