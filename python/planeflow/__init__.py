"""Camera pipelines inside your own program.

    pipeline = planeflow.load("pre.toml")
    tensor = pipeline(frame)                  # Your frame in place of its source.
    for result in pipeline.run():             # Or its own cameras, in your loop.
        ...

`planeflow.ops` has a function for each stage, to call on an array or to `build` a pipeline with.
"""

from . import ops
from ._graph import Node
from ._native import DeviceArray, __version__
from ._pipeline import Pipeline, build, load, parse
from ._profile import Profile
from ._run import Run
from ._simulation import SimulatedRun, SimulatedSink, assert_golden
from ._stages import Stage, stage
from ._values import List, Picture, Result
from .errors import (
    ClosedError,
    Error,
    FailedError,
    InvalidError,
    IoError,
    LimitError,
    TimeoutError,
    UnavailableError,
)

__all__ = [
    "ClosedError",
    "DeviceArray",
    "Error",
    "FailedError",
    "InvalidError",
    "IoError",
    "LimitError",
    "List",
    "Node",
    "Picture",
    "Pipeline",
    "Profile",
    "Result",
    "Run",
    "SimulatedRun",
    "SimulatedSink",
    "Stage",
    "TimeoutError",
    "UnavailableError",
    "__version__",
    "assert_golden",
    "build",
    "load",
    "ops",
    "parse",
    "stage",
]
