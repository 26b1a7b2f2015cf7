"""The job files, and the tables that both peers precompute from them."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import yaml
from numpy.typing import NDArray

Table = dict[str, Any]

JOBS_FOLDER = Path(__file__).resolve().parent / "jobs"
JOB_NAMES = (
    "nv12-tensor",
    "nv12-tensor-512",
    "yuyv-tensor",
    "raw-tensor",
    "raw-tensor-512",
    "rectify",
    "edges",
    "detile",
)
#: The jobs that each peer has.
PEER_JOBS = {
    "opencv": JOB_NAMES,
    "halide": ("nv12-tensor", "nv12-tensor-512", "edges"),
    "npp": tuple(name for name in JOB_NAMES if name != "yuyv-tensor"),
    "cvcuda": ("nv12-tensor", "nv12-tensor-512", "yuyv-tensor", "rectify"),
}
SIZES = {"720p": [1280, 720], "1080p": [1920, 1080], "4K": [3840, 2160]}

# The peers are written for these values alone. With another they would time different work without saying so.
SUPPORTED = {
    "format": ("nv12", "yuyv", "gray8", "bayer-rggb10", "rgb8"),
    "color": ("bt709",),
    "range": ("limited",),
    "method": ("bilinear",),
    "curve": ("srgb",),
    "border": ("replicate",),
    "norm": ("l1",),
}
RAW_WHITE = 1023


@dataclass(frozen=True)
class Job:
    name: str
    path: Path
    source: Table
    stages: list[Table]

    @property
    def arguments(self) -> list[str]:
        """What gives it to a command of planeflow's."""
        scaled = ["--set", "undistort.calibration_fit=scale"] if self.has_lens else []
        return [str(self.path), "--set", f"source.size={self.source['size']}", *scaled]

    @property
    def has_lens(self) -> bool:
        return any(stage["op"] == "undistort" for stage in self.stages)

    @property
    def is_copy(self) -> bool:
        """Whether the job only moves bytes, so that its peer is a plain copy."""
        return all(stage["op"] == "layout" for stage in self.stages)

    @property
    def channels(self) -> tuple[int, ...]:
        """The bytes of a colour pixel to try. A remap can gain more from a fourth than adding and dropping it costs."""
        return (3, 4) if self.has_lens else (3,)


@dataclass(frozen=True)
class Timing:
    median_us: float
    calls: list[str]


class Peer(Protocol):
    def describe(self) -> str:
        """The hardware and the library versions."""

    def time(self, job: Job) -> Timing:
        """One round of the job with the peer's fastest calls."""


def load_job(name: str, size: list[int] | None = None) -> Job:
    path = JOBS_FOLDER / f"{name}.toml"
    pipeline = tomllib.loads(path.read_text())
    (source,) = pipeline["source"]
    for table in (source, *pipeline["stage"]):
        for key, values in SUPPORTED.items():
            if key in table and table[key] not in values:
                raise ValueError(f"{path}: the peers do not implement {key} = {table[key]!r}")
        if table.get("op") == "gaussian" and table["size"] != 5:
            raise ValueError(f"{path}: the peers implement only the 5x5 gaussian")
    source["size"] = size or source["size"]
    return Job(name, path, source, [stage | {"source_size": source["size"]} for stage in pipeline["stage"]])


def frame_shape(source: Table) -> tuple[tuple[int, ...], type, int]:
    """A frame as OpenCV takes it, with the type and the greatest value of its samples."""
    width, height = source["size"]
    if source["format"].startswith("bayer"):
        return (height, width), np.uint16, RAW_WHITE
    shapes = {"nv12": (height * 3 // 2, width), "yuyv": (height, width, 2)}
    return shapes.get(source["format"], (height, width)), np.uint8, 255


def undistort_maps(stage: Table) -> NDArray[np.float32]:
    """The source x and y of each undistorted pixel under the plumb-bob model, as [2, height, width]."""
    lens = yaml.safe_load((JOBS_FOLDER / stage["calibration"]).read_text())
    camera = np.reshape(lens["camera_matrix"]["data"], (3, 3))
    rotation = np.reshape(lens["rectification_matrix"]["data"], (3, 3))
    projection = np.reshape(lens["projection_matrix"]["data"], (3, 4))[:, :3]
    k1, k2, p1, p2, k3 = lens["distortion_coefficients"]["data"]

    width, height = stage.get("source_size", [lens["image_width"], lens["image_height"]])
    scale = width / lens["image_width"]
    scaling = np.array([[scale, 0, (scale - 1) / 2], [0, scale, (scale - 1) / 2], [0, 0, 1]])
    camera = scaling @ camera
    projection = scaling @ projection
    column, row = np.meshgrid(np.arange(width), np.arange(height))
    x, y, depth = (a * column + b * row + c for a, b, c in np.linalg.inv(projection @ rotation))
    x, y = x / depth, y / depth
    radius2 = x**2 + y**2
    radial = 1 + k1 * radius2 + k2 * radius2**2 + k3 * radius2**3
    distorted_x = radial * x + 2 * p1 * x * y + p2 * (radius2 + 2 * x**2)
    distorted_y = radial * y + 2 * p2 * x * y + p1 * (radius2 + 2 * y**2)
    return np.array([camera[0, 0] * distorted_x + camera[0, 2], camera[1, 1] * distorted_y + camera[1, 2]], np.float32)


def srgb_table() -> NDArray[np.uint8]:
    """The 8-bit sRGB code of each 16-bit linear value."""
    linear = np.linspace(0, 1, 65536)
    encoded = np.where(linear > 0.0031308, 1.055 * linear ** (1 / 2.4) - 0.055, 12.92 * linear)
    return np.array(np.rint(255 * encoded), np.uint8)


def cell_gains(stage: Table) -> list[float]:
    """What `levels` multiplies by after the black level is gone, for the photosites R, G, G, B."""
    red, green, blue = (gain * 65535 / (RAW_WHITE - stage["black"]) for gain in stage["gains"])
    return [red, green, green, blue]
