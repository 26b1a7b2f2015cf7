"""The hottest code of an emulated run, and the cycles that llvm-mca expects a Cortex-A78 to take over it."""

import re
from collections import Counter
from pathlib import Path

from command import run

#: Where QEMU puts a position-independent program.
LOAD_ADDRESS = 0x55_0000_0000
#: The blocks that are looked at make this share of the instructions.
COVERED = 0.95
ITERATIONS = 20


def disassemble(binary: Path, address: int, length: int) -> list[str]:
    span = [f"--start-address={address}", f"--stop-address={address + 4 * length}"]
    listing = run(["llvm-objdump", "--disassemble", "--no-show-raw-insn", "--no-leading-addr", *span, str(binary)])
    return [line.strip() for line in listing.splitlines() if re.match(r"\s+\t", line)]


def cycles_of(instructions: list[str], scratch: Path) -> float:
    """For one of many runs in a row, with all data in the first cache."""
    # A jump's target is no label here, and llvm-mca takes a call for 100 cycles.
    lines = ("nop" if "<" in line or line.startswith("blr") else line for line in instructions)
    (scratch / "block.s").write_text("".join(f"{line}\n" for line in lines))
    model = ["-mtriple=aarch64", "-mcpu=cortex-a78", f"-iterations={ITERATIONS}"]
    report = run(["llvm-mca", *model, "--all-views=false", "--summary-view", str(scratch / "block.s")])
    return int(re.findall(r"Total Cycles:\s+(\d+)", report)[0]) / ITERATIONS


def modelled_cycles(binary: Path, blocks: Counter[tuple[int, int]], scratch: Path) -> float:
    """The other blocks are taken to need as many for each instruction as the hottest do."""
    total = sum(length * runs for (_, length), runs in blocks.items())
    instructions = 0
    cycles = 0.0
    for (address, length), runs in sorted(blocks.items(), key=lambda item: -item[0][1] * item[1]):
        # What is not in the program is the C library's.
        if listing := disassemble(binary, address - LOAD_ADDRESS, length):
            instructions += length * runs
            cycles += cycles_of(listing, scratch) * runs
        if instructions >= COVERED * total or length * runs < total / 2000:
            break
    return cycles * total / instructions
