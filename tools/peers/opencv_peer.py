"""Times jobs with OpenCV on one thread."""

import itertools
import platform
import statistics
from collections.abc import Iterator
from pathlib import Path
from time import perf_counter

import cv2
import numpy as np

from job import Job, Table, Timing, frame_shape
from opencv_stages import Image, Way, builders

Chain = list[tuple[str, Way]]

TRIAL_FRAMES = 7
WARM_UP_FRAMES = 3
MIN_TIMED_FRAMES = 15
MIN_TIMED_SECONDS = 0.3
ASSUMED_CACHE_BYTES = 128 << 20


def last_level_cache_bytes() -> int:
    files = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    return max((int(file.read_text().strip().removesuffix("K")) << 10 for file in files), default=ASSUMED_CACHE_BYTES)


def processor_name() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    return next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), platform.machine())


def random_frame(source: Table, random: np.random.Generator) -> Image:
    shape, dtype, most = frame_shape(source)
    return random.integers(0, most + 1, shape).astype(dtype)


def random_frames(source: Table) -> Iterator[Image]:
    """An endless rotation through more than twice the last-level cache, so that each frame is read from memory."""
    random = np.random.default_rng(0)
    first = random_frame(source, random)
    others = (random_frame(source, random) for _ in range(1 + 2 * last_level_cache_bytes() // first.nbytes))
    return itertools.cycle([first, *others])


def run_chain(chain: Chain, image: Image) -> Image:
    for _, way in chain:
        image = way(image)
    return image


def seconds_after(prefix: Chain, timed: Chain, frame: Image) -> float:
    image = run_chain(prefix, frame)
    start = perf_counter()
    run_chain(timed, image)
    return perf_counter() - start


def fastest(prefix: Chain, candidates: list[Chain], frames: Iterator[Image]) -> Chain:
    """The candidates take turns, each after `prefix`, so that they meet the same load and the same cache contents."""
    if len(candidates) == 1:
        return candidates[0]
    trials = [[seconds_after(prefix, chain, next(frames)) for chain in candidates] for _ in range(TRIAL_FRAMES)]
    return candidates[int(np.median(trials, axis=0).argmin())]


def fastest_chain(job: Job, frames: Iterator[Image]) -> Chain:
    chains = []
    for channels in job.channels:
        chain: Chain = []
        for build in builders(job, channels):
            ways = build(run_chain(chain, next(frames)))
            chain += fastest(chain, [[way] for way in ways.items()], frames)
        chains.append(chain)
    return fastest([], chains, frames)


def prepare_opencv() -> str:
    """Keeps OpenCV on one thread, and says what it runs on."""
    cv2.setNumThreads(1)
    cv2.ocl.setUseOpenCL(False)
    return f"{processor_name()}, one thread; OpenCV {cv2.__version__}, NumPy {np.__version__}"


class OpenCvPeer:
    def __init__(self) -> None:
        self._setup = prepare_opencv()

    def describe(self) -> str:
        return self._setup

    def time(self, job: Job) -> Timing:
        # Chosen anew in each round, so that one unlucky trial cannot hold the peer back for a whole run.
        frames = random_frames(job.source)
        chain = fastest_chain(job, frames)
        for _ in range(WARM_UP_FRAMES):
            run_chain(chain, next(frames))
        seconds: list[float] = []
        while len(seconds) < MIN_TIMED_FRAMES or sum(seconds) < MIN_TIMED_SECONDS:
            seconds.append(seconds_after([], chain, next(frames)))
        return Timing(1e6 * statistics.median(seconds), [name for name, _ in chain])
