"""libplaneflow as a C or C++ program finds it, under AddressSanitizer. PLANEFLOW_C_LIBRARY names a build of it."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from test_tutorial import ROOT, blocks

LIBRARY = os.environ.get("PLANEFLOW_C_LIBRARY", ROOT / "target/debug/libplaneflow_c.so")
STRICT = "-g -Wall -Wextra -Wpedantic -Werror -fsanitize=address,undefined -fno-sanitize-recover=all"
PRINTED = "   0   0   0 255\n   0 255 255 255\n"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("c")
    subprocess.run([ROOT / "c/install", folder / "first", LIBRARY], check=True)
    return (folder / "first").rename(folder / "moved")


def shell(script: str, prefix: Path, folder: Path) -> str:
    shutil.copytree(ROOT / "c/examples", folder, dirs_exist_ok=True)
    places = {"PKG_CONFIG_PATH": "lib/pkgconfig", "LD_LIBRARY_PATH": "lib", "CMAKE_PREFIX_PATH": ""}
    environment = {**os.environ, **{name: str(prefix / place) for name, place in places.items()}}
    environment |= {"CFLAGS": STRICT, "CXXFLAGS": STRICT}
    ran = subprocess.run(["bash", "-ec", script], cwd=folder, env=environment, capture_output=True, text=True)
    assert ran.returncode == 0 and not ran.stderr, ran.stdout + ran.stderr
    return ran.stdout


def test_the_manuals_program_is_the_example_and_builds_with_pkg_config(prefix: Path, tmp_path: Path) -> None:
    page = blocks("docs/c.md")
    examples = "".join(path.read_text() for path in (ROOT / "c/examples").iterdir())
    shown = [text for language, text in page if language in ("c", "cpp", "cmake")]
    assert len(shown) == 3 and all(text in examples for text in shown)
    script = next(text for language, text in page if "pkg-config" in text)
    assert shell(script.replace("cc ", "cc $CFLAGS "), prefix, tmp_path) == PRINTED


def test_both_examples_build_with_cmake(prefix: Path, tmp_path: Path) -> None:
    script = "cmake -S . -B build >/dev/null && cmake --build build >/dev/null && build/push_pull && build/opencv"
    assert shell(script, prefix, tmp_path) == PRINTED + "the largest difference is 0\n"


def test_the_header_keeps_its_promises(prefix: Path, tmp_path: Path) -> None:
    script = (
        f"cc $CFLAGS -std=c99 -pthread '{ROOT}/c/tests/contract.c' $(pkg-config --cflags --libs planeflow); ./a.out"
    )
    assert shell(script, prefix, tmp_path) == "passed\n"
