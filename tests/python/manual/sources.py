"""The repository's code, which the manual's names are checked against."""

from functools import cache

from manual import ROOT

FOLDERS = [".ci", "board-support", "c", "pipelines", "python", "runtime", "tests", "tools"]
KINDS = ["", ".c", ".cu", ".cuh", ".h", ".py", ".rs", ".service", ".toml", ".xml"]


@cache
def sources() -> dict[str, str]:
    paths = [path for folder in FOLDERS for path in (ROOT / folder).rglob("*") if path.suffix in KINDS]
    texts = {str(path.relative_to(ROOT)): path.read_text(errors="replace") for path in paths if path.is_file()}
    # A name must not vouch for itself.
    return {name: text for name, text in texts.items() if not name.startswith("tests/python/test_manual_")}
