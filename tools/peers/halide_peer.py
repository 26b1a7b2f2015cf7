"""Times nv12-tensor and edges as scheduled Halide pipelines, on one thread."""

import statistics
from collections.abc import Callable, Iterator
from importlib.metadata import version
from time import perf_counter
from typing import Any

import halide as hl
import numpy as np

from job import Job, Timing
from opencv_peer import MIN_TIMED_FRAMES, TRIAL_FRAMES, processor_name, random_frames

Run = Callable[[Any], Any]
X, Y, C = hl.Var("x"), hl.Var("y"), hl.Var("c")
TARGET = hl.get_host_target().with_feature(hl.TargetFeature.NoAsserts).with_feature(hl.TargetFeature.NoBoundsQuery)


def defined(expression: Any, *variables: Any) -> Any:
    function = hl.Func()
    function[variables] = expression
    return function


def edges(job: Job, lanes: int, keeps_columns: bool) -> Run:
    """A sliding window of rows. Borders stay out of the inner loops."""
    (width, height), frame = job.source["size"], hl.ImageParam(hl.UInt(8), 2)

    def binomial(at: Callable[[int], Any]) -> Any:
        return at(-2) + at(2) + (at(-1) + at(1)) * 4 + at(0) * 6

    down = defined(binomial(lambda dy: hl.u16(frame[X, hl.clamp(Y + dy, 0, height - 1)])), X, Y)
    # The columns at each side are left out, which only spares Halide work.
    blurred = defined(hl.u8((binomial(lambda dx: down[X + dx, Y]) + 128) >> 8), X, Y)
    smooth = defined(hl.i16(blurred[X, Y - 1]) + hl.i16(blurred[X, Y + 1]) + hl.i16(blurred[X, Y]) * 2, X, Y)
    slope = defined(hl.i16(blurred[X, Y + 1]) - hl.i16(blurred[X, Y - 1]), X, Y)
    size = hl.abs(smooth[X + 1, Y] - smooth[X - 1, Y]) + hl.abs(slope[X - 1, Y] + slope[X + 1, Y] + slope[X, Y] * 2)
    mask = defined(hl.select(size > job.stages[-1]["above"], hl.u8(255), hl.u8(0)), X, Y)

    mask.bound(X, 3, width - 6).bound(Y, 0, height).vectorize(X, lanes)
    blurred.store_root().compute_at(mask, Y).fold_storage(Y, 4).vectorize(X, lanes)
    down.compute_at(blurred, Y).vectorize(X, lanes)
    if keeps_columns:
        slope.compute_at(mask, Y).vectorize(X, lanes)
        smooth.compute_at(mask, Y).vectorize(X, lanes).compute_with(slope, X)
    compiled, output = mask.compile_to_callable([frame], TARGET), np.empty((height, width), np.uint8)
    inner = hl.Buffer(output[:, 3:-3])
    inner.set_min([3, 0])

    def run(picture: Any) -> Any:
        compiled(picture, inner)
        return output

    return run


def nv12_tensor(job: Job, lanes: int, skips_empty_taps: bool) -> Run:
    """Converts only the rows that the resize reads. Padding is written beforehand, as planeflow's is."""
    (width, height), (_, letterbox, tensor) = job.source["size"], job.stages
    side = letterbox["size"][0]
    rows, ratio, frame = round(height * side / width), width / side, hl.ImageParam(hl.UInt(8), 2)
    is_pick = skips_empty_taps and ratio % 2 == 1
    column = X * int(ratio) + int(ratio) // 2 if is_pick else X
    luma = hl.i16(frame[column, Y]) - 16
    u, v = (hl.i16(frame[column // 2 * 2 + lane, height + Y // 2]) - 128 for lane in (0, 1))
    terms = [hl.i32(v) * 14686, hl.i32(u) * -1747 - hl.i32(v) * 4366, hl.i32(u) * 17305]
    rgb = defined(
        hl.mux(C, [hl.u8(hl.clamp((hl.i32(luma) * 9539 + it + 4096) >> 13, 0, 255)) for it in terms]), X, Y, C
    )
    rgb.reorder(C, X, Y).bound(C, 0, 3).unroll(C).vectorize(X, lanes)

    def taps(at: Any, length: int) -> tuple[Any, Any]:
        place = (2 * at + 1) * (width * 128 // side) - 128
        return hl.clamp(place >> 8, 0, length - 2), hl.u16(place & 255)

    (left, across), (top, share) = taps(X, width), taps(Y, height)
    blended = defined(hl.u16(rgb[X, top, C]) * (256 - share) + hl.u16(rgb[X, top + 1, C]) * share, X, Y, C)
    total = hl.u32(blended[left, Y, C]) * (256 - across) + hl.u32(blended[left + 1, Y, C]) * across
    level = rgb[X, Y * int(ratio) + int(ratio) // 2, C] if is_pick else hl.i32((total + 32768) >> 16)
    scales = [
        hl.f32(level) * hl.f32(1 / 255 / std) - hl.f32(mean / std)
        for mean, std in zip(tensor["mean"], tensor["std"], strict=True)
    ]
    result = defined(hl.mux(C, scales), X, Y, C)
    result.bound(X, 0, side).bound(Y, 0, rows).bound(C, 0, 3).reorder(C, X, Y).unroll(C).vectorize(X, lanes // 2)
    rgb.compute_at(result, Y)
    if not is_pick:
        blended.compute_at(result, Y).vectorize(X, lanes)
    compiled, canvas = result.compile_to_callable([frame], TARGET), np.zeros((3, side, side), np.float32)
    inner = hl.Buffer(canvas[:, (side - rows) // 2 :][:, :rows])

    def run(picture: Any) -> Any:
        compiled(picture, inner)
        return canvas

    return run


def schedules(job: Job) -> dict[str, Run]:
    build = edges if job.name == "edges" else nv12_tensor
    return {f"{lanes} lanes, schedule {1 + way}": build(job, lanes, way) for lanes in (32, 64) for way in (False, True)}


def median_us(run: Run, frames: Iterator[Any], count: int) -> float:
    def seconds() -> float:
        frame, start = next(frames), perf_counter()
        run(frame)
        return perf_counter() - start

    return 1e6 * statistics.median(seconds() for _ in range(count))


class HalidePeer:
    def __init__(self) -> None:
        self._compiled: dict[str, dict[str, Run]] = {}

    def describe(self) -> str:
        return f"{processor_name()}, one thread; Halide {version('halide')} for {TARGET}"

    def time(self, job: Job) -> Timing:
        if job.name not in self._compiled:
            self._compiled[job.name] = schedules(job)
        frames, ways = random_frames(job.source), self._compiled[job.name]
        best = min(ways, key=lambda name: median_us(ways[name], frames, TRIAL_FRAMES))
        return Timing(median_us(ways[best], frames, 4 * MIN_TIMED_FRAMES), [best])
