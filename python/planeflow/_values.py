"""What goes into a pipeline and comes out, beside plain arrays."""

from __future__ import annotations

import json
import typing
import warnings
from functools import cached_property
from typing import TYPE_CHECKING, Any, Dict, NamedTuple, Protocol, Sequence

import numpy as np

if TYPE_CHECKING:
    from typing_extensions import TypeAlias

    Fields = Sequence[tuple[str, tuple[str, Sequence[int]]]]

    class HasDLPack(Protocol):
        def __dlpack_device__(self) -> Any: ...

    Frame: TypeAlias = "HasDLPack | Picture | bytes | bytearray | memoryview"


class Picture(NamedTuple):
    """An array with its format, for one that its shape would mislead about: `Picture(frame, "nv12")` or `"bgr8"`."""

    array: Any
    format: str


class List(typing.List[Dict[str, Any]]):
    """One frame's boxes, objects, events or the like: a list with a dictionary for each, as in a `.jsonl` file."""

    #: What they are, such as "boxes".
    name: str
    #: How many more there were than the stage's `capacity`.
    overflow: int
    _fields: Fields

    @cached_property
    def array(self) -> np.ndarray[Any, Any]:
        """The same as a structured array, with a field for each key. A mask is a square of booleans."""
        array = np.zeros(len(self), [(name, kind, tuple(shape)) for name, (kind, shape) in self._fields])
        for name, (kind, _) in self._fields if self else ():
            values = [item.get(name) for item in self]
            if kind == "?":
                array[name] = [_mask(value) for value in values]
            elif kind.startswith("U"):
                array[name] = [value if isinstance(value, str) else "" for value in values]
            else:
                # JSON has null for a number that is none, and this makes it NaN again.
                array[name] = np.array(values, kind)
        return array


def _mask(coded: Any) -> Any:
    return np.repeat(np.arange(len(coded["runs"])) % 2 == 1, coded["runs"]).reshape(coded["size"])


def _list(name: str, fields: Fields, items: str, overflow: int) -> List:
    made = List(json.loads(items))
    made.name = name
    made.overflow = overflow
    made._fields = fields
    if overflow:
        warnings.warn(f"a frame had more {name} than fit its list; raise `capacity`", RuntimeWarning, stacklevel=3)
    return made


class Result(Dict[str, Any]):
    """What each sink has of one frame, by the sink's name.

    A sink that skipped or dropped the frame has None, or if it holds a list, an empty one. A list can also be looked up
    by what it holds, as in `result["boxes"]`, if no other holds the same.
    """

    #: The frame's number at its source.
    sequence: int
    #: Its time on the source's clock.
    timestamp_ns: int

    def __missing__(self, key: str) -> List:
        lists = [value for value in self.values() if isinstance(value, List) and value.name == key]
        if len(lists) != 1:
            raise KeyError(f"no sink is named {key!r}; choose from {list(self)}")
        return lists[0]


def result_of(sinks: Sequence[str], parts: tuple[list[Any], int, int]) -> Result:
    values, sequence, timestamp_ns = parts
    result = Result(zip(sinks, values))
    result.sequence = sequence
    result.timestamp_ns = timestamp_ns
    return result


def totals_of(totals: Sequence[tuple[str, str, int, str]]) -> dict[str, dict[str, int]]:
    counts: dict[str, dict[str, int]] = {}
    for name, direction, count, stage in totals:
        is_shared = any(other[0] == name and other[3] != stage for other in totals)
        counts.setdefault(f"{stage}/{name}" if is_shared else name, {})[direction] = count
    return counts
