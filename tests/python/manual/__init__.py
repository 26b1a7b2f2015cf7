"""The pages of the manual, and their fenced blocks."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[3]
PAGES = ["README.md", "CONTRIBUTING.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^```(\S*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


class Block(NamedTuple):
    language: str
    text: str


def read(path: str) -> str:
    return (ROOT / path).read_text()


def blocks(page: str) -> list[Block]:
    return [Block(*found) for found in FENCED.findall(read(page))]


def prose(page: str) -> str:
    return FENCED.sub("", read(page))
