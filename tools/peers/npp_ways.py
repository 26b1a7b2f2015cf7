"""What the NPP calls of a row are built from."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from frames import Image
from job import Table
from npp_library import Npp, Picture

# Takes the row's input pictures, and then its output.
Way = Callable[..., None]
Ways = dict[str, Way]

ORIGIN = 0, 0
BORDER_REPLICATE = 2
MASK_SIZES = {3: 200, 5: 201, 7: 400}


@dataclass
class Case:
    npp: Npp
    stage: Table
    format: str
    source: Picture
    # Gives the output's shape and type. It is our own output, unless a builder replaces it.
    output: Image

    @property
    def kind(self) -> str:
        return f"8u_C{self.source.channels}R"

    @property
    def output_size(self) -> tuple[int, int]:
        return self.output.shape[1], self.output.shape[0]

    def table(self, values: ArrayLike, dtype: DTypeLike) -> int:
        return self.npp.upload(np.asarray(values, dtype)).address

    def intermediate(self, *shape: int) -> Picture:
        return self.npp.upload(np.zeros(shape or self.source.shape, np.uint8))

    def plain(self, name: str, *arguments: object, kind: str = "") -> Ways:
        """A function that takes the source, the destination and the size first."""
        function = f"{name}_{kind or self.kind}"
        return {name: lambda image, out: self.npp.call(function, image, out, image.size, *arguments)}

    def bordered(self, name: str, *arguments: object, kind: str = "") -> Ways:
        """A function that is told where the source ends."""
        function = f"{name}_{kind or self.kind}"
        return {name: lambda image, out: self.npp.call(function, image, image.size, ORIGIN, out, out.size, *arguments)}

    def windowed(self, name: str, *arguments: object, kind: str = "") -> Ways:
        """Both forms of a filter. The one with no border rule reads past the picture, and so does a little less."""
        with_border = name.replace("32f", "Border32f") if "32f" in name else f"{name}Border"
        ways = self.bordered(with_border, *arguments, BORDER_REPLICATE, kind=kind)
        ways |= self.plain(name, *arguments, kind=kind)
        return {name: way for name, way in ways.items() if self.npp.has(f"{name}_{kind or self.kind}")}


def chained(first: Ways, between: Picture, second: Ways) -> Ways:
    """Pairs the ways in order."""

    def both(one: Way, other: Way) -> Way:
        def way(image: Picture, out: Picture) -> None:
            one(image, between)
            other(between, out)

        return way

    return {f"{a} + {b}": both(first[a], second[b]) for a, b in zip(first, second, strict=False)}
