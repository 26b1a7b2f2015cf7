"""Your own functions as stages."""

from __future__ import annotations

import functools
import itertools
from typing import Any, Callable, overload
from weakref import WeakValueDictionary

from ._graph import Node

_NUMBERS = itertools.count(1)
# By its key, and by its name for the last of that name. A pipeline keeps those that it was built of.
_STAGES: WeakValueDictionary[str, Stage] = WeakValueDictionary()


class Stage:
    """A function that `planeflow.stage` has made a stage. Called on a `Node` it gives a `Node`; else it is itself."""

    def __init__(self, function: Callable[[Any], Any], name: str | None, format: str | None) -> None:
        functools.update_wrapper(self, function, updated=())
        self.function = function
        self.name: str = name or getattr(function, "__name__", type(function).__name__)
        self.format = format
        self.key = f"{self.name} {next(_NUMBERS)}"
        _STAGES[self.name] = _STAGES[self.key] = self

    @overload
    def __call__(self, input: Node, **keys: Any) -> Node: ...
    @overload
    def __call__(self, input: Any) -> Any: ...
    def __call__(self, input: Any, **keys: Any) -> Any:
        if isinstance(input, Node):
            return Node("stage", {"op": "python", "function": self, **keys}, [input])
        return self.function(input)


@overload
def stage(function: Callable[[Any], Any], *, name: str | None = None, format: str | None = None) -> Stage: ...
@overload
def stage(*, name: str | None = None, format: str | None = None) -> Callable[[Callable[[Any], Any]], Stage]: ...
def stage(function: Callable[[Any], Any] | None = None, *, name: str | None = None, format: str | None = None) -> Any:
    """Makes a function a stage. It gets each picture as a NumPy array of its own, and returns one of the same size.

    That has the same format too, unless `format` names another. A pipeline file uses it with `op = "python"` and
    `function = "NAME"`, where the name is the function's unless `name` gives one. An exception fails its frame.
    """
    if function is None:
        return functools.partial(Stage, name=name, format=format)
    return Stage(function, name, format)


def _find(key: str) -> tuple[str, Callable[[Any], Any], str | None]:
    found = _STAGES[key]
    return found.name, found.function, found.format
