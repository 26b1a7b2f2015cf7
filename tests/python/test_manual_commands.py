"""The manual's commands and flags are the binary's."""

import os
import re

import pytest

from manual import PAGES, ROOT, prose
from manual.commands import HEADING, entries, help_text, reference


def test_the_reference_is_current() -> None:
    page = ROOT / "docs/commands.md"
    current = page.read_text().split(HEADING)[0] + reference()
    if os.environ.get("PLANEFLOW_UPDATE_GOLDEN") == "1":
        page.write_text(current)
    assert page.read_text() == current, "run this test with PLANEFLOW_UPDATE_GOLDEN=1"


@pytest.mark.parametrize("page", PAGES)
def test_a_command_in_a_sentence_has_the_flags_that_it_is_given(page: str) -> None:
    commands = [entry.name for entry in entries()]
    for span in re.findall(r"`([^`]+)`", prose(page)):
        if found := re.match(r"(planeflow )?([a-z]+)\b(.*)", span, re.DOTALL):
            prefix, command, rest = found.groups()
            assert command in commands or not prefix, span
            if command in commands:
                assert set(re.findall(r"--[\w-]+", rest)) <= set(re.findall(r"--[\w-]+", help_text(command))), span
