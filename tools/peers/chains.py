#!/usr/bin/env python3
"""Times a dozen ordinary chains beside OpenCV on one thread, in turns, and prints a Markdown table."""

import argparse
import re
import tempfile
from pathlib import Path
from statistics import geometric_mean, median
from time import perf_counter

import numpy as np

from chain_list import CHAINS, Calls, Chain, picture, write_pipeline
from command import run, run_for_json
from frames import Image
from opencv_peer import last_level_cache_bytes, prepare_opencv
from opencv_row_peer import copies
from stages import agreement


def opencv_us(chain: Chain, calls: Calls, frames: list[tuple[Image, ...]]) -> float:
    start = perf_counter()
    for inputs in frames:
        chain.opencv(calls.rewind(), *inputs)
    return 1e6 * (perf_counter() - start) / len(frames)


def compare(binary: str, chain: Chain, folder: Path, rounds: int) -> tuple[float, float, str]:
    """Both sides' microseconds, and how their outputs agree."""
    pictures = [picture(chain, index) for index in range(chain.sources)]
    path = write_pipeline(chain, dict(zip("ab", pictures, strict=False)), folder)
    flags = [str(path), "--engine", "cpu", "--threads", "1", "--no-cache"]
    run([binary, "run", *flags])
    calls = Calls()
    agreed = agreement(np.load(folder / f"{chain.name}.npy")[0], chain.opencv(calls, *pictures), None)
    count = 2 + 2 * last_level_cache_bytes() // sum(pixels.nbytes for pixels in pictures)
    frames = list(zip(*(copies(pixels, count) for pixels in pictures), strict=True))
    bench = [binary, "bench", *flags, "--real-frames", "--json", "--repeat", "3"]
    turns = [(run_for_json(bench)["median_us"], opencv_us(chain, calls, frames)) for _ in range(rounds)]
    ours, theirs = map(median, zip(*turns, strict=True))
    return ours, theirs, agreed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("pattern", nargs="?", default="", help="only the chains whose names match")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the pipeline files and their frames here")
    arguments = parser.parse_args()
    setup = prepare_opencv()
    ratios = []
    print("| Chain | Source | planeflow, µs | OpenCV, µs | Times as fast | Outputs |\n|---|---|--:|--:|--:|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for chain in (chain for chain in CHAINS if re.search(arguments.pattern, chain.name)):
            ours, theirs, agreed = compare(arguments.binary, chain, arguments.keep or Path(scratch), arguments.rounds)
            ratios.append(theirs / ours)
            source = f"{chain.format} {chain.size[0]}x{chain.size[1]}"
            print(f"| {chain.name} | {source} | {ours:.0f} | {theirs:.0f} | {ratios[-1]:.1f} | {agreed} |", flush=True)
    print(f"\nThe geometric mean is {geometric_mean(ratios):.1f}. Measured on {setup}.")


if __name__ == "__main__":
    main()
