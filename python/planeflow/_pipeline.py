"""Loading, building and calling pipelines."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, Literal, Mapping, Sequence, TypedDict
from weakref import WeakSet

from . import _native
from ._graph import Node, json_of, setting_of, text_of, upstream
from ._profile import Profile
from ._run import Run
from ._simulation import SimulatedRun
from ._values import result_of
from .errors import ClosedError, InvalidError

if TYPE_CHECKING:
    from typing_extensions import Unpack

    FilePath = str | os.PathLike[str]


class Options(TypedDict, total=False):
    engine: Literal["auto", "cpu", "gpu", "pva"] | None
    threads: int | None
    device: Literal["cpu", "cuda"] | None
    settings: Mapping[str, Any] | None
    profile: bool


class Pipeline:
    """A pipeline that has been read and checked, from `load`, `parse` or `build`.

    Call it with a frame for each source, `run` it on its own sources, or `simulate` it. Any thread may use it, and
    calls take turns.
    """

    def __init__(self, path: FilePath, text: str | None, options: Options, nodes: Sequence[Node] = ()) -> None:
        for key in options.keys() - Options.__annotations__.keys():
            raise TypeError(f"unknown option {key!r}; choose from {list(Options.__annotations__)}")
        given = options.get("settings") or {}
        if not isinstance(given, Mapping):
            raise TypeError("""`settings` takes a dictionary, such as `{"threshold.above": 40}`""")
        settings = [f"{key}={setting_of(value)}" for key, value in given.items()]
        how = options.get("engine"), options.get("threads"), options.get("device"), options.get("profile", False)
        self._native = _native.Pipeline((path, text), settings, *how)
        self._sinks = self._native.sinks
        self._options: Options = {**options, "settings": None}
        # They keep their Python stages.
        self._nodes = nodes
        self._runs: WeakSet[Run] = WeakSet()
        self._is_closed = False

    def __call__(self, *frames: Any, timestamp_ns: int | None = None) -> Any:
        """Runs the stages on this thread, with one frame in place of each source.

        A frame is a NumPy array, or anything with DLPack, on the host or the GPU. The result is the sink's array or
        `List`, or with several sinks a `Result`. It is yours to keep and to write. With no `timestamp_ns`, calls are
        one frame apart at the first source's `fps`, or at 30.
        """
        if self._is_closed:
            raise self._closed()
        parts = self._native.call(frames, timestamp_ns, False)
        return parts[0][0] if len(self._sinks) == 1 else result_of(self._sinks, parts)

    def __enter__(self) -> Pipeline:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, as in a worker process, has its parameters and none of its state."""
        text, path = self._native.file()
        return Pipeline, (path, text, self._options)

    @staticmethod
    def _closed() -> ClosedError:
        return ClosedError("the pipeline is closed", "load it again")

    @property
    def text(self) -> str:
        """Its pipeline file, with the parameters that it has now."""
        return self._native.file()[0]

    def run(
        self,
        input: FilePath | Mapping[str, FilePath] | None = None,
        *,
        sinks: Sequence[str] | None = None,
        frames: int | None = None,
    ) -> Run:
        """Starts its own sources, and gives each frame's results to your loop.

        `input` replaces the source's `uri`, or by name those of several. The loop takes the place of the sinks that
        `sinks` names, and the others write as the file says. By default it takes the `app:` sinks, or if there are
        none, all. `frames` is the most to read from each source.
        """
        if self._is_closed:
            raise self._closed()
        if frames is not None and frames < 1:
            raise InvalidError(f"`frames` cannot be {frames}", "give 1 or more")
        if isinstance(input, Mapping):
            inputs = [f"{name}={os.fspath(uri)}" for name, uri in input.items()]
        else:
            inputs = [] if input is None else [os.fspath(input)]
        run = Run(_native.Run(self._native, inputs, [sinks] if isinstance(sinks, str) else sinks, frames), self)
        self._runs.add(run)
        return run

    def set(self, key: str, value: Any) -> None:
        """Sets a key, as in `set("threshold.above", 40)`, for its runs and for later calls. No frame is lost.

        In a stage that is `live`, that compiles nothing. While it runs, a camera's control can be set too.
        """
        written = setting_of(value)
        are_controls = [run._native.set(key, written) for run in list(self._runs)]
        if not any(are_controls):
            self._native.set(key, written)

    def profile(self) -> Profile:
        """Of its calls so far, if it was loaded with `profile=True`. A `Run` has its own."""
        return Profile(self._native.profile())

    def simulate(
        self,
        board: str,
        *,
        mode: str | None = None,
        seconds: float = 10.0,
        seed: int = 0,
        scenario: FilePath | None = None,
        faults: Sequence[Mapping[str, Any]] = (),
        keep_frames: int = 0,
    ) -> SimulatedRun:
        """Runs it on a model of `board` by a virtual clock, as `planeflow sim` does. No camera is opened.

        `scenario` is a file of faults and costs, and each of `faults` has the keys of a `[[fault]]` there. With
        `keep_frames`, the pixels are computed, and each sink keeps that many.
        """
        if isinstance(faults, (str, Mapping)):
            raise TypeError("""`faults` takes a list of dictionaries, such as `[{"kind": "unplug"}]`""")
        written = _native.toml_of(json_of({"fault": list(faults)}), True) if faults else None
        setting = {"board": os.fspath(board), "mode": mode, "seconds": seconds, "seed": seed}
        further = {"scenario": scenario, "faults": written, "keep_frames": keep_frames}
        return SimulatedRun(_native.Simulated(self._native, {**setting, **further}), keep_frames > 0)

    def close(self) -> None:
        """Stops its runs, and frees its memory. Its results stay valid."""
        self._is_closed = True
        self._native.close()
        for run in list(self._runs):
            run.stop()


def load(path: FilePath, **options: Unpack[Options]) -> Pipeline:
    """Reads a pipeline file. Nothing is opened or planned until it is used.

    Options:
        engine: "cpu", "gpu" or "pva". By default the GPU if there is one.
        threads: CPU threads for each kernel. By default one for each core.
        device: Where a call leaves its arrays, "cpu" or "cuda". By default where its frames are.
        settings: Keys to set as if the file had them, such as `{"threshold.above": 40}`.
        profile: Whether every frame is timed.
    """
    return Pipeline(path, None, options)


def parse(text: str, **options: Unpack[Options]) -> Pipeline:
    """As `load`, from a file's text. Its paths are relative to the current folder."""
    return Pipeline("<text>", text, options)


def build(*results: Node | Mapping[str, Node], **options: Unpack[Options]) -> Pipeline:
    """As `load`, from the nodes of `planeflow.ops`. A stage gets a sink, which a mapping names.

    Sources take a call's frames in the order in which they were made.
    """
    sinks = []
    for result in results:
        named: Mapping[Any, Node] = result if isinstance(result, Mapping) else {None: result}
        for name, node in named.items():
            is_sink = isinstance(node, Node) and node._role == "sink" and name is None
            sinks.append(node if is_sink else Node("sink", {"name": name, "uri": "app:"}, [node]))
    nodes = upstream(sinks)
    return Pipeline("<built>", text_of(nodes), options, nodes)
