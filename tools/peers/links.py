"""Measures a link on one machine, and pools of workers. Usage: links.py PLANEFLOW [WORKERS...]"""

import json
import re
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FRAMES = 240
LINK = """
host = [{{ name = "a", listen = "tcp/127.0.0.1:{port}" }}, {{ name = "b" }}]
source = [{{ uri = "pattern:", format = "rgb8", size = [1920, 1080], fps = 30, frames = 300 }}]
sink = [{{ uri = "null:", host = "b" }}]
"""
POOL = """
host = [{{ name = "a", listen = "tcp/127.0.0.1:{port}" }}, {{ name = "b", workers = 8 }}]
source = [{{ uri = "pattern:", format = "rgb8", size = [1280, 720], frames = {frames} }}]
stage = [{{ op = "median", size = 5, host = "b" }}, {{ op = "median", size = 5 }}, {{ op = "median", size = 5 }}]
sink = [{{ uri = "null:" }}]
"""


def start(binary: str, folder: Path, *flags: str) -> subprocess.Popen[str]:
    command = [binary, "run", "p.toml", "--engine", "cpu", "--threads", "1", "--no-cache", *flags]
    return subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True)


def write(folder: Path, text: str, frames: int) -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        (folder / "p.toml").write_text(text.format(port=free.getsockname()[1], frames=frames))


def rate(run: subprocess.Popen[str]) -> float:
    said = run.communicate()[1]
    found = re.search(r"([\d.]+) frames/s", said)
    if found is None:
        sys.exit(said)
    return float(found[1])


def main(binary: str, counts: list[int]) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write(folder, LINK, 0)
        for run in [start(binary, folder, "--host", host, "--profile", host) for host in "ab"]:
            rate(run)
        (link,) = json.loads((folder / "b/profile.json").read_text())["links"]
        usual, worst = (nanoseconds / 1e6 for nanoseconds in link["transit_ns"])
        print(f"1080p RGB: {link['frames']} frames, transit p50 {usual:.2f} ms, p99 {worst:.2f} ms")
        write(folder, POOL, FRAMES)
        alone = rate(start(binary, folder))
        print(f"one process: {alone:.1f} frames/s")
        for count in counts:
            write(folder, POOL, FRAMES * count)
            workers = [start(binary, folder, "--host", "b") for _ in range(count)]
            time.sleep(0.1)
            together = rate(start(binary, folder, "--host", "a"))
            for worker in workers:
                worker.communicate()
            print(f"{count} worker(s): {together:.1f} frames/s, {together / alone:.2f} times one process")


if __name__ == "__main__":
    main(str(Path(sys.argv[1]).resolve()), [int(count) for count in sys.argv[2:]] or [1, 2, 4, 8])
