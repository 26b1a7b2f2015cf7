"""Counts the instructions of an aarch64 program under QEMU."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from command import run

#: QEMU 7 has no Cortex-A78, whose instruction set this core shares.
CORE = "cortex-a76"
LIBRARIES = Path("/usr/aarch64-linux-gnu")


@dataclass(frozen=True)
class Counted:
    instructions: int
    #: The runs of each block of code, by its address and length.
    blocks: Counter[tuple[int, int]]
    output: str


class Emulator:
    def __init__(self, folder: Path) -> None:
        self._plugin = folder / "counter.so"
        major = int(re.findall(r"version (\d+)", run(["qemu-aarch64", "--version"]))[0])
        source = Path(__file__).parent / "arm/counter.c"
        version = f"-DPLUGIN_VERSION={1 if major < 9 else 2}"
        run(["cc", "-O2", "-shared", "-fPIC", version, str(source), "-o", str(self._plugin)])

    def count(self, command: list[str], root: Path = LIBRARIES, **variables: str) -> Counted:
        with TemporaryDirectory() as folder:
            files = {"COUNT_FILE": Path(folder, "count"), "BLOCKS_FILE": Path(folder, "blocks")}
            environment = [f"{name}={value}" for name, value in {**variables, **files}.items()]
            qemu = ["qemu-aarch64", "-cpu", CORE, "-L", str(root), "-plugin", str(self._plugin)]
            output = run(["env", *environment, *qemu, *command])
            blocks: Counter[tuple[int, int]] = Counter()
            for line in files["BLOCKS_FILE"].read_text().splitlines():
                address, length, runs = map(int, line.split())
                blocks[address, length] += runs
            return Counted(int(files["COUNT_FILE"].read_text()), blocks, output)
