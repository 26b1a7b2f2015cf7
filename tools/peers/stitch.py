"""Times `stitch` beside OpenCV's remaps and blend, on one thread. Usage: stitch.py PLANEFLOW"""

import json
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

WIDTH, HEIGHT, FOCAL = 1280, 720, 500
SIZE = (2880, 480)
YAWS = [0, 90, 180, 270]


def ours(binary: str, engine: str) -> float:
    with tempfile.TemporaryDirectory() as name:
        matrix = [[FOCAL, 0, (WIDTH - 1) / 2], [0, FOCAL, (HEIGHT - 1) / 2], [0, 0, 1]]
        lens = {
            "image_width": WIDTH,
            "image_height": HEIGHT,
            "camera_matrix": matrix,
            "distortion_coefficients": [0] * 5,
        }
        Path(name, "lens.json").write_text(json.dumps(lens))
        keys = f'uri = "pattern:", format = "rgb8", size = [{WIDTH}, {HEIGHT}], calibration = "lens.json"'
        sources = ", ".join(f'{{ name = "c{yaw}", {keys} }}' for yaw in YAWS)
        poses = [[0, 0, 0, yaw, 0, 0] for yaw in YAWS]
        stage = f"inputs = {[f'c{yaw}' for yaw in YAWS]}, poses = {poses}, size = {list(SIZE)}"
        Path(name, "p.toml").write_text(
            f'source = [{sources}]\nstage = [{{ op = "stitch", {stage} }}]\nsink = [{{ uri = "null:" }}]'
        )
        command = [binary, "bench", f"{name}/p.toml", "--engine", engine, "--threads", "1", "--no-cache", "--json"]
        return float(json.loads(subprocess.check_output(command))["median_us"]) / 1e3


def opencv() -> float:
    """A camera is remapped only where it sees, by fixed-point maps, and only the overlaps are blended."""
    cv2.setNumThreads(1)
    quarter = SIZE[0] // 4
    overlap = int(np.degrees(np.arctan(WIDTH / 2 / FOCAL)) * 2 / 360 * SIZE[0]) - quarter
    rise, turn = np.meshgrid(
        *(np.radians((np.arange(count) - count / 2) * 360 / SIZE[0]) for count in [SIZE[1], quarter + overlap]),
        indexing="ij",
    )
    x, y = WIDTH / 2 + FOCAL * np.tan(turn), HEIGHT / 2 + FOCAL * np.tan(rise) / np.cos(turn)
    maps = cv2.convertMaps(x.astype(np.float32), y.astype(np.float32), cv2.CV_16SC2)
    pictures = np.random.default_rng(1).integers(0, 256, (4, HEIGHT, WIDTH, 3), np.uint8)
    parts: NDArray[np.uint8] = np.zeros((4, SIZE[1], quarter + overlap, 3), np.uint8)
    whole: NDArray[np.uint8] = np.zeros((SIZE[1], SIZE[0], 3), np.uint8)
    rising = np.tile(np.linspace(0, 1, overlap, dtype=np.float32), (SIZE[1], 1))
    falling = 1 - rising

    def stitch() -> None:
        for picture, part in zip(pictures, parts, strict=True):
            cv2.remap(picture, maps[0], maps[1], cv2.INTER_LINEAR, part)
        for index, part in enumerate(parts):
            own = whole[:, index * quarter : (index + 1) * quarter]
            own[:, overlap:] = part[:, overlap:quarter]
            cv2.blendLinear(part[:, :overlap], parts[index - 1][:, quarter:], rising, falling, own[:, :overlap])

    return 1e3 * float(np.median(timeit.repeat(stitch, number=1, repeat=60)))


if __name__ == "__main__":
    own, theirs = ours(sys.argv[1], "cpu"), opencv()
    print(f"one thread: {own:.2f} ms, and OpenCV {theirs:.2f} ms, which is {theirs / own:.2f} times as long")
    for engine in sys.argv[2:]:
        print(f"{engine}: {ours(sys.argv[1], engine):.3f} ms")
