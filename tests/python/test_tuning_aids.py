"""What a sensor is tuned with: files that loop, DNGs, a gamma and statistics."""

import cv2
import numpy as np
import pytest
import tifffile

from jobs import Job, sink, source, stage

SRGB_TO_XYZ = np.array(
    [[0.4124564, 0.3575761, 0.1804375], [0.2126729, 0.7151522, 0.072175], [0.0193339, 0.119192, 0.9503041]]
)
# From linear sRGB to a sensor's balanced colours, and what it reads of grey.
MIXING = np.array([[0.7, 0.25, 0.05], [0.15, 0.7, 0.15], [0.05, 0.3, 0.65]])
NEUTRAL = np.array([0.5, 1, 0.7])


def write_dng(job: Job, mosaic: np.ndarray, **options: object) -> None:
    def ratios(values: np.ndarray) -> list[int]:
        return [part for value in values.ravel() for part in (round(value * 1e6), 1_000_000)]

    matrix = np.diag(NEUTRAL) @ MIXING @ np.linalg.inv(SRGB_TO_XYZ)
    tags = [(50706, "B", 4, (1, 4, 0, 0)), (33421, "H", 2, (2, 2)), (33422, "B", 4, (1, 2, 0, 1))]
    tags += [
        (50714, "H", 1, 256),
        (50717, "H", 1, 4000),
        (50721, "2i", 9, ratios(matrix)),
        (50728, "2I", 3, ratios(NEUTRAL)),
    ]
    tifffile.imwrite(job / "shot.dng", mosaic, photometric=32803, extratags=tags, **options)


@pytest.mark.parametrize("options", [{}, {"byteorder": ">", "rowsperstrip": 7}, {"tile": (16, 32)}])
def test_a_dng_opens_as_its_mosaic(job: Job, options: dict) -> None:
    mosaic = np.random.default_rng(1).integers(0, 4096, (40, 56), np.uint16)
    write_dng(job, mosaic, **options)
    assert "bayer-gbrg12 56x40" in job.run(source("shot.dng") + sink("out.npy"))
    assert np.array_equal(np.load(job / "out.npy")[0], mosaic)
    (job / "shot.dng").write_bytes((job / "shot.dng").read_bytes()[:-2000])
    assert "cut short" in job.refusal(source("shot.dng"))


def test_a_dngs_own_levels_and_matrix_give_its_colour(job: Job) -> None:
    color = np.array([0.6, 0.3, 0.1])
    red, green, blue = 256 + NEUTRAL * (MIXING @ color) * (4000 - 256)
    write_dng(job, np.tile(np.round([[green, blue], [red, green]]), (16, 16)).astype(np.uint16))
    (found,) = job.frames(source("shot.dng") + stage("levels") + stage("demosaic") + stage("color-matrix"))
    np.testing.assert_allclose(found[16, 16] / 65535, color, atol=0.003)


def test_gamma_is_a_power(job: Job) -> None:
    np.save(job / "ramp.npy", np.arange(256, dtype=np.uint8).reshape(16, 16))
    (found,) = job.frames(source("ramp.npy") + stage("gamma", gamma=2.2))
    assert np.array_equal(found.ravel(), np.round(255 * (np.arange(256) / 255) ** (1 / 2.2)))


def test_statistics_are_a_list_in_json_lines(job: Job) -> None:
    pixels = np.random.default_rng(2).integers(10, 200, (20, 30, 3), np.uint8)
    np.save(job / "in.npy", pixels)
    (channels,) = job.lists(source("in.npy") + stage("statistics"))
    for found, own in zip(channels, cv2.split(pixels), strict=True):
        assert found == pytest.approx({"min": own.min(), "max": own.max(), "mean": own.mean(), "deviation": own.std()})


def test_a_file_that_loops_goes_on_counting(either: Job) -> None:
    either.run(source("pattern:", format="gray8", size=[64, 48], frames=3) + sink("clip.mp4"))
    either.run(source("clip.mp4", loop=True, frames=8) + stage("statistics") + sink("out.jsonl"))
    lines = either.lines("out.jsonl")
    assert [line["sequence"] for line in lines] == list(range(8))
    np.testing.assert_allclose(np.diff([line["timestamp_ns"] for line in lines]), 1e9 / 30, rtol=0.05)
    assert [line["statistics"] for line in lines[3:]] == [line["statistics"] for line in lines[:5]]
