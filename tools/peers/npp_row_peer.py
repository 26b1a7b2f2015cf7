"""Times rows with NPP, in the way that `planeflow bench` times ours."""

import sys
from pathlib import Path

import numpy as np

from command import CommandError
from frames import Image
from npp_filters import FILTERS
from npp_library import Npp, Picture
from npp_rows import DIFFERENCES, OTHERS
from npp_ways import Case, Way
from rows import OUTPUT_BUFFERS, Row, Trial

BUILDERS = FILTERS | OTHERS
LEAST_GRAPH_FRAMES = 64
# These fail while a graph is captured.
UNCAPTURED = ("FilterBilateralGaussBorder", "FilterUnsharpBorder")


class NppRowPeer:
    name, differences = "NPP", DIFFERENCES

    def __init__(self, scratch: Path) -> None:
        self._npp = Npp(scratch)
        self._fastest: dict[str, str] = {}

    def describe(self) -> str:
        return self._npp.description

    def has(self, row: Row) -> bool:
        stage = row.stage
        is_missing = stage.get("method") == "gaussian" or stage.get("kind") == "laplacian"
        return stage["op"] in BUILDERS and not is_missing

    def time(self, row: Row, inputs: list[Image], expected: Image, timings: int, *, is_cached: bool = False) -> Trial:
        npp = self._npp
        npp.free_all()
        turns = 1 if is_cached else max(2, -(-2 * npp.cache_bytes // sum(image.nbytes for image in inputs)))
        frames = [list(frame) for frame in zip(*(npp.copies(image, turns) for image in inputs), strict=True)]
        case = Case(npp, row.stage, row.formats[0], frames[0][0], expected)
        ways = BUILDERS[row.stage["op"]](case)
        blank = np.zeros_like(case.output)
        trials = []
        # A GPU's timings are steady enough for the first round to choose.
        for name in [self._fastest[row.name]] if row.name in self._fastest else ways:
            outputs = npp.copies(blank, OUTPUT_BUFFERS)
            try:
                best_us = self._best_us(name, ways[name], frames, outputs, timings)
            except CommandError as error:
                print(f"{row.name}: {name} is left out: {error}", file=sys.stderr)
                continue
            note = " (launched one by one, as it refuses a graph)" if name in UNCAPTURED else ""
            trials.append((Trial(best_us, name + note, npp.download(outputs[0], blank)), name))
        if not trials:
            raise CommandError("no call worked")
        trial, self._fastest[row.name] = min(trials, key=lambda pair: pair[0].best_us)
        return trial

    def _best_us(self, name: str, way: Way, frames: list[list[Picture]], outputs: list[Picture], timings: int) -> float:
        def enqueue(index: int) -> None:
            way(*frames[index % len(frames)], outputs[index % len(outputs)])

        as_graph = name not in UNCAPTURED
        # Whole rotations, so that a replay does not start on an input that the last one just read.
        rotations = -(-LEAST_GRAPH_FRAMES // len(frames)) if as_graph else 1
        return self._npp.best_us(enqueue, rotations * len(frames), timings, as_graph=as_graph)
