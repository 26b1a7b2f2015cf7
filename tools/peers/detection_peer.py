"""The detection job in Python, with CV-CUDA and ONNX Runtime: bound tensors, a CUDA graph, and reading ahead.

It writes its boxes as plain floats, since JSON would take it longer than the model does.
"""

import argparse
import ctypes
import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from io import BufferedReader
from pathlib import Path
from statistics import median

import cvcuda
import numpy as np
import onnxruntime
import torch
import torchvision
from numpy.typing import NDArray

from detection_job import CLASSES, HEIGHT, INNER, SIDE, THRESHOLD, TOP, WIDTH

BLOCKING_SYNC = 4


class Model:
    def __init__(self, path: Path) -> None:
        self.stream = torch.cuda.Stream()
        torch.cuda.set_stream(self.stream)
        options = {"enable_cuda_graph": "1", "user_compute_stream": str(self.stream.cuda_stream)}
        self.session = onnxruntime.InferenceSession(path, providers=[("CUDAExecutionProvider", options)])
        self.batch: int = self.session.get_inputs()[0].shape[0]
        self.input = torch.full((self.batch, 3, SIDE, SIDE), 114 / 255, device="cuda")
        self.input[..., TOP : TOP + INNER, :].uniform_()
        self.output = torch.empty((self.batch, 4 + CLASSES, 8400), device="cuda")
        self.binding = self.session.io_binding()
        self.binding.bind_input("images", "cuda", 0, 1, self.input.shape, self.input.data_ptr())
        self.binding.bind_output("output0", "cuda", 0, 1, self.output.shape, self.output.data_ptr())
        for _ in range(5):
            self.run()

    def run(self) -> None:
        self.session.run_with_iobinding(self.binding)


class Frames:
    """One frame of each camera, on its way to the GPU."""

    def __init__(self, batch: int) -> None:
        self.host = torch.empty((batch, HEIGHT * 3 // 2, WIDTH, 1), dtype=torch.uint8, pin_memory=True)
        self.rows = [memoryview(frame).cast("B") for frame in self.host.numpy()]
        self.device = torch.empty_like(self.host, device="cuda")
        self.wrapped = cvcuda.as_tensor(self.device, "NHWC")
        self.stream = torch.cuda.Stream()

    def upload(self) -> None:
        with torch.cuda.stream(self.stream):
            self.device.copy_(self.host, non_blocking=True)


class Job:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.stream = cvcuda.as_stream(model.stream.cuda_stream)
        self.rgb = cvcuda.Tensor((model.batch, HEIGHT, WIDTH, 3), cvcuda.Type.U8, "NHWC")
        self.inner = cvcuda.as_tensor(model.input[..., TOP : TOP + INNER, :], "NCHW")
        # From a centre and a size in the letterbox to corners in the source.
        half = [[1, 0, 1, 0], [0, 1, 0, 1], [-0.5, 0, 0.5, 0], [0, -0.5, 0, 0.5]]
        self.matrix = torch.tensor(half, device="cuda") * WIDTH / SIDE
        self.shift = torch.tensor([0, -TOP, 0, -TOP], device="cuda") * WIDTH / SIDE

    def detect(self, frames: Frames) -> list[NDArray[np.float32]]:
        """For each camera, a row for each box: its corners, its score, its class and its camera."""
        model = self.model
        model.stream.wait_stream(frames.stream)
        cvcuda.cvtcolor_into(self.rgb, frames.wrapped, cvcuda.ColorConversion.YUV2RGB_NV12, stream=self.stream)
        cvcuda.resize_crop_convert_reformat_into(
            self.inner, self.rgb, (SIDE, INNER), cvcuda.Interp.LINEAR, (0, 0), scale=1 / 255, stream=self.stream
        )
        model.run()
        scores, classes = model.output[:, 4:].max(1)
        cameras, places = (scores > THRESHOLD).nonzero(as_tuple=True)
        boxes = torch.addmm(self.shift, model.output[cameras, :4, places], self.matrix)
        scores, classes = scores[cameras, places], classes[cameras, places]
        kept = torchvision.ops.nms(boxes.double() + 4096 * (cameras * CLASSES + classes)[:, None], scores.double(), 0.5)
        rows = torch.column_stack([boxes, scores, classes, cameras])[kept].cpu().numpy()
        return [rows[rows[:, -1] == camera] for camera in range(model.batch)]


def loop(job: Job, files: list[BufferedReader], count: int) -> None:
    turns = [Frames(len(files)) for _ in range(2)]
    with ExitStack() as stack, ThreadPoolExecutor(1) as ahead, ThreadPoolExecutor(len(files)) as readers:
        folder = Path(files[0].name).parent
        outputs = [stack.enter_context((folder / f"py-{it}.raw").open("wb", buffering=0)) for it in range(len(files))]

        def fill(frames: Frames) -> Frames:
            list((readers.map if len(files) > 1 else map)(BufferedReader.readinto, files, frames.rows))
            frames.upload()
            return frames

        coming = ahead.submit(fill, turns[0])
        for number in range(count):
            frames = coming.result()
            coming = ahead.submit(fill, turns[(number + 1) % 2])
            found = job.detect(frames)
            for output, boxes in zip(outputs, found, strict=True):
                output.write(boxes.tobytes())
            print(f'{{"boxes": {len(found[0])}}}', flush=True)


def timed(what: str, job: Job, file: BufferedReader, count: int) -> float:
    """The median milliseconds of one part of a frame."""
    frames, times = Frames(job.model.batch), []
    for _ in range(count):
        before = time.perf_counter()
        if what != "alone":
            file.readinto(frames.rows[0])
        read = time.perf_counter()
        if what == "alone":
            job.model.run()
            job.model.stream.synchronize()
        elif what == "latency":
            frames.upload()
            job.detect(frames)
        times.append(read - before if what == "read" else time.perf_counter() - read)
    return 1e3 * median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["alone", "latency", "read", "loop"])
    parser.add_argument("model", type=Path)
    parser.add_argument("--frames", type=int, default=150)
    parser.add_argument("--sleep", action="store_true", help="sleeps, and does not spin, while the GPU works")
    arguments = parser.parse_args()
    if arguments.sleep:
        driver = ctypes.CDLL("libcuda.so.1")
        if driver.cuInit(0) or driver.cuDevicePrimaryCtxSetFlags_v2(0, BLOCKING_SYNC):
            sys.exit("the CUDA driver refuses to sleep")
    torch.set_num_threads(1)
    job = Job(Model(arguments.model))
    with ExitStack() as stack:
        files = [stack.enter_context(arguments.model.with_name("frames").open("rb")) for _ in range(job.model.batch)]
        if arguments.what == "loop":
            loop(job, files, arguments.frames)
        else:
            print(json.dumps({"ms": timed(arguments.what, job, files[0], arguments.frames)}))


if __name__ == "__main__":
    main()
