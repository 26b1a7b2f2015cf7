#!/usr/bin/env python3
"""Reads the GPU's own counters for each job with Nsight Compute, and prints a Markdown table.

The caches are emptied before each launch, so every byte that a kernel needs shows as read from memory. With kornia-rs
installed, its fused kernel is measured in the same way, beside ours made to write its padding too.
"""

import argparse
import csv
import importlib.util
import statistics
import sys
import tempfile
from pathlib import Path

from command import CommandError, run
from job import JOB_NAMES, load_job

SECTOR_BYTES = 32
TIME, READ, WRITTEN = "gpu__time_duration.sum", "dram__bytes_read.sum", "lts__t_sectors_srcunit_tex_op_write.sum"
KORNIA = """
import kornia_rs, numpy
stage = kornia_rs.Preprocessor(mode="letterbox", format="nv12", mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225),
                               pad_value=114, stream=kornia_rs.cuda.Stream.default())
frame = numpy.random.default_rng(0).integers(0, 256, 1920 * 1620, numpy.uint8)
output = stage.alloc_output({side}, {side})
for _ in range(9):
    stage.run(frame, 1920, 1080, {side}, {side}, out=output)
"""


def counters(command: list[str]) -> dict[str, float]:
    """The medians of five launches. The GPU's clocks are left alone."""
    options = ["--clock-control", "none", "--launch-skip", "2", "--launch-count", "5", "--kill", "yes"]
    output = run(["ncu", *options, "--csv", "--print-units", "base", "--metrics", f"{TIME},{READ},{WRITTEN}", *command])
    rows = list(csv.DictReader(line for line in output.splitlines() if line.startswith('"')))
    if not rows:
        raise CommandError(f"ncu measured no kernel of {command[:3]}:\n{output}")
    return {
        name: statistics.median(
            float(row["Metric Value"].replace(",", "")) for row in rows if row["Metric Name"] == name
        )
        for name in (TIME, READ, WRITTEN)
    }


def commands(binary: str, scratch: Path) -> dict[str, list[str]]:
    def bench(path: Path) -> list[str]:
        return [binary, "bench", str(path), "--engine", "gpu", "--repeat", "1"]

    found = {name: bench(load_job(name).path) for name in JOB_NAMES}
    if importlib.util.find_spec("kornia_rs"):
        for job in map(load_job, ("nv12-tensor", "nv12-tensor-512")):
            # Padding that is moved afterwards cannot be written once for all frames.
            path, flip = scratch / job.path.name, '[[stage]]\nop = "flip"\ndirection = "vertical"\n\n[[sink]]'
            path.write_text(job.path.read_text().replace("[[sink]]", flip))
            found[f"{job.name}, with its padding"] = bench(path)
            found[f"{job.name}, by kornia-rs"] = [sys.executable, "-c", KORNIA.format(side=job.stages[1]["size"][0])]
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the planeflow executable")
    with tempfile.TemporaryDirectory() as scratch:
        print("| Job | Cold launch (µs) | Read from DRAM (MB) | Written (MB) |\n|---|--:|--:|--:|")
        for name, command in commands(parser.parse_args().binary, Path(scratch)).items():
            found = counters(command)
            figures = [found[TIME] / 1e3, found[READ] / 1e6, found[WRITTEN] * SECTOR_BYTES / 1e6]
            print(f"| {name} | {' | '.join(f'{figure:.2f}' for figure in figures)} |", flush=True)


if __name__ == "__main__":
    try:
        main()
    except (CommandError, OSError) as error:
        sys.exit(f"traffic.py: {error}")
