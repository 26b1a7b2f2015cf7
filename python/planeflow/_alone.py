"""What the functions of `planeflow.ops` do: describe a stage, or run it alone."""

from __future__ import annotations

from functools import lru_cache
from json import loads
from pathlib import Path
from typing import Any, Mapping, Sequence

from . import _native
from ._graph import Node, json_of, text_of, upstream
from ._values import Picture
from .errors import InvalidError

_PLANS = 64
_DLPACK_GPUS = (2, 13)


def _is_on_gpu(frame: Any) -> bool:
    device = getattr(frame.array if isinstance(frame, Picture) else frame, "__dlpack_device__", None)
    return device is not None and device()[0] in _DLPACK_GPUS


@lru_cache(_PLANS)
def _pipeline(keys: str, inputs: int, engine: str, folder: Path) -> _native.Pipeline:
    stage = Node("stage", loads(keys), [Node("source", {"uri": "app:"}) for _ in range(inputs)])
    text = text_of(upstream([Node("sink", {"uri": "app:"}, [stage])]))
    return _native.Pipeline((folder / "<built>", text), [], engine, None, None, False)


def apply(op: str, inputs: Sequence[Any], keys: Mapping[str, Any]) -> Any:
    if not inputs:
        raise InvalidError(f"`{op}` has nothing to read", "give it an array, or a source or a stage")
    if any(isinstance(read, Node) for read in inputs):
        return Node("stage", {"op": op, **keys}, inputs)
    # For one stage, a trip to the GPU and back costs more than it saves.
    engine = keys.get("engine") or ("gpu" if any(map(_is_on_gpu, inputs)) else "cpu")
    given = {key: value for key, value in keys.items() if value is not None}
    pipeline = _pipeline(json_of({"op": op, **given}), len(inputs), engine, Path.cwd())
    return pipeline.call(tuple(inputs), None, True)[0][0]
