"""Frames in and results out, on the host. Nothing here starts a process, so it runs under emulation too."""

from __future__ import annotations

import gc
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Callable

import numpy as np
import planeflow
import pytest
from planeflow import InvalidError, Picture, ops

from support import noise, to_tensor


def flipper(**source: Any) -> planeflow.Pipeline:
    return planeflow.build(ops.flip(ops.source(**source), direction="vertical"), engine="cpu")


class Foreign:
    """An array of a library that has only DLPack."""

    def __init__(self, array: Any, device: tuple[int, int] = (1, 0)) -> None:
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = lambda: device


@pytest.mark.parametrize("dtype", ["u1", "u2", ">u2", "f4"])
@pytest.mark.parametrize("channels", [(), (3,), (4,)])
def test_a_format_is_told_by_shape_and_type(dtype: str, channels: tuple[int, ...]) -> None:
    frame = noise(6, 10, *channels, dtype=dtype)
    copier = planeflow.build(ops.source(), engine="cpu")
    assert np.array_equal(copier(frame), frame) and copier(frame).dtype == np.dtype(dtype).newbyteorder("=")


@pytest.mark.parametrize("through", [lambda array: array, Foreign])
@pytest.mark.parametrize(
    "view",
    [
        lambda frame: frame[3:-2, 5:-7],
        lambda frame: frame[::2],
        lambda frame: frame[::-1],
        lambda frame: frame[..., ::-1],
        lambda frame: frame[::2, ::3],
        lambda frame: frame.transpose(1, 0, 2),
        lambda frame: frame[..., 1],
        lambda frame: frame[:1],
        np.asfortranarray,
    ],
)
def test_any_view_is_read_rightly(view: Callable[[Any], Any], through: Callable[[Any], Any]) -> None:
    frame = view(noise(20, 90, 3))
    assert np.array_equal(flipper()(through(frame)), frame[::-1])


def test_frames_that_are_read_only_unaligned_or_plain_bytes() -> None:
    row = np.broadcast_to(noise(9), (4, 9))
    assert np.array_equal(flipper()(row), row)
    odd = np.frombuffer(noise(73).tobytes(), np.uint16, offset=1).reshape(4, 9)
    assert np.array_equal(flipper()(odd), odd[::-1])
    padded = noise(4, 16)
    assert np.array_equal(flipper(format="gray8", size=(9, 4), pitch=16)(padded.tobytes()), padded[::-1, :9])


@pytest.mark.parametrize(("format", "shape"), [("nv12", (12, 16)), ("i420", (12, 16)), ("yuyv", (8, 16, 2))])
def test_yuv_has_opencvs_shape(format: str, shape: tuple[int, ...]) -> None:
    wide = noise(shape[0], 24, *shape[2:])
    frame = wide[:, :16]
    assert np.array_equal(planeflow.build(ops.source(format=format), engine="cpu")(frame), frame)
    rgb = ops.convert(Picture(frame, format), format="rgb8")
    stated = planeflow.build(ops.convert(ops.source(format=format, size=(16, 8)), format="rgb8"), engine="cpu")
    assert rgb.shape == (8, 16, 3) and np.array_equal(stated(frame.tobytes()), rgb)
    assert ops.convert(rgb, format=format).shape == shape


@pytest.mark.parametrize(
    ("source", "frame", "words"),
    [
        ({"format": "nv12", "size": (16, 8)}, noise(8, 16), r"is \(8, 16\) of uint8.*\n.*give \(12, 16\) of uint8"),
        ({"format": "nv12"}, noise(8, 16), r"give \(height \* 3 / 2, width\)"),
        ({"format": "rgb8"}, noise(3, 8, 16), r"give \(height, width, 3\) of uint8"),
        ({"format": "rgb8"}, noise(8, 16, 3, dtype="f4"), r"of float32.*\n.*of uint8"),
        ({"format": "bgr8"}, Picture(noise(8, 16, 3), "rgb8"), "give bgr8"),
        ({"format": "bayer-rggb10"}, noise(8, 16, dtype="u2", most=65535), "shift = 6"),
        ({}, noise(8, 16, dtype="f8"), "of float64, which is no picture"),
        ({}, noise(8, 16) > 9, "of bool, which is no picture"),
        ({}, noise(1, 8, 16, 3), r"give \(height, width\)"),
        ({}, np.empty((8, 16), object), "not plain numbers"),
        ({}, None, "NoneType"),
        ({}, Foreign(noise(8, 16), (2, 1)), "CUDA device 1"),
    ],
)
def test_a_wrong_frame_is_told_the_right_one(source: dict[str, Any], frame: Any, words: str) -> None:
    with pytest.raises(InvalidError, match=words):
        flipper(**source)(frame)


def test_no_frame_too_many_and_an_empty_one_are_errors() -> None:
    for frames in [(), (noise(4, 4), noise(4, 4)), (noise(0, 4),)]:
        with pytest.raises(planeflow.Error):
            flipper()(*frames)


def test_every_result_stays_as_it_was_given() -> None:
    pipeline = flipper()
    frames = [noise(8, 8, seed=seed) for seed in range(150)]
    kept = [pipeline(frame)[::-1] for frame in frames]
    pipeline.close()
    with pytest.raises(planeflow.ClosedError):
        pipeline(frames[0])
    del pipeline
    gc.collect()
    assert np.array_equal(kept, frames)


def test_a_result_that_was_let_go_is_used_again_and_the_frame_is_not_kept() -> None:
    pipeline = flipper()
    frame = noise(8, 8)
    before = sys.getrefcount(frame)
    assert len({pipeline(frame).ctypes.data for _ in range(50)}) <= 3
    assert sys.getrefcount(frame) == before


def shared_with_a_reader(source: planeflow.Node) -> list[planeflow.Node]:
    padded = ops.pad(source, left=3, top=2, fill=7)
    return [padded, padded, ops.box(padded, size=3)]


@pytest.mark.parametrize("engine", ["cpu", "pva"])
@pytest.mark.parametrize(
    "stages",
    [
        lambda source: [to_tensor(source)],
        lambda source: [ops.pad(ops.convert(source, format="nv12"), left=4, right=2, bottom=6, fill=200)],
        lambda source: [ops.temporal_denoise(source)],
        lambda source: [ops.previous(ops.pad(source, top=2))],
        lambda source: [ops.histogram(source)],
        shared_with_a_reader,
    ],
)
def test_writing_into_results_spoils_no_later_one(stages: Callable[..., list[planeflow.Node]], engine: Any) -> None:
    spoilt, clean = (planeflow.build(*stages(ops.source()), engine=engine) for _ in range(2))
    for seed in range(8):
        frame = noise(18, 32, 3, seed=seed, most=20)
        results = [pipeline(frame) for pipeline in (spoilt, clean)]
        for found, expected in zip(*(it.values() if isinstance(it, dict) else [it] for it in results)):
            assert np.array_equal(found, expected)
            found[...] = 99


def test_state_follows_the_calls_and_starts_afresh_with_another_size() -> None:
    pipeline = planeflow.build(ops.previous(ops.source()), engine="cpu")
    first, second, other = noise(4, 4), noise(4, 4, seed=1), noise(2, 2)
    given = [pipeline(frame) for frame in (first, second, first, other, second)]
    assert [it.tolist() for it in given] == [it.tolist() for it in (first, first, second, other, second)]


def test_a_stage_alone_remembers_nothing() -> None:
    for seed in range(3):
        assert np.array_equal(ops.previous(noise(4, 4, seed=seed)), noise(4, 4, seed=seed))


def test_stages_alone_give_what_a_pipeline_of_them_does() -> None:
    frame = noise(30, 40, 3)
    assert np.array_equal(to_tensor(frame), planeflow.build(to_tensor(ops.source()), engine="cpu")(frame))
    other = noise(30, 40, 3, seed=1)
    assert np.array_equal(ops.absdiff(frame, other), abs(frame.astype(int) - other))
    assert np.array_equal(ops.warp_affine(frame, matrix=np.eye(2, 3)), frame)


def test_several_sinks_are_a_dictionary_with_none_for_a_skipped_frame() -> None:
    left = ops.source(name="left")
    right = ops.source(name="right")
    blobs = ops.blobs(left, min_area=1)
    sinks = {"apart": ops.absdiff(left, right), "slow": ops.box(right, size=3, every=2), "found": blobs}
    pipeline = planeflow.build(sinks, {"gated": ops.box(left, size=3, when=blobs)}, engine="cpu")
    dark, light = np.zeros((4, 4), np.uint8), np.full((4, 4), 9, np.uint8)
    first, second = pipeline(dark, light), pipeline(light, light, timestamp_ns=5_000_000_000)
    assert (first["apart"] == 9).all() and (first["slow"] == 9).all() and first["found"] == []
    assert first["gated"] is None and second["slow"] is None and (second["gated"] == 9).all()
    assert (second.sequence, second.timestamp_ns) == (1, 5_000_000_000) and second["boxes"] is second["found"]


def test_a_list_is_dictionaries_and_a_structured_array() -> None:
    mask = np.zeros((20, 30), np.uint8)
    mask[2:5, 3:9] = mask[10:18, 20:22] = 255
    boxes = ops.blobs(mask, min_area=1)
    corners = sorted((box["x0"], box["y0"], box["x1"], box["y1"]) for box in boxes)
    assert corners == [(3, 2, 9, 5), (20, 10, 22, 18)] == sorted(boxes.array[["x0", "y0", "x1", "y1"]].tolist())
    assert ops.blobs(mask * 0).array.dtype == boxes.array.dtype
    with pytest.warns(RuntimeWarning, match="capacity"):
        assert ops.blobs(mask, min_area=1, capacity=1).overflow == 1


def test_parameters_change_between_calls_and_a_wrong_one_changes_nothing() -> None:
    mask = ops.threshold(ops.source(), above=100, live=True)
    pipeline = planeflow.build(ops.resize(ops.previous(mask), size=(8, 8), method="nearest"), engine="cpu")
    frame = np.full((8, 8), 50, np.uint8)
    assert not pipeline(frame).any()
    pipeline.set("threshold.above", 40)
    with pytest.raises(InvalidError, match="above"):
        pipeline.set("threshold.above", "high")
    assert not pipeline(frame).any() and pipeline(frame).all()
    pipeline.set("resize.size", (4, 2))
    assert pickle.loads(pickle.dumps(pipeline))(frame).shape == pipeline(frame).shape == (2, 4)


def test_threads_share_a_pipeline() -> None:
    pipeline = flipper()
    frames = [noise(16 + seed % 3, 64, seed=seed) for seed in range(200)]
    with ThreadPoolExecutor(4) as pool:
        assert all(np.array_equal(found[::-1], frame) for found, frame in zip(pool.map(pipeline, frames), frames))


def test_names_stay_text() -> None:
    name = 'a"]\n\\\x7f é'
    pipeline = planeflow.build({name: ops.source(), "other": ops.source(name=name + "2")}, engine="cpu")
    assert list(planeflow.parse(pipeline.text, engine="cpu")(noise(2, 2), noise(2, 2))) == [name, "other"]


def test_errors_have_their_place_their_help_and_their_class() -> None:
    with pytest.raises(ValueError, match=r"^<text>:2: unknown stage") as raised:
        planeflow.parse("source = { uri = 'app:' }\nstage = { op = 'gausian' }\nsink = { uri = 'app:' }")
    assert pickle.loads(pickle.dumps(raised.value)).help == "did you mean `gaussian`?"
    with pytest.raises(InvalidError, match=r'^stage "median": a size of 4'):
        ops.median(noise(8, 8), size=4)
    with pytest.raises(planeflow.IoError, match="missing"):
        planeflow.load("missing.toml")
    with pytest.raises(InvalidError, match="1 to 256"):
        planeflow.build(ops.source(), threads=0)
    with pytest.raises(InvalidError, match="use the gpu engine"):
        planeflow.build(ops.source(), engine="cpu", device="cuda")(noise(2, 2))
    with pytest.raises(InvalidError, match="cannot have that value"):
        ops.gaussian(noise(4, 4), sigma=float("nan"))
