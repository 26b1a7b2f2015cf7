"""Pipelines that are described in Python, and their text as a file."""

from __future__ import annotations

import itertools
import json
import os
from typing import Any, Iterable, Mapping, Sequence

from . import _native
from .errors import InvalidError

_ORDER = itertools.count()


class Node:
    """A source, a stage or a sink of a pipeline that is being described. The functions of `planeflow.ops` make them."""

    def __init__(self, role: str, keys: Mapping[str, Any], inputs: Sequence[Node] = ()) -> None:
        self._role = role
        self._keys = {key: value for key, value in keys.items() if value is not None}
        self._inputs = tuple(inputs)
        self._order = next(_ORDER)
        for read in self._inputs:
            if not isinstance(read, Node) or read._role == "sink":
                raise InvalidError(f"{self} cannot read {_kind_of(read)}", "give it only sources and stages")

    def __repr__(self) -> str:
        return f"<{self._role} {self._default_name()!r}>"

    def output(self, name: str) -> Node:
        """A further output of this stage, which a file calls `STAGE/OUTPUT`."""
        return Node("output", {"name": name}, [self])

    def _default_name(self) -> str:
        op = self._keys.get("op", self._role)
        return str(self._keys.get("name") or (self._keys["function"].name if op == "python" else op))

    def _reads(self) -> Iterable[Node]:
        return [*self._inputs, *(value for value in self._keys.values() if isinstance(value, Node))]


def _kind_of(value: object) -> str:
    return repr(value) if isinstance(value, Node) else f"a value of the type `{type(value).__name__}`"


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"it is of the type `{type(value).__name__}`")


def json_of(value: Any) -> str:
    try:
        return json.dumps(value, default=_plain, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise InvalidError(f"a key cannot have that value: {error}", "use numbers, text, lists and tables") from None


def setting_of(value: Any) -> str:
    """A value as a file has it."""
    return _native.toml_of(json_of(value), False)


def upstream(sinks: Iterable[Node]) -> list[Node]:
    """The sinks and all that they depend on, in the order in which they were made."""
    found: set[Node] = set()
    pending = list(sinks)
    while pending:
        node = pending.pop()
        if node not in found:
            found.add(node)
            pending.extend(node._reads())
    return sorted(found, key=lambda node: node._order)


def _names(nodes: Sequence[Node]) -> dict[Node, str]:
    """As a file's tables are named: by their operations, numbered where that is taken."""
    taken = {node._keys["name"] for node in nodes if "name" in node._keys and node._role != "output"}
    names: dict[Node, str] = {}
    for node in nodes:
        base = node._default_name()
        if node._role == "output":
            names[node] = f"{names[node._inputs[0]]}/{base}"
        elif "name" in node._keys:
            names[node] = base
        else:
            choices = itertools.chain([base], (f"{base}-{number}" for number in itertools.count(2)))
            names[node] = next(name for name in choices if name not in taken)
            taken.add(names[node])
    return names


def text_of(nodes: Sequence[Node]) -> str:
    names = _names(nodes)
    tables: dict[str, Any] = {"version": 1}
    for node in (node for node in nodes if node._role != "output"):
        table = {key: names[value] if isinstance(value, Node) else value for key, value in node._keys.items()}
        table = {"name": names[node], **table}
        if table.get("op") == "python":
            table["function"] = node._keys["function"].key
        if len(node._inputs) == 1:
            table["input"] = names[node._inputs[0]]
        elif node._inputs:
            table["inputs"] = [names[read] for read in node._inputs]
        tables.setdefault(node._role, []).append(table)
    return _native.toml_of(json_of(tables), True)
