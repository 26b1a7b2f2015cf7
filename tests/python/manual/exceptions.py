"""The manual's commands that cannot run in a test, each with the reason and the check that it gets instead."""

import os
import re
import shlex
import subprocess
import tomllib
from collections.abc import Callable
from typing import NamedTuple

from conftest import BINARY
from manual import ROOT, read
from manual.sources import FOLDERS

Words = list[str]
VERSION = tomllib.loads(read("Cargo.toml"))["workspace"]["package"]["version"]


def syntax_only(words: Words) -> None:
    """Another project's command. The shell has parsed it, and nothing here knows its flags."""


def flags_parse(words: Words) -> None:
    subprocess.run([BINARY, *words[1:], "--help"], check=True, stdout=subprocess.DEVNULL)


def paths_exist(words: Words) -> None:
    paths = [word for word in words if word.split("/")[0] in FOLDERS]
    listed = subprocess.check_output(["bash", "-c", f"echo {' '.join(paths)}"], text=True)
    assert all((ROOT / path).exists() for path in listed.split()), words


def script_takes_them(words: Words) -> None:
    assert os.access(ROOT / words[0], os.X_OK), words
    assert all(word in read(words[0]) for word in words if word.startswith("--")), words


def cargo_targets_exist(words: Words) -> None:
    paths_exist(words)
    for kind, name in re.findall(r"--(test|example) (\w+)", " ".join(words)):
        assert f'name = "{name}"' in read("tests/Cargo.toml") or list(ROOT.glob(f"*/{kind}s/{name}*")), words


def packages_have_this_version(words: Words) -> None:
    assert set(re.findall(r"planeflow[\w-]*?[-_](\d+\.\d+\.\d+)", " ".join(words))) == {VERSION}, words


def units_are_packaged(words: Words) -> None:
    units = [re.sub("@.*", "@", word) for word in words if word.startswith("planeflow")]
    assert units
    assert all((ROOT / f"tools/package/{unit}.service").is_file() for unit in units), words


def is_built_by_test_c(words: Words) -> None:
    assert 'blocks("docs/c.md")' in read("tests/python/test_c.py")


class Excuse(NamedTuple):
    pattern: str
    reason: str
    check: Callable[[Words], None]


EXCUSES = [
    Excuse(r"planeflow doctor --self-test", "takes minutes; .ci/aarch64 runs it", flags_parse),
    Excuse(r"planeflow compile .*--self-test", "compiles a kernel for every stage; .ci/aarch64 runs it", flags_parse),
    Excuse(r"sudo (apt install|tar) ", "needs root on a board", packages_have_this_version),
    Excuse(r"sudo systemctl |journalctl ", "needs root and systemd", units_are_packaged),
    Excuse(r"sudo (jetson_clocks|tegrastats)", "needs a board", syntax_only),
    Excuse(r"sudo (usermod|systemd-sysusers|ldconfig)", "needs root", syntax_only),
    Excuse(r"ssh ", "needs another machine", syntax_only),
    Excuse(r"pip install planeflow-", "needs an Arm machine; .ci/aarch64 tests the wheel", packages_have_this_version),
    Excuse(r"cargo install --path planeflow-", "is a release build of minutes", packages_have_this_version),
    Excuse(r"pip install ", "downloads, or is a release build of minutes", paths_exist),
    Excuse(r"python3 export\.py", "downloads gigabytes; a small model stands in for its result", syntax_only),
    Excuse(r"(\w+=\S+ )?cargo ", "is a build of minutes, or CI itself", cargo_targets_exist),
    Excuse(r"(\w+=\S+ )?pytest ", "is a step of CI, or needs a GPU", paths_exist),
    Excuse(r"\.ci/run|tools/package/build", "is CI itself, or a step of it", script_takes_them),
    Excuse(r"tools/peers/", "is a benchmark of minutes, and some need a GPU", script_takes_them),
    Excuse(r"cc push_pull\.c|\./push_pull", "test_c.py runs it against the installed library", is_built_by_test_c),
]


def is_excused(command: str) -> bool:
    """Also makes the check that stands in for running it."""
    excuse = next((excuse for excuse in EXCUSES if re.match(excuse.pattern, command)), None)
    if excuse:
        excuse.check(shlex.split(command, comments=True))
    return excuse is not None
