"""Prints the table of a whole detection job: planeflow beside the model alone and beside a Python loop.

It needs a GPU, and `pip install torch torchvision onnx onnxruntime-gpu cvcuda-cu13`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from command import CommandError, run, run_for_json
from detection_job import HEIGHT, SIDE, WIDTH, export, write_frames

PEER = [sys.executable, str(Path(__file__).with_name("detection_peer.py"))]
# For each number of cameras, the frames of each.
FRAMES = {1: 1200, 8: 300, 32: 80}
# The share of a run at either end that is not timed.
MARGIN = 0.1


@dataclass
class Figures:
    """For each frame of a camera."""

    wall_ms: float
    cpu_ms: float
    boxes: float


def pipeline(folder: Path, cameras: int) -> str:
    tables = []
    for camera in range(cameras):
        tables += [
            f"[[source]]\nname = 'camera-{camera}'\nuri = 'raw:frames'\nformat = 'nv12'\nsize = [{WIDTH}, {HEIGHT}]",
            f"[[stage]]\nname = 'rgb-{camera}'\ninput = 'camera-{camera}'\nop = 'convert'\nformat = 'rgb8'",
            f"[[stage]]\nname = 'box-{camera}'\nop = 'letterbox'\nsize = [{SIDE}, {SIDE}]\nfill = 114",
            f"[[stage]]\nname = 'tensor-{camera}'\nop = 'tensor'",
        ]
    inputs = [f"tensor-{camera}" for camera in range(cameras)]
    tables.append(f"[[stage]]\nop = 'infer'\nmodel = 'model-{cameras}.onnx'\nprovider = 'cuda'\ninputs = {inputs}")
    for camera in range(cameras):
        uri = f"out-{camera}.jsonl" if camera else "jsonl:-"
        tables += [
            f"[[stage]]\nname = 'boxes-{camera}'\ninput = 'infer'\nop = 'boxes'\nlayout = 'yolo'\nslot = {camera}",
            f"[[stage]]\nname = 'nms-{camera}'\nop = 'nms'",
            f"[[sink]]\nname = 'out-{camera}'\ninput = 'nms-{camera}'\nuri = '{uri}'",
        ]
    path = folder / f"job-{cameras}.toml"
    path.write_text("\n".join(tables))
    return str(path)


def cpu_seconds(process: int) -> float:
    fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def watch(command: list[str], cameras: int) -> Figures:
    """Times a program from outside, by the line that it prints for each frame of its first camera."""
    frames = FRAMES[cameras]
    first, last = round(MARGIN * frames), round((1 - MARGIN) * frames)
    marks, lines = [], []
    with tempfile.TemporaryFile() as errors, subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors) as child:
        for number, line in enumerate(child.stdout or []):
            lines.append(line)
            if number in (first, last):
                marks.append((time.perf_counter(), cpu_seconds(child.pid)))
        if child.wait() != 0 or len(lines) != frames:
            errors.seek(0)
            raise CommandError(f"{command} gave {len(lines)} of {frames} frames\n{errors.read().decode()}")
    wall, cpu = (1e3 * (end - start) / (last - first) / cameras for start, end in zip(*marks, strict=True))
    found = (json.loads(line)["boxes"] for line in lines)
    return Figures(wall, cpu, median(boxes if isinstance(boxes, int) else len(boxes) for boxes in found))


def measure(binary: str, folder: Path, cameras: int, rounds: int) -> None:
    model = str(export(folder, cameras))
    job = pipeline(folder, cameras)
    frames = str(FRAMES[cameras])
    loop = [*PEER, "loop", model, "--frames", frames]
    commands = {
        "planeflow": [binary, "run", job, "--frames", frames],
        "Python, spinning": loop,
        "Python, sleeping": [*loop, "--sleep"],
    }
    alone = run_for_json([*PEER, "alone", model])["ms"] / cameras
    print(f"| {cameras} | The model alone | {alone:.3f} | 1.00 | | |")
    for name, command in commands.items():
        runs = sorted((watch(command, cameras) for _ in range(rounds)), key=lambda figures: figures.wall_ms)
        it = runs[len(runs) // 2]
        print(
            f"| {cameras} | {name} | {it.wall_ms:.3f} | {it.wall_ms / alone:.2f} | {it.cpu_ms:.3f} | {it.boxes:.0f} |"
        )
    if cameras == 1:
        run([*commands["planeflow"], "--in-flight", "1", "--profile", str(folder / "profile")])
        latency = json.loads((folder / "profile/profile.json").read_text())["sinks"][0]["latency"]["p50_ns"] / 1e6
        print(f"| 1 | planeflow's latency, one frame in flight | {latency:.3f} | {latency / alone:.2f} | | |")
        latency = run_for_json([*PEER, "latency", model, "--frames", frames])["ms"]
        print(f"| 1 | Python's latency | {latency:.3f} | {latency / alone:.2f} | | |")
        reading = run_for_json([*PEER, "read", model, "--frames", frames])["ms"]
        print(f"| 1 | Reading a frame, and no more | | | {reading:.3f} | |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--cameras", type=int, nargs="+", choices=FRAMES, default=list(FRAMES))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--folder", type=Path, help="keeps the models and frames here, for the next time")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.folder or Path(scratch)
        write_frames(folder / "frames", max(FRAMES.values()))
        print("| Cameras | Job | ms a frame | Times the model | CPU ms a frame | Boxes |\n|--:|---|--:|--:|--:|--:|")
        try:
            for cameras in arguments.cameras:
                measure(arguments.binary, folder, cameras, arguments.rounds)
        except CommandError as error:
            sys.exit(str(error))


if __name__ == "__main__":
    main()
