#!/usr/bin/env python3
"""Times the dozen chains on the GPU, beside the sum of the fastest call of NPP or CV-CUDA for each stage."""

import argparse
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from chain_list import CHAINS, Chain, picture, write_pipeline
from command import run, run_for_json
from cvcuda_stages import stage_us
from frames import Image
from npp_row_peer import NppRowPeer
from rows import Row

TIMINGS = 3


def result(binary: str, chain: Chain, pictures: list[Image], stages: int, folder: Path) -> Image:
    """What the first so many stages give."""
    first = chain.stages[:stages]
    read = {name for stage in first for name in stage.get("inputs", [stage.get("input", "a")])}
    sources = {name: pixels for name, pixels in zip("ab", pictures, strict=False) if name in read}
    run([binary, "run", str(write_pipeline(replace(chain, stages=first), sources, folder)), "--engine", "cpu"])
    return np.array(np.load(folder / f"{chain.name}.npy")[0])


def peer_times(binary: str, chain: Chain, npp: NppRowPeer, folder: Path) -> Iterator[tuple[float, float | None]]:
    """NPP's and CV-CUDA's microseconds for each stage. Only NPP's first stage reads from outside the cache."""
    pictures = [picture(chain, index) for index in range(chain.sources)]
    known = {name: (pixels, chain.format) for name, pixels in zip("ab", pictures, strict=False)}
    last = "a"
    for index, stage in enumerate(chain.stages):
        inputs, formats = zip(*(known[name] for name in stage.get("inputs", [stage.get("input", last)])), strict=True)
        output = result(binary, chain, pictures, index + 1, folder)
        row = Row(f"{chain.name}/{index}", stage, formats)
        trial = npp.time(row, list(inputs), output, TIMINGS, is_cached=index > 0)
        # A crop is only a view to both.
        yield (0, 0) if stage["op"] == "crop" else (trial.best_us, stage_us(stage, formats[0], list(inputs), output))
        last = str(stage.get("name", stage["op"]))
        known[last] = output, formats[0] if stage["op"] == "crop" else "rgb8" if output.shape[2:] == (3,) else "gray8"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    binary = parser.parse_args().binary
    ratios = []
    print(
        "| Chain | planeflow, µs | NPP, µs | The faster call of each stage, µs | Times as fast |\n|---|--:|--:|--:|--:|"
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        npp = NppRowPeer(folder)
        for chain in CHAINS:
            times = list(peer_times(binary, chain, npp, folder))
            fastest = sum(min(time for time in both if time is not None) for both in times)
            sources = {name: picture(chain, index) for index, name in enumerate("ab"[: chain.sources])}
            flags = ["--engine", "gpu", "--no-cache", "--real-frames", "--json"]
            ours = run_for_json([binary, "bench", str(write_pipeline(chain, sources, folder)), *flags])["median_us"]
            ratios.append(fastest / ours)
            alone = sum(time for time, _ in times)
            print(f"| {chain.name} | {ours:.1f} | {alone:.1f} | {fastest:.1f} | {ratios[-1]:.1f} |", flush=True)
    print(f"\nThe geometric mean is {geometric_mean(ratios):.1f}. Measured on {npp.describe()}.")


if __name__ == "__main__":
    main()
