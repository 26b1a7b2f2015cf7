"""Prints the licence texts of the crates that go into the packages for the target that the argument names."""

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

PREFIXES = ("license", "licence", "copying", "copyright", "notice", "unlicense")


def cargo(*arguments: str) -> str:
    return subprocess.run(["cargo", *arguments, "--locked"], check=True, stdout=subprocess.PIPE, text=True).stdout


def linked_crates(target: str) -> set[tuple[str, str]]:
    tree = cargo("tree", "--package=planeflow-python", f"--target={target}", "--edges=normal", "--prefix=none")
    return {(name, version.removeprefix("v")) for name, version, *_ in map(str.split, tree.splitlines())}


def licence_texts(folder: Path) -> list[str]:
    named = [path for path in folder.iterdir() if path.name.lower().startswith(PREFIXES)]
    files = [file for path in named for file in (path.iterdir() if path.is_dir() else [path])]
    return [file.read_text(encoding="utf-8", errors="replace").strip() for file in sorted(files) if file.is_file()]


def main(target: str) -> None:
    linked = linked_crates(target)
    crates_of_text: defaultdict[str, list[str]] = defaultdict(list)
    print("planeflow is built with Rust's standard library (MIT OR Apache-2.0) and these crates:\n")
    for crate in json.loads(cargo("metadata", "--format-version=1", f"--filter-platform={target}"))["packages"]:
        if crate["source"] and (crate["name"], crate["version"]) in linked:
            print(f"{crate['name']} {crate['version']}: {crate['license']}, {crate['repository'] or 'on crates.io'}")
            for text in licence_texts(Path(crate["manifest_path"]).parent):
                crates_of_text[text].append(crate["name"])
    for text, crates in crates_of_text.items():
        print(f"\n{'=' * 80}\nFrom {', '.join(crates)}:\n\n{text}")


if __name__ == "__main__":
    main(sys.argv[1])
