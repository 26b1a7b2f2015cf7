"""Runs and times rows with planeflow."""

import json
import re
from pathlib import Path

import numpy as np

from command import CommandError, run
from frames import Image, barrel_map, frame
from rows import MAP_FILE, Row


def cause(error: CommandError) -> str:
    """The first sentence of what the program said."""
    lines = str(error).splitlines()
    return next((line.strip() for line in lines[1:] if line.strip()), lines[0]).replace("|", "/")[:160]


class Planeflow:
    def __init__(self, binary: str, engine: str, folder: Path, photo: Path | None, rows: list[Row]) -> None:
        self.engine, self._binary, self._folder, self._photo = engine, binary, folder.resolve(), photo
        run([binary, "--version"])
        folder.mkdir(parents=True, exist_ok=True)
        if any("map" in row.stage for row in rows):
            np.save(folder / MAP_FILE, barrel_map())
        for name, index in {(name, index) for row in rows for index, name in enumerate(row.formats)}:
            frame(photo, name, index).tofile(self._input_file(name, index))
        for row in rows:
            inputs = [self._input_file(name, index) for index, name in enumerate(row.formats)]
            self._file(row, "toml").write_text(row.pipeline(inputs, self._file(row, "npy")))

    def inputs(self, row: Row) -> list[Image]:
        return [frame(self._photo, name, index) for index, name in enumerate(row.formats)]

    def run(self, row: Row) -> str:
        """Makes the row's output, or says why not. Every engine gives the same bytes, and the CPU starts soonest."""
        try:
            run([self._binary, "run", str(self._file(row, "toml")), "--engine", "cpu", "--threads", "1"])
        except CommandError as error:
            return cause(error)
        return ""

    def output(self, row: Row) -> Image:
        return np.asarray(np.load(self._file(row, "npy"), mmap_mode="r")[0])

    def bench(self, rows: list[Row], timings: int) -> dict[str, float | str]:
        """Each row's best timing in microseconds, or why it has none."""
        if not rows:
            return {}
        options = ["--engine", self.engine, "--threads", "1", "--no-cache", "--real-frames", "--json"]
        options += ["--repeat", str(timings), "--min-repeat-ms", "2"]
        try:
            output = run([self._binary, "bench", *(str(self._file(row, "toml")) for row in rows), *options])
        except CommandError as error:
            if len(rows) == 1:
                return {rows[0].name: cause(error)}
            return self.bench(rows[: len(rows) // 2], timings) | self.bench(rows[len(rows) // 2 :], timings)
        reports = re.findall(r"^\{$.*?^\}$", output, re.MULTILINE | re.DOTALL)
        return {row.name: json.loads(report)["min_us"] for row, report in zip(rows, reports, strict=True)}

    def _input_file(self, name: str, index: int) -> Path:
        return self._folder / f"{name}-{index}.raw"

    def _file(self, row: Row, extension: str) -> Path:
        return self._folder / f"{row.name.replace('/', '_')}.{extension}"
