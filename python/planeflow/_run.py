"""A pipeline's own sources, in your loop."""

from __future__ import annotations

import atexit
import traceback
from typing import Any, Iterator
from weakref import WeakSet

from . import _native
from ._graph import setting_of
from ._profile import Profile
from ._values import Result, result_of, totals_of
from .errors import Error

_OPEN: WeakSet[Run] = WeakSet()


class Run(Iterator[Result]):
    """A pipeline that runs on threads of its own, from `Pipeline.run`. It yields a `Result` for each frame.

    It ends with its sources, or when it is stopped, dropped or left as a `with` block. Its files are then made whole.
    """

    def __init__(self, native: _native.Run, pipeline: object) -> None:
        self._native = native
        self._sinks = native.sinks
        # That keeps its Python stages.
        self._pipeline = pipeline
        _OPEN.add(self)

    def __next__(self) -> Result:
        parts = self._native.pull()
        if parts is None:
            self.join()
            raise StopIteration
        return result_of(self._sinks, parts)

    def __enter__(self) -> Run:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def push(self, frame: Any, source: str | None = None, *, timestamp_ns: int | None = None) -> None:
        """Gives a copy of a frame to the `app:` source of that name, or to the only one. It waits for room."""
        self._native.push(frame, source, timestamp_ns)

    def close(self, source: str | None = None) -> None:
        """Says that the `app:` source of that name, or the only one, has no more frames. `stop` ends a run."""
        self._native.close(source)

    def set(self, key: str, value: Any) -> None:
        """Sets a stage's key or a camera's control for this run, as in `set("threshold.above", 40)`."""
        self._native.set(key, setting_of(value))

    def join(self) -> None:
        """Closes the `app:` sources, and waits for the run to end. It is for a run that gives the program no sink."""
        try:
            self._native.join()
        except Error:
            _OPEN.discard(self)
            raise
        _OPEN.discard(self)

    def stop(self) -> None:
        """Ends the run within a second. It raises the run's error, unless the loop has."""
        if self in _OPEN:
            _OPEN.discard(self)
            self._native.stop()

    @property
    def totals(self) -> dict[str, dict[str, int]]:
        """What each line and zone has counted so far, as in `totals["door"]["left"]`."""
        return totals_of(self._native.totals())

    def profile(self) -> Profile:
        """Of its frames so far, if the pipeline was loaded with `profile=True`."""
        return Profile(self._native.profile())


@atexit.register
def _stop_all() -> None:
    """Their outputs must be made whole, and their Python stages need the interpreter to end."""
    for run in list(_OPEN):
        try:
            run.stop()
        except Error:
            traceback.print_exc()
