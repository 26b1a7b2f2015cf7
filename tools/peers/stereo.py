"""Prints the stereo tables of docs/accuracy.md and docs/performance.md: `disparity` beside OpenCV's StereoSGBM."""

import argparse
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from command import CommandError, run, run_for_json

Gray = NDArray[np.uint8]
Floats = NDArray[np.float32]
MODES = {
    "3-way": cv2.STEREO_SGBM_MODE_SGBM_3WAY,
    "5 paths": cv2.STEREO_SGBM_MODE_SGBM,
    "8 paths": cv2.STEREO_SGBM_MODE_HH,
}
TIMED = [((741, 500), 64), ((1280, 720), 64), ((1280, 720), 128), ((1920, 1080), 128), ((1920, 1080), 256)]


@dataclass
class Job:
    left: Gray
    right: Gray
    disparities: int

    def write(self, folder: Path) -> str:
        np.save(folder / "left.npy", self.left)
        np.save(folder / "right.npy", self.right)
        (folder / "stereo.toml").write_text(
            "source = [{ name = 'left', uri = 'left.npy' }, { name = 'right', uri = 'right.npy' }]\n"
            f"stage = [{{ op = 'disparity', inputs = ['left', 'right'], range = {self.disparities} }}]\n"
            "sink = [{ uri = 'out.npy' }]\n"
        )
        return str(folder / "stereo.toml")

    def opencv(self, mode: str) -> cv2.StereoSGBM:
        """With the penalties that OpenCV's manual gives for a block of 3, and a left-right check like ours."""
        return cv2.StereoSGBM.create(0, self.disparities, 3, P1=72, P2=288, disp12MaxDiff=1, mode=MODES[mode])


def scores(found: Floats, truth: Floats) -> str:
    errors = abs(found - truth)[:, 64:][np.isfinite(truth[:, 64:])]
    shares = [1 - (errors <= 2).mean(), 1 - (errors <= 0.5).mean(), np.isnan(errors).mean()]
    return " | ".join(f"{share:.2%}" for share in shares)


def print_accuracy(binary: str, engine: str, folder: Path, clean: Job, truth: Floats) -> None:
    random = np.random.default_rng(1)
    left, right = (
        (picture * gain + random.normal(0, 3, picture.shape)).clip(0, 255).astype(np.uint8)
        for picture, gain in [(clean.left, 1.0), (clean.right, 0.8)]
    )
    print("| Pair | Matcher | Over 2 px | Over 0.5 px | Unknown |\n|---|---|---|---|---|")
    for name, job in [("As published", clean), ("Degraded", Job(left, right, clean.disparities))]:
        run([binary, "run", job.write(folder), "--engine", engine])
        print(f"| {name} | planeflow | {scores(np.load(folder / 'out.npy')[0], truth)} |")
        for mode in MODES:
            found = job.opencv(mode).compute(job.left, job.right).astype(np.float32) / 16
            print(f"| | OpenCV, {mode} | {scores(np.where(found < 0, np.nan, found).astype(np.float32), truth)} |")


def print_times(binary: str, engine: str, folder: Path, pair: Job, rounds: int) -> None:
    print(f"| Size | Range | planeflow, {engine} | OpenCV 3-way, one thread | Times faster |\n|---|---|---|---|---|")
    for size, disparities in TIMED:
        left, right = (np.asarray(cv2.resize(picture, size), np.uint8) for picture in (pair.left, pair.right))
        job = Job(left, right, disparities)
        command = [binary, "bench", job.write(folder), "--engine", engine, "--threads", "1", "--no-cache"]
        matcher, ours, theirs = job.opencv("3-way"), [], []
        for _ in range(rounds):
            ours.append(run_for_json([*command, "--real-frames", "--json", "--repeat", "3"])["min_us"] / 1e3)
            for _ in range(3):
                start = time.perf_counter()
                matcher.compute(left, right)
                theirs.append((time.perf_counter() - start) * 1e3)
        figures = f"{min(ours):.2f} ms | {min(theirs):.0f} ms | {min(theirs) / min(ours):.1f}"
        print(f"| {size[0]}x{size[1]} | {disparities} | {figures} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pair", type=Path, help="the folder of scikit-image's motorcycle_left.png and its two fellows")
    parser.add_argument("--planeflow", default="target/release/planeflow", help="the binary")
    parser.add_argument("--engine", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument("--rounds", type=int, default=3, help="turns that each side gets")
    arguments = parser.parse_args()
    files = [arguments.pair / f"motorcycle_{name}" for name in ("left.png", "right.png", "disp.npz")]
    left, right = (cv2.imread(str(file)) for file in files[:2])
    if left is None or right is None or not files[2].is_file():
        sys.exit(f"{arguments.pair} must hold {', '.join(file.name for file in files)}")
    grays = [np.asarray(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), np.uint8) for picture in (left, right)]
    pair = Job(grays[0], grays[1], 64)
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as folder:
        try:
            print_accuracy(arguments.planeflow, arguments.engine, Path(folder), pair, np.load(files[2])["arr_0"])
            print()
            print_times(arguments.planeflow, arguments.engine, Path(folder), pair, arguments.rounds)
        except CommandError as error:
            sys.exit(str(error))


if __name__ == "__main__":
    main()
