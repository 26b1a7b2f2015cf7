"""The reference of commands and flags, made from the binary's help."""

import re
import subprocess
from collections import defaultdict
from functools import cache
from typing import NamedTuple

from conftest import BINARY

HEADING = "## Shared flags\n"
SHARED_BY = 4
ENTRY = re.compile(r"^ {2,6}(\S.*?)(?: {2,}(\S.*))?$((?:\n(?: {7,}.*)?$)*)", re.MULTILINE)


class Entry(NamedTuple):
    name: str
    meaning: str


@cache
def help_text(*command: str) -> str:
    return subprocess.check_output(["planeflow", *command, "--help"], executable=BINARY, text=True)


def entries(*command: str) -> list[Entry]:
    """Its arguments, flags and subcommands."""
    found = []
    for name, first, rest in ENTRY.findall(help_text(*command)):
        meaning = re.sub(r"\n +- ([\w-]+):", r"<br>`\1`:", first + rest)
        meaning = re.sub(r"\s+Possible values:", "", meaning)
        found.append(Entry(name, " ".join(meaning.split())))
    return [entry for entry in found if entry.name not in ("help", "-h, --help", "-V, --version")]


def row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |\n"


def reference() -> str:
    takers = defaultdict(list)
    for command in entries():
        for entry in entries(command.name):
            takers[entry].append(f"`{command.name}`")
    shared = [entry for entry, names in takers.items() if len(names) >= SHARED_BY]

    text = f"{HEADING}\nThe rest of this page is generated from the commands' `--help`.\n\n"
    text += "| Flag | Meaning | Commands |\n|---|---|---|\n"
    text += "".join(row(f"`{entry.name}`", entry.meaning, ", ".join(takers[entry])) for entry in shared)
    for command in entries():
        usage = re.search(r"^Usage: (.*)", help_text(command.name), re.MULTILINE)[1]
        text += f"\n## {command.name}\n\n`{usage}`\n\n{command.meaning}.\n"
        if own := [entry for entry in entries(command.name) if entry not in shared]:
            text += "\n| Argument | Meaning |\n|---|---|\n"
            text += "".join(row(f"`{entry.name}`", entry.meaning) for entry in own)
    return text
