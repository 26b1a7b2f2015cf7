"""Where each frame's time went."""

from __future__ import annotations

import json
import os
from typing import Any

from . import _native
from .errors import InvalidError


class Profile:
    """The times of a pipeline's frames. Printed, it is the table of `planeflow run --profile`."""

    def __init__(self, text: str | None) -> None:
        if text is None:
            raise InvalidError("no frame has been timed", "load the pipeline with `profile=True`, and run some")
        self._text = text
        #: All that `profile.json` holds.
        self.data: dict[str, Any] = json.loads(text)

    def __str__(self) -> str:
        return _native.profile_text(self._text)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes `profile.json`, `trace.json` and `report.html`."""
        _native.save_profile(self._text, folder)
