"""Every link into the repository leads to a file, and to a heading of it."""

import re
from pathlib import Path

import pytest

from manual import PAGES, ROOT, prose
from manual.sources import sources


def anchors(path: Path) -> set[str]:
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(str(path)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page: str) -> list[str]:
    return re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))


def resolves(link: str, page: Path) -> bool:
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", [*PAGES, "CHANGELOG.md"])
def test_a_pages_links_resolve(page: str) -> None:
    assert [link for link in links(page) if not resolves(link, ROOT / page)] == []


def test_the_pages_that_the_code_names_exist() -> None:
    named = {link for text in sources().values() for link in re.findall(r"docs/[\w-]+\.md(?:#[\w-]+)?", text)}
    assert named
    assert [link for link in named if not resolves(link, ROOT / "README.md")] == []


def test_the_index_has_every_page() -> None:
    listed = {link.partition("#")[0] for link in links("docs/README.md")}
    assert {path.name for path in ROOT.glob("docs/*.md")} - listed == {"README.md"}
