"""Follows a page from top to bottom in a scratch folder, as its reader would."""

import os
import re
from pathlib import Path

from conftest import BINARY
from jobs import free_port, sink, source
from manual import Block, pipelines, read, shell

# The test that runs or builds each of these languages, where it names its pages.
ELSEWHERE = {
    "rust": "tests/src/manual.rs",
    "python": "python/tests/test_manual.py",
    "c": "tests/python/test_c.py",
    "cpp": "tests/python/test_c.py",
    "cmake": "tests/python/test_c.py",
}


class Reader:
    def __init__(self, page: str, folder: Path, *, hurried: bool) -> None:
        self.page = page
        self.folder = folder
        self.hurried = hurried
        self.port = free_port()
        self.said = ""
        self.within: list[str] = []
        (folder / "bin").mkdir()
        (folder / "bin/planeflow").symlink_to(BINARY)
        own = {"PATH": f"{folder / 'bin'}:{os.environ['PATH']}", "PLANEFLOW_CACHE": str(folder / "cache")}
        self.environment = os.environ | own

    def run(self, script: str) -> str:
        return shell.run(script, self.folder, self.environment, self.within)

    def confined(self, text: str) -> str:
        """With a free port of loopback, and the scratch folder in place of the system's."""
        text = re.sub(r"(0\.0\.0\.0|127\.0\.0\.1):\d+", f"127.0.0.1:{self.port}", text)
        return re.sub(r" /(etc|opt)/", r" ./\1/", text).replace("sudo install", "install")

    def follow(self, block: Block) -> None:
        text = self.confined(block.text)
        match block.language.removesuffix(",no_run"):
            case "sh":
                script = shell.runnable(text)
                self.said = self.run(shell.shortened(script) if self.hurried else script)
            case "text":
                assert text in self.said
            case "toml":
                self.run(pipelines.command_for(text, self.folder))
            case "json":
                (self.folder / "block.jsonl").write_text(text)
                self.follow(Block("toml", source("block.jsonl", size=[1280, 720]) + sink("jsonl:-")))
            case language if language in ELSEWHERE:
                assert f'{self.page}")' in read(ELSEWHERE[language]), f"add {self.page} to {ELSEWHERE[language]}"
            case language:
                raise AssertionError(f"nothing checks a block of {language!r}:\n{text}")
