"""Tests against a board, with no board."""

from __future__ import annotations

import json
import math
import os
from typing import Any, Callable

from . import _native
from ._profile import Profile
from ._values import List, totals_of
from .errors import InvalidError

_PERCENTILES = ("p50", "p99", "p999", "max")


def _assert(compare: Callable[[], Any]) -> Any:
    __tracebackhide__ = True
    try:
        return compare()
    except InvalidError as error:
        raise AssertionError(str(error)) from None


def assert_golden(output: Any, path: str | os.PathLike[str]) -> None:
    """Fails unless a frame, or a `List` or several of those, is exactly what is stored at `path`.

    `PLANEFLOW_UPDATE_GOLDEN=1` stores it instead. A picture that differs is left beside its golden.
    """
    __tracebackhide__ = True
    if isinstance(output, list):
        frames = [output] if isinstance(output, List) else output
        output = "".join(json.dumps(items) + "\n" for items in frames)
    _assert(lambda: _native.compare_golden(output, path))


class SimulatedRun:
    """A simulation that has ended, from `Pipeline.simulate`. All its times are modelled.

    Printed, it is the summary of `planeflow sim`.
    """

    def __init__(self, native: _native.Simulated, has_pixels: bool) -> None:
        self._native = native
        self._has_pixels = has_pixels
        self._text, summary = native.summary()
        #: All that `planeflow sim --json` prints.
        self.data: dict[str, Any] = json.loads(summary)

    def __str__(self) -> str:
        return self._text

    @property
    def totals(self) -> dict[str, dict[str, int]]:
        """What each line and zone counted, as in `totals["door"]["left"]`. It needs `keep_frames`."""
        if not self._has_pixels:
            raise InvalidError("nothing was counted, since no pixels were computed", "simulate with `keep_frames=1`")
        return totals_of(self._native.totals())

    def profile(self) -> Profile:
        """Where the modelled time went."""
        return Profile(self._native.profile())

    def sink(self, name: str) -> SimulatedSink:
        """The sink of that name. A batch's slots are `NAME[0]`, `NAME[1]` and so on."""
        names = [sink["name"] for sink in self.data["sinks"]]
        if name not in names:
            raise InvalidError(f"no sink is named {name!r}", f"choose from {names}")
        return SimulatedSink(self._native, names.index(name), self.data["sinks"][names.index(name)])

    def assert_budgets_met(self) -> None:
        """Fails unless the pipeline has budgets, all were met, and no lost camera ended the run."""
        __tracebackhide__ = True
        if not self.data["budgets"]:
            raise AssertionError("the pipeline has no `[[budget]]` to meet")
        if self.data["stopped_by"] or not all(budget["met"] for budget in self.data["budgets"]):
            raise AssertionError(f"the budgets are not met with seed {self.data['seed']}:\n{self}")


class SimulatedSink:
    """What came to one sink of a `SimulatedRun`."""

    def __init__(self, native: _native.Simulated, place: int, data: dict[str, Any]) -> None:
        self._native = native
        self._place = place
        self.name: str = data["name"]
        self.delivered: int = data["delivered"]
        self.dropped: int = data["dropped"]
        self.failed: int = data["failed"]
        #: From capture, as "p50", "p99", "p999" and "max". They are infinite if no frame came.
        self.latency_ms: dict[str, float] = data["latency_ms"] or dict.fromkeys(_PERCENTILES, math.inf)
        #: The longest that it went without a frame, after its first.
        self.worst_gap_ms: float = data["worst_gap_ms"]

    def __repr__(self) -> str:
        return f"<sink {self.name!r}: {self.delivered} delivered, {self.dropped} dropped, {self.failed} failed>"

    def frames(self) -> dict[int, Any]:
        """Those that `keep_frames` kept, by their sequence numbers."""
        return dict(self._native.frames(self._place))

    def assert_golden(self, path: str | os.PathLike[str], sequence: int = 0) -> None:
        """As `planeflow.assert_golden`, for the kept frame with that number, or for all the kept lists."""
        __tracebackhide__ = True
        if any(isinstance(frame, List) for frame in self.frames().values()):
            _assert(lambda: self._native.compare_golden_lines(self.name, path))
        elif not _assert(lambda: self._native.compare_golden(self._place, sequence, path)):
            raise AssertionError(f"frame {sequence} of sink {self.name!r} was dropped, or is past `keep_frames`")
