"""The README and the tutorial, at full length and from an empty folder."""

from pathlib import Path

from manual import ROOT, blocks
from manual.reader import Reader

__all__ = ["IN_FULL", "ROOT", "blocks"]

README = "README.md"
TUTORIAL = "docs/tutorial.md"
IN_FULL = [README, TUTORIAL]


def follow(page: str, folder: Path) -> None:
    reader = Reader(page, folder, hurried=False)
    for block in blocks(page):
        reader.follow(block)
        assert "warning" not in reader.said


def test_each_command_of_the_tutorial_prints_what_it_shows(tmp_path: Path) -> None:
    follow(TUTORIAL, tmp_path)
    assert (tmp_path / "report/report.html").is_file()


def test_the_readmes_first_example_counts(tmp_path: Path) -> None:
    follow(README, tmp_path)
    assert len((tmp_path / "out/events.jsonl").read_text().splitlines()) == 6
    assert (tmp_path / "out/count.mp4").stat().st_size > 0
