"""Every fenced block of the manual runs, or gets the nearest check that can be made."""

import os
import shutil
from pathlib import Path

import pytest

from jetson import with_elements
from manual import PAGES, Block, blocks, props, prose, ros
from manual.reader import Reader
from processes import ISOLATED, need_namespaces
from test_tutorial import IN_FULL


@pytest.fixture(scope="module")
def belongings(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("props")
    props.make(folder)
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page) and page not in IN_FULL])
def test_a_page_can_be_followed(page: str, belongings: Path, tmp_path: Path, request: pytest.FixtureRequest) -> None:
    shutil.copytree(belongings, tmp_path, dirs_exist_ok=True)
    reader = Reader(page, tmp_path, hurried=True)
    if page == "docs/jetson.md":
        reader.environment |= with_elements(request.getfixturevalue("stand_ins"), tmp_path) | {"PASSWORD": "secret"}
    if page == "docs/ros.md":
        venv = os.environ.get("PLANEFLOW_ROS") or pytest.skip("PLANEFLOW_ROS is not set")
        need_namespaces()
        ros.install(Path(venv), tmp_path)
        reader.within = ISOLATED
    for block in blocks(page):
        reader.follow(block)


@pytest.mark.parametrize("page", PAGES)
def test_no_block_hides_from_that(page: str) -> None:
    rest = prose(page)
    assert [mark for mark in ("```", "~~~", "\n\n    ") if mark in rest] == []


@pytest.mark.parametrize(
    "block",
    [
        Block("yaml", "a: 1\n"),
        Block("rust", "fn main() {}\n"),
        Block("text", "never printed\n"),
        Block("sh", "date\n"),
        Block("sh", "planeflow ops --no-such-flag\n"),
        Block("sh", "planeflow ops no-such-stage &\n"),
        Block("toml", "[[stage]]\nop = 'gamma'\nno_such_key = 1\n"),
    ],
)
def test_a_wrong_or_unchecked_block_fails(block: Block, tmp_path: Path) -> None:
    with pytest.raises(AssertionError):
        Reader("docs/new.md", tmp_path, hurried=True).follow(block)
