"""With PyTorch, on the host and, where there is one, on the GPU."""

from __future__ import annotations

from typing import Any

import numpy as np
import planeflow
import pytest
from planeflow import ops

from support import noise, to_tensor

torch = pytest.importorskip("torch")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
on_both = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
FRAMES = [noise(54, 64, seed=seed) for seed in range(100)]


def preprocessor(**options: Any) -> planeflow.Pipeline:
    return planeflow.build(to_tensor(ops.source(format="nv12")), **options)


@pytest.fixture(scope="module")
def expected() -> list[Any]:
    return list(map(preprocessor(engine="cpu"), FRAMES))


def keep_busy() -> None:
    """Puts some milliseconds of work on the current stream."""
    torch.cuda._sleep(5_000_000)


@on_both
def test_tensors_are_kept_or_written_with_no_harm(device: str, expected: list[Any]) -> None:
    with preprocessor() as pipeline:
        for frame, wanted in zip(FRAMES[:9], expected):
            tensor = torch.from_dlpack(pipeline(torch.tensor(frame, device=device)))
            assert tensor.device.type == device and np.array_equal(tensor.cpu(), wanted)
            tensor.fill_(-1)
        kept = [torch.from_dlpack(pipeline(torch.tensor(frame, device=device))) for frame in FRAMES]
    assert np.array_equal(torch.stack(kept).cpu(), expected)


@on_both
def test_views_of_tensors(device: str) -> None:
    whole = torch.tensor(noise(40, 128, 3), device=device)
    for view in (whole[:, :64], whole[:, 64:], whole[:, 1:65], whole[:, :64].contiguous(), whole[::2, 3:]):
        assert torch.equal(torch.from_dlpack(ops.flip(view, direction="vertical")), view.flip(0))


@needs_gpu
def test_frames_and_results_may_be_on_different_devices(expected: list[Any]) -> None:
    up, down = preprocessor(device="cuda"), preprocessor(device="cpu")
    pinned = torch.tensor(FRAMES[0]).pin_memory()
    results = []
    for frame in FRAMES[:9]:
        keep_busy()
        results.append(torch.from_dlpack(up(pinned.copy_(torch.tensor(frame)))).clone())
    assert np.array_equal(torch.stack(results).cpu(), expected[:9])
    assert np.array_equal(down(torch.tensor(FRAMES[1], device="cuda")), expected[1])
    result = up(FRAMES[2])
    assert (result.shape, result.dtype) == ((3, 64, 64), np.float32)
    with pytest.raises(planeflow.InvalidError, match="on the GPU"):
        np.asarray(result)
    with pytest.raises(planeflow.InvalidError, match="engine is the cpu"):
        preprocessor(engine="cpu")(pinned.cuda())
    with pytest.raises(planeflow.InvalidError, match="contiguous"):
        ops.box(torch.zeros(8, 8, dtype=torch.uint8, device="cuda").T, size=3)


@needs_gpu
def test_lists_python_stages_and_state_take_frames_on_the_gpu() -> None:
    def results(move: Any) -> list[Any]:
        source = ops.source()
        inverted = planeflow.stage(lambda frame: 255 - frame)(source)
        sinks = {"inverted": inverted, "denoised": ops.temporal_denoise(source), "same": source}
        pipeline = planeflow.build(sinks, {"boxes": ops.blobs(ops.threshold(source, above=253), min_area=1)})
        found = []
        for frame in FRAMES[:6]:
            result = pipeline(move(frame))
            tensors = [torch.from_dlpack(result[name]) for name in sinks]
            assert {tensor.device for tensor in tensors} == {torch.as_tensor(move(frame)).device}
            found.append([result["boxes"], *(tensor.tolist() for tensor in tensors)])
            for tensor in tensors:
                tensor.fill_(3)
        return found

    assert results(lambda frame: torch.tensor(frame, device="cuda")) == results(lambda frame: frame)


@needs_gpu
@pytest.mark.parametrize("streams", ["dd", "sd", "ds", "ss", "st"])
def test_streams_are_ordered_and_the_host_does_not_wait(streams: str, expected: list[Any]) -> None:
    known = {"d": torch.cuda.default_stream(), "s": torch.cuda.Stream(), "t": torch.cuda.Stream()}
    producer, consumer = (known[letter] for letter in streams)
    sources = torch.tensor(np.array(FRAMES[:20]), device="cuda")
    copies = torch.zeros((20, 3, 64, 64), device="cuda")
    pipeline = preprocessor()
    # The second round finds every kernel loaded and all memory allocated.
    for _ in range(2):
        copies.zero_()
        torch.cuda.synchronize()
        for source, copy in zip(sources, copies):
            with torch.cuda.stream(producer):
                keep_busy()
                result = pipeline(source.clone())
            with torch.cuda.stream(consumer):
                tensor = torch.from_dlpack(result)
                for _ in range(5):
                    keep_busy()
                copy.copy_(tensor)
            del result, tensor
        is_ahead = not producer.query()
        torch.cuda.synchronize()
        assert np.array_equal(copies.cpu(), expected[:20])
    assert is_ahead


@needs_gpu
def test_a_frame_may_be_overwritten_on_the_default_stream_at_once(expected: list[Any]) -> None:
    pipeline = preprocessor()
    sources = torch.tensor(np.array(FRAMES), device="cuda")
    frame = sources[0].clone()
    results = [torch.from_dlpack(pipeline(frame.copy_(source))).clone() for source in sources]
    assert np.array_equal(torch.stack(results).cpu(), expected)
