"""Measures what the live view costs a run, and how soon it shows a change. Usage: view.py PLANEFLOW"""

import json
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

ROUNDS = 15
PIPELINE = """
source = [{ uri = "pattern:", format = "nv12", size = [1920, 1080] }]
stage = [{ op = "convert", format = "rgb8" }, { op = "gamma", gamma = 2.2 }, { op = "gaussian", size = 5 }]
sink = [{ uri = "null:" }]
"""


def cpu_seconds(command: list[str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, stderr=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def ask(address: str, body: bytes | None = None) -> bytes:
    with urllib.request.urlopen(address, body) as response:
        return bytes(response.read())


def watch(command: list[str]) -> None:
    """As fast as one viewer can ask, of a stage that is fused away."""
    with subprocess.Popen([*command, "--set", "source.fps=30", "--view"], stderr=subprocess.PIPE, text=True) as run:
        assert run.stderr is not None
        api = run.stderr.readline().split()[1] + "api"
        time.sleep(1)
        times = []
        for step in range(80):
            start = time.monotonic()
            ask(f"{api}/parameters", json.dumps({"gamma.gamma": 1 + step / 50}).encode())
            taken = json.loads(ask(f"{api}/snapshots?of=gamma", b""))
            ask(f"{api}/snapshots/{taken['id']}/picture.jpg?width=960")
            times.append(1e3 * (time.monotonic() - start))
        run.terminate()
        said = run.stderr.read()
    dropped = sum(int(count) for count in re.findall(r": dropped (\d+)", said))
    frames = re.findall(r"sink: (\d+) frame", said)[0]
    print(f"a change shows after {statistics.median(times):.0f} ms, and at worst {max(times):.0f} ms")
    print(f"meanwhile {frames} frames were delivered, and {dropped} dropped")


def main(binary: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "p.toml")
        file.write_text(PIPELINE)
        command = [binary, "run", str(file), "--engine", "cpu", "--threads", "1", "--no-cache"]
        short = [*command, "--frames", "400"]
        rounds = [(cpu_seconds([*short, "--view"]), cpu_seconds(short)) for _ in range(ROUNDS)]
        viewed, plain = (min(times) for times in zip(*rounds, strict=True))
        print(f"unwatched, it takes {viewed / plain:.3f} times the CPU time, by the best of {ROUNDS} runs each")
        watch(command)


if __name__ == "__main__":
    main(sys.argv[1])
