"""The commands of the tutorial and of the README's first example, as they are written."""

import os
import re
import subprocess
from pathlib import Path

from conftest import BINARY

ROOT = Path(__file__).parents[2]


def blocks(page: str) -> list[tuple[str, str]]:
    return re.findall(r"^```(\w+)\n(.*?)^```$", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


def shell(script: str, folder: Path) -> str:
    (folder / "bin").mkdir(exist_ok=True)
    (folder / "bin/planeflow").unlink(missing_ok=True)
    (folder / "bin/planeflow").symlink_to(BINARY)
    environment = {**os.environ, "PATH": f"{folder / 'bin'}:{os.environ['PATH']}"}
    ran = subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=environment, capture_output=True, text=True, timeout=300
    )
    said = ran.stdout + ran.stderr
    assert ran.returncode == 0 and "warning" not in said, script + said
    return said


def test_each_command_of_the_tutorial_prints_what_it_shows(tmp_path: Path) -> None:
    said = ""
    shown = 0
    for language, text in blocks("docs/tutorial.md"):
        if language == "sh":
            said = shell(text, tmp_path)
        else:
            assert text in said
            shown += 1
    assert shown == 4 and (tmp_path / "report/report.html").is_file()


def test_the_readmes_first_example_counts(tmp_path: Path) -> None:
    script = next(text for _, text in blocks("README.md") if "planeflow new" in text)
    assert "door: 4 right, 2 left" in shell(script, tmp_path)
    assert len((tmp_path / "out/events.jsonl").read_text().splitlines()) == 6
    assert (tmp_path / "out/count.mp4").stat().st_size > 0
