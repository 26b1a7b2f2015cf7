"""Camera pipelines inside your own program.

    pipeline = planeflow.load("pre.toml")
    tensor = pipeline(frame)                  # Your frame in place of its source.
    for result in pipeline.run():             # Or its own cameras, in your loop.
        ...

`planeflow.ops` has a function for each stage, to call on an array or to `build` a pipeline with.
"""

from . import ops
from ._native import DeviceArray, __version__
from .errors import (
    ClosedError,
    Error,
    FileError,
    FrameError,
    InvalidError,
    LimitError,
    TimedOutError,
    UnavailableError,
)
from .graph import Node
from .pipeline import Pipeline, build, load, parse
from .profile import Profile
from .run import Run
from .simulation import SimulatedRun, SimulatedSink, assert_golden
from .stages import Stage, stage
from .values import Picture, Records, Result

__all__ = [
    "ClosedError",
    "DeviceArray",
    "Error",
    "FileError",
    "FrameError",
    "InvalidError",
    "LimitError",
    "Node",
    "Picture",
    "Pipeline",
    "Profile",
    "Records",
    "Result",
    "Run",
    "SimulatedRun",
    "SimulatedSink",
    "Stage",
    "TimedOutError",
    "UnavailableError",
    "__version__",
    "assert_golden",
    "build",
    "load",
    "ops",
    "parse",
    "stage",
]
