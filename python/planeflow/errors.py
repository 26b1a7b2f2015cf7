"""The exceptions."""

from __future__ import annotations

import builtins


class Error(Exception):
    """Any of planeflow's errors. `message` is its cause, and `help` its cure if one is known."""

    def __init__(self, message: str, help: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.help = help

    def __str__(self) -> str:
        return self.message if self.help is None else f"{self.message}\n  help: {self.help}"

    def __reduce__(self) -> tuple[type[Error], tuple[str, str | None]]:
        return type(self), (self.message, self.help)


class InvalidError(Error, ValueError):
    """A file, a parameter or a frame is wrong."""


class UnavailableError(Error):
    """An engine, a library, a program or a device is not there."""


class LimitError(Error):
    """It needs more memory, or more of anything else, than there is."""


class IoError(Error, OSError):
    """A file or a device could not be read or written, or ended inside a frame."""


class TimeoutError(Error, builtins.TimeoutError):
    """The time that was allowed has passed."""


class ClosedError(Error):
    """The pipeline, the run or the source takes no more."""


class FailedError(Error):
    """Work on a frame did not complete. If a Python stage raised, that exception is its `__cause__`."""


_KINDS: dict[str, type[Error]] = {
    "Invalid": InvalidError,
    "Unavailable": UnavailableError,
    "Limit": LimitError,
    "Io": IoError,
    "Truncated": IoError,
    "Timeout": TimeoutError,
    "Closed": ClosedError,
    "Failed": FailedError,
}


def _of_kind(kind: str, message: str, help: str | None) -> Error:
    return _KINDS.get(kind, Error)(message, help)
