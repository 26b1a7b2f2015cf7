"""Times rows with OpenCV on one thread, in the way that `planeflow bench` times ours."""

import contextlib
import itertools
import mmap
from time import perf_counter

import numpy as np

from frames import Image
from opencv_peer import last_level_cache_bytes, prepare_opencv
from opencv_rows import DIFFERENCES, Way, ways_of
from rows import OUTPUT_BUFFERS, Row, Trial

HUGE_PAGE = 2 << 20


def copies(image: Image, count: int) -> list[Image]:
    """Each is aligned and asks for huge pages, as our surfaces do and NumPy's smaller arrays do not."""

    def copy() -> Image:
        pages = mmap.mmap(-1, image.nbytes + 2 * HUGE_PAGE, flags=mmap.MAP_PRIVATE)
        with contextlib.suppress(OSError):
            pages.madvise(mmap.MADV_HUGEPAGE)
        memory = np.frombuffer(pages, np.uint8)
        aligned = memory[-memory.ctypes.data % HUGE_PAGE :][: image.nbytes].view(image.dtype).reshape(image.shape)
        aligned[...] = image
        return aligned

    return [copy() for _ in range(count)]


def frame_us(way: Way, frames: list[tuple[Image, ...]], outputs: list[Image]) -> float:
    start = perf_counter()
    for inputs, output in zip(frames, itertools.cycle(outputs)):
        way(*inputs, output)
    return 1e6 * (perf_counter() - start) / len(frames)


class OpenCvRowPeer:
    name, differences = "OpenCV", DIFFERENCES

    def __init__(self) -> None:
        self._setup = prepare_opencv()

    def describe(self) -> str:
        return self._setup

    def has(self, row: Row) -> bool:
        return True

    def time(self, row: Row, inputs: list[Image], expected: Image, timings: int) -> Trial:
        turns = -(-2 * last_level_cache_bytes() // sum(image.nbytes for image in inputs))
        frames = list(zip(*(copies(image, max(turns, 2)) for image in inputs), strict=True))
        trials = []
        for name, way in ways_of(row, inputs[0]).items():
            result = np.asarray(way(*inputs, None))
            outputs = copies(result, OUTPUT_BUFFERS)
            trials.append(Trial(min(frame_us(way, frames, outputs) for _ in range(timings)), name, result))
        return min(trials, key=lambda trial: trial.best_us)
