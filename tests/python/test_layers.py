"""The top-level modules of each crate import in one direction."""

import re
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
# Unit tests may use any layer, and end their files.
TESTS = re.compile(r"^#\[cfg\((?:all\()?test\b.*\]\n(?:pub\S* )?mod \w+ \{.*", re.MULTILINE | re.DOTALL)
TEST_FILE = re.compile(r"^#\[cfg\((?:all\()?test\b.*\]\n(?:pub\S* )?mod (\w+);", re.MULTILINE)


def code(path: Path) -> str:
    return re.sub(r"^\s*//.*", "", TESTS.sub("", path.read_text()), flags=re.MULTILINE)


def names_after(text: str, prefix: str) -> set[str]:
    """The first word of each path that starts with `prefix`, those in braces too."""
    names = set()
    for name, group in re.findall(rf"(?<![\w:]){prefix}(?:(\w+)|\{{([^;]*)\}};)", text):
        while "{" in group:
            group = re.sub(r"\{[^{}]*\}", "", group)
        names.update([name] if name else re.findall(r"(?:^|,)\s*(\w+)", group))
    return names


def imports(source: Path) -> dict[str, dict[str, list[str]]]:
    """For each module, the others that it names, and where."""
    root = code(source / "lib.rs")
    homes = {module: module for module in re.findall(r"\bmod (\w+);", root)}
    for module in list(homes):
        homes = dict.fromkeys(names_after(root, f"{module}::"), module) | homes
    files = sorted(source.rglob("*.rs"))
    folders = {path: path.parent if path.stem in ("mod", "lib") else path.with_suffix("") for path in files}
    tests = [folders[path] / name for path in files for name in TEST_FILE.findall(path.read_text())]
    found = defaultdict(lambda: defaultdict(list))
    for path, folder in folders.items():
        parts = folder.relative_to(source).parts
        if parts and not any(folder.is_relative_to(test) for test in tests):
            for name in names_after(code(path), f"(?:crate::|{'super::' * len(parts)})"):
                if homes.get(name, parts[0]) != parts[0]:
                    found[parts[0]][homes[name]].append(f"{name} in {path.relative_to(source)}")
    return found


def circle(source: Path) -> list[str]:
    found = imports(source)
    try:
        TopologicalSorter(found).prepare()
    except CycleError as error:
        ring = error.args[1]
        return [found[user][used][0] for used, user in pairwise(ring)]
    return []


@pytest.mark.parametrize("crate", ["runtime", "board-support", "pipelines", "tools", "c"])
def test_no_modules_import_each_other(crate: str) -> None:
    assert len(imports(CHECKOUT / crate / "src")) > 1
    assert circle(CHECKOUT / crate / "src") == []


@pytest.mark.parametrize("line", ["use crate::{High, other::{A, B}};", "use super::high::High;", "crate::high::f();"])
def test_a_circle_is_found_however_it_is_spelt(tmp_path: Path, line: str) -> None:
    (tmp_path / "lib.rs").write_text("mod high;\nmod low;\npub use high::{High, Higher};\n")
    (tmp_path / "high.rs").write_text("use crate::low::Low;\n")
    (tmp_path / "low.rs").write_text(f"// {line}\n#[cfg(test)]\nmod tests {{\n{line}\n}}\n")
    assert circle(tmp_path) == []
    (tmp_path / "low.rs").write_text(line)
    assert len(circle(tmp_path)) == 2


@pytest.mark.parametrize("module", ["plan", "schedule", "session", "sim"])
def test_the_planner_session_and_simulator_name_no_engine(module: str) -> None:
    files = [path for path in (CHECKOUT / "runtime/src" / module).rglob("*.rs") if path.stem != "tests"]
    named = re.compile(r"EngineKind::(?:Cpu|Gpu|Pva)\b|\b(?:cpu|cuda|pva|simd)::")
    assert files
    assert [f"{name} in {path.name}" for path in files for name in named.findall(code(path))] == []
