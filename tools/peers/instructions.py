#!/usr/bin/env python3
"""Counts the instructions that an aarch64 build needs for a frame on one thread, under QEMU, as a Markdown table.

A count is not a time: it knows nothing of caches, or of what an instruction costs.
"""

import argparse
import json
import re
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from command import CommandError
from emulator import Emulator
from frames import barrel_map, frame
from hot_loops import modelled_cycles
from job import JOB_NAMES, frame_shape, load_job
from rows import MAP_FILE, ROWS

HERE = Path(__file__).resolve().parent
RECORD = HERE / "arm/instructions.json"
MOST_GROWTH = 1.05
#: Two runs differ by this many frames, which leaves out the start.
FRAMES = 2
#: The frames before those. A run searches a sensor's first 8 for a wrong `shift`, which a stage alone has none of.
SKIPPED = {"job": 8, "row": 1}

Blocks = Counter[tuple[int, int]]


class Ours:
    def __init__(self, binary: Path, emulator: Emulator, folder: Path) -> None:
        self._binary = binary
        self._emulator = emulator
        self._folder = folder

    def _film(self, name: str, pixels: np.ndarray, kind: str) -> Path:
        (self._folder / name).write_bytes(pixels.tobytes() * (SKIPPED[kind] + FRAMES))
        return self._folder / name

    def prepare(self, name: str) -> list[str]:
        """The arguments that run a job or a row."""
        if name in JOB_NAMES:
            job = load_job(name)
            shape, dtype, most = frame_shape(job.source)
            noise: np.ndarray = np.random.default_rng(0).integers(0, most + 1, shape).astype(dtype)
            return [str(job.path), "--input", str(self._film(f"{name}.raw", noise, "job"))]
        row = next(row for row in ROWS if row.name == name)
        inputs = [self._folder / f"{format}-{index}.raw" for index, format in enumerate(row.formats)]
        for index, (path, format) in enumerate(zip(inputs, row.formats, strict=True)):
            if not path.exists():
                np.save(path.with_suffix(".npy"), frame(None, format, index))
                self._film(path.name, frame(None, format, index), "row")
        if "map" in row.stage:
            np.save(self._folder / MAP_FILE, barrel_map())
        path = self._folder / f"{name.replace('/', '_')}.toml"
        path.write_text(row.pipeline(inputs, Path("null:")))
        return [str(path)]

    def count(self, arguments: list[str]) -> tuple[float, Blocks]:
        """A frame's instructions, and the runs of each block in all the frames that are counted."""
        command = [str(self._binary), "run", *arguments, "--engine", "cpu", "--threads", "1", "--no-cache", "--frames"]
        skipped = SKIPPED["job" if "--input" in arguments else "row"]
        short, long = (self._emulator.count([*command, str(frames)]) for frames in (skipped, skipped + FRAMES))
        return (long.instructions - short.instructions) / FRAMES, long.blocks - short.blocks


def count_opencv(emulator: Emulator, root: Path, folder: Path, names: list[str]) -> dict[str, int]:
    command = [str(root / "usr/bin/python3"), "-B", str(HERE / "instructions_peer.py"), str(folder), *names]
    variables = {"PYTHONPATH": str(root / "wheels"), "PYTHONHOME": str(root / "usr"), "OPENBLAS_NUM_THREADS": "1"}
    return dict(json.loads(emulator.count(command, root, **variables).output))


def grown(counts: dict[str, float]) -> list[str]:
    recorded = json.loads(RECORD.read_text())
    return [
        f"{name} needs {count / 1e6:.2f} million, where {RECORD.name} has {recorded[name] / 1e6:.2f}"
        for name, count in counts.items()
        if count > MOST_GROWTH * recorded[name]
    ]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="an aarch64 planeflow")
    parser.add_argument("--stages", metavar="PATTERN", help="count the stages alone whose rows match, and not the jobs")
    parser.add_argument(
        "--opencv", type=Path, metavar="DIR", help="count OpenCV too, from a folder of arm/fetch-python"
    )
    parser.add_argument("--cycles", action="store_true", help="add llvm-mca's cycles for a Cortex-A78")
    record = parser.add_mutually_exclusive_group()
    record.add_argument("--check", action="store_true", help=f"fail if a job needs 5%% more than {RECORD.name} has")
    record.add_argument("--record", action="store_true", help="write the jobs' counts there")
    arguments = parser.parse_args()
    if arguments.stages is not None and (arguments.check or arguments.record):
        parser.error("only the jobs' counts are recorded")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    names = [name for name in JOB_NAMES if not load_job(name).is_copy]
    if arguments.stages is not None:
        names = [row.name for row in ROWS if re.search(arguments.stages, row.name)]
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(2) as pool:
        folder = Path(scratch)
        emulator = Emulator(folder)
        ours = Ours(arguments.binary, emulator, folder)
        runs = [ours.prepare(name) for name in names]
        peer = arguments.opencv and pool.submit(count_opencv, emulator, arguments.opencv.resolve(), folder, names)
        counted = dict(zip(names, pool.map(ours.count, runs), strict=True))
        print("| Millions a frame | planeflow | OpenCV | Times as few | Modelled cycles |\n|---|--:|--:|--:|--:|")
        for name, (count, blocks) in counted.items():
            theirs = f"{peer.result()[name] / 1e6:.2f} | {peer.result()[name] / count:.2f}" if peer else "|"
            cycles = ""
            if arguments.cycles:
                cycles = f"{modelled_cycles(arguments.binary, blocks, folder) / FRAMES / 1e6:.2f}"
            print(f"| {name} | {count / 1e6:.2f} | {theirs} | {cycles} |", flush=True)
    counts = {name: count for name, (count, _) in counted.items()}
    if arguments.record:
        RECORD.write_text(json.dumps({name: int(round(count, -3)) for name, count in counts.items()}, indent=2) + "\n")
    if arguments.check and (faults := grown(counts)):
        sys.exit("\n".join([*faults, "find what grew, or accept it with --record"]))


if __name__ == "__main__":
    try:
        main()
    except (CommandError, OSError) as error:
        sys.exit(f"instructions.py: {error}")
