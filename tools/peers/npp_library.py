"""NPP's functions, called with the argument types that its own headers declare."""

import ctypes
import re
from collections.abc import Callable
from ctypes import byref, c_double, c_int, c_size_t, c_void_p
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from command import CommandError
from frames import Image
from npp_peer import nvcc

SOURCE = Path(__file__).resolve().with_name("npp_library.cu")
ALIGNMENT = 512
# Beyond the rotating inputs: outputs, tables and NPP's scratch buffers.
SPARE_BYTES = 512 << 20
# Filters with no border rule read this far outside their picture.
GUARD_BYTES = 1 << 20


def structure(*members: Any) -> type[ctypes.Structure]:  # noqa: ANN401
    return type("Structure", (ctypes.Structure,), {"_fields_": [(f"m{i}", kind) for i, kind in enumerate(members)]})


Context = structure(c_void_p, *[c_int] * 4, c_size_t, *[c_int] * 4)
# Any other type is an enumeration or an integer.
TYPES: dict[str, Any] = {
    "Npp8u": ctypes.c_uint8,
    "Npp16s": ctypes.c_int16,
    "Npp32f": ctypes.c_float,
    "double": c_double,
    "size_t": c_size_t,
    "NppiSize": structure(c_int, c_int),
    "NppiPoint": structure(c_int, c_int),
    "NppiRect": structure(*[c_int] * 4),
}


@dataclass(frozen=True)
class Picture:
    """Packed rows in device memory. As an argument it stands for its address and its step."""

    address: int
    shape: tuple[int, ...]
    sample_bytes: int = 1

    @property
    def size(self) -> tuple[int, int]:
        return self.shape[1], self.shape[0]

    @property
    def rectangle(self) -> tuple[int, ...]:
        return 0, 0, *self.size

    @property
    def channels(self) -> int:
        return self.shape[2] if len(self.shape) > 2 else 1

    @property
    def step(self) -> int:
        return self.shape[1] * self.channels * self.sample_bytes


def converted(declaration: str, value: Any) -> object:  # noqa: ANN401
    """An address or a list may be given for a pointer or an array, and a tuple for a structure."""
    kind = TYPES.get(re.findall(r"\w+", declaration.replace("const", ""))[0], c_int)
    depth = ("*" in declaration) + ("[" in declaration)
    if depth == 0:
        return kind(*value) if isinstance(value, tuple) else kind(value)
    if isinstance(value, int):
        return c_void_p(value)
    items = np.ravel(value).tolist()
    return ((c_void_p if depth == 2 else kind) * len(items))(*items)


class Npp:
    def __init__(self, scratch: Path) -> None:
        library = scratch / "npp_library.so"
        nvcc("-shared", "-Xcompiler=-fPIC", "-Xlinker=--no-as-needed", str(SOURCE), "-o", str(library))
        prototypes = re.findall(r"\bnppi(\w+)\s*\(([^()]*)\)\s*;", nvcc("-E", str(SOURCE)))
        self._parameters = {name: parameters.split(",") for name, parameters in prototypes}
        self._library = ctypes.CDLL(str(library))
        self._made: list[Callable[[], None]] = []
        self._context, cache_bytes, text, arena = Context(), c_int(), ctypes.create_string_buffer(512), c_size_t()
        self._own("open_device", byref(self._context), byref(cache_bytes), text, len(text))
        self.description, self.cache_bytes = text.value.decode(), cache_bytes.value
        capacity = 2 * self.cache_bytes + SPARE_BYTES
        self._own("allocate_bytes", byref(arena), c_size_t(capacity + 2 * GUARD_BYTES))
        self._start = self._next = arena.value + GUARD_BYTES
        self._end = self._start + capacity

    def has(self, name: str) -> bool:
        return f"{name}_Ctx" in self._parameters

    def call(self, name: str, *arguments: object) -> None:
        """`name` is without `nppi` and `_Ctx`. Warnings fail too: NPP reports a call that did nothing as one."""
        values = [v for a in arguments for v in ((a.address, a.step) if isinstance(a, Picture) else (a,))]
        name, context = (f"{name}_Ctx", [self._context]) if self.has(name) else (name, [])
        if name not in self._parameters:
            raise CommandError(f"this release has no {name}")
        declarations = self._parameters[name][: -1 if context else None]
        typed = [converted(*pair) for pair in zip(declarations, values, strict=True)] + context
        function = self._library[f"nppi{name}"]

        def bound() -> None:
            if status := function(*typed):
                raise CommandError(f"{name} gave status {status}")

        bound()
        self._made.append(bound)

    def scratch(self, sizing_function: str, *arguments: object) -> int:
        """A buffer of the size that the function asks for. `...` stands for where it answers."""
        size = c_size_t()
        self.call(sizing_function, *(ctypes.addressof(size) if given is ... else given for given in arguments))
        return self.allocate(size.value)

    def allocate(self, size: int) -> int:
        address, self._next = self._next, self._next + -(-size // ALIGNMENT) * ALIGNMENT
        if self._next > self._end:
            raise CommandError(f"there is no room for {size} more bytes")
        return address

    def free_all(self) -> None:
        self._next = self._start

    def upload(self, image: Image) -> Picture:
        picture, packed = Picture(self.allocate(image.nbytes), image.shape, image.itemsize), np.ascontiguousarray(image)
        self._own("copy_bytes", c_void_p(picture.address), c_void_p(packed.ctypes.data), c_size_t(image.nbytes))
        return picture

    def copies(self, image: Image, count: int) -> list[Picture]:
        first = self.upload(image)
        others = [replace(first, address=self.allocate(image.nbytes)) for _ in range(count - 1)]
        for other in others:
            self._own("copy_bytes", c_void_p(other.address), c_void_p(first.address), c_size_t(image.nbytes))
        return [first, *others]

    def download(self, picture: Picture, like: Image) -> Image:
        image = np.empty_like(like)
        self._own("copy_bytes", c_void_p(image.ctypes.data), c_void_p(picture.address), c_size_t(image.nbytes))
        return image

    def best_us(self, enqueue: Callable[[int], None], frames: int, timings: int, *, as_graph: bool) -> float:
        """Each frame's calls are made once, and then timed with their arguments already converted."""
        best, failures, calls = c_double(), [], []
        for frame in range(frames):
            self._made = []
            enqueue(frame)
            calls.append(self._made)

        # An exception cannot pass through the C++ that calls this.
        def guarded(frame: int) -> None:
            try:
                for bound in calls[frame]:
                    bound()
            except CommandError as error:
                failures.append(error)

        self._own("best_frame_us", byref(best), frames, timings, int(as_graph), ctypes.CFUNCTYPE(None, c_int)(guarded))
        if failures:
            raise failures[0]
        return best.value

    def _own(self, name: str, *arguments: object) -> None:
        function = self._library[name]
        function.restype = ctypes.c_char_p
        if reason := function(*arguments):
            raise CommandError(reason.decode())
