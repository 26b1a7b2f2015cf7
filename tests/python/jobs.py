"""A pipeline in a scratch folder, run by the binary that PLANEFLOW names."""

import json
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np


def value(given: object) -> str:
    if isinstance(given, dict):
        return "{ " + ", ".join(f"{json.dumps(key)} = {value(inner)}" for key, inner in given.items()) + " }"
    return json.dumps(given)


def table(kind: str, **keys: object) -> str:
    return f"[[{kind}]]\n" + "".join(f"{key} = {value(given)}\n" for key, given in keys.items())


def source(uri: str, **keys: object) -> str:
    return table("source", uri=uri, **keys)


def stage(op: str, **keys: object) -> str:
    return table("stage", op=op, **keys)


def sink(uri: str, **keys: object) -> str:
    return table("sink", uri=uri, **keys)


def box(x: float, y: float, width: float = 40, height: float = 100, **more: object) -> dict:
    """By its centre."""
    return {"x0": x - width / 2, "y0": y - height / 2, "x1": x + width / 2, "y1": y + height / 2, "score": 0.9} | more


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def is_listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@dataclass
class Job:
    folder: Path
    binary: str

    def __truediv__(self, name: str) -> Path:
        return self.folder / name

    def names(self, pattern: str = "*") -> list[str]:
        return sorted(path.name for path in self.folder.glob(pattern) if path.suffix != ".toml")

    def command(self, text: str, *flags: str, verb: str = "run") -> list[str]:
        (self / "p.toml").write_text(text)
        engine = [] if "--engine" in flags or verb == "sim" else ["--engine", "cpu"]
        return [self.binary, verb, "p.toml", "--no-cache", *engine, *flags]

    def run(self, text: str, *flags: str, code: int = 0, verb: str = "run", **options: object) -> str:
        """What it says, on one line."""
        command = self.command(text, *flags, verb=verb)
        result = subprocess.run(command, cwd=self.folder, capture_output=True, check=False, timeout=120, **options)
        said = " ".join((result.stdout + result.stderr).decode(errors="replace").split())
        assert result.returncode == code, said
        return said

    def say(self, *arguments: str) -> str:
        """What a command that takes no pipeline prints, on one line."""
        return " ".join(subprocess.check_output([self.binary, *arguments], cwd=self.folder, text=True).split())

    def frames(self, text: str) -> np.ndarray:
        self.run(text + sink("frames.npy"))
        return np.load(self / "frames.npy")

    def lines(self, name: str) -> list[dict]:
        return [json.loads(line) for line in (self / name).read_text().splitlines()]

    def lists(self, text: str, *flags: str) -> list[list[dict]]:
        """Each frame's items."""
        self.run(text + sink("lists.jsonl"), *flags)
        return [next(it for it in line.values() if isinstance(it, list)) for line in self.lines("lists.jsonl")]

    def boxes(self, frames: list | dict, size: tuple[int, int] = (640, 480), **keys: object) -> str:
        """A source of these lists of boxes, by frame, at 25 frames a second."""
        numbered = frames.items() if isinstance(frames, dict) else enumerate(frames)
        lines = ({"sequence": at, "timestamp_ns": at * 40_000_000, "boxes": boxes} for at, boxes in numbered)
        (self / "boxes.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
        return source("boxes.jsonl", name="found", size=size, **keys)

    def film(self, frames: object, name: str = "film", **keys: object) -> str:
        """A source of these grey frames."""
        np.save(self / f"{name}.npy", np.asarray(frames)[..., None])
        return source(f"{name}.npy", name=name, **keys)

    def refusal(self, text: str) -> str:
        return self.run(text + sink("null:"), code=1)

    def stamps(self, text: str, name: str = "source") -> list[int]:
        self.run(text + sink("null:", inputs=[name], slots="slots.jsonl"))
        lines = (self / "slots.jsonl").read_text().splitlines()
        return [json.loads(line)["slots"][0]["timestamp_ns"] for line in lines]

    @contextmanager
    def running(self, text: str, *flags: str, **options: object) -> Iterator[subprocess.Popen[bytes]]:
        """It is killed at the end, and what it says is in the file `log`."""
        with (self / "log").open("w") as log:
            process = subprocess.Popen(self.command(text, *flags), cwd=self.folder, stderr=log, **options)
        with process:
            try:
                yield process
            finally:
                process.kill()

    def log(self) -> str:
        return " ".join((self / "log").read_text().split())

    def ffmpeg(self, arguments: str, data: bytes = b"") -> bytes:
        command = ["ffmpeg", "-v", "error", "-y", *arguments.split()]
        return subprocess.run(command, cwd=self.folder, input=data, stdout=subprocess.PIPE, check=True).stdout

    def probe(self, name: str) -> dict:
        """The first stream's fields, with its `frames`."""
        command = ["ffprobe", "-v", "error", "-of", "json", "-show_streams", "-show_frames", name]
        result = subprocess.run(command, cwd=self.folder, capture_output=True, check=True)
        found = json.loads(result.stdout)
        return found["streams"][0] | {"frames": found["frames"], "errors": result.stderr.decode()}

    def children(self) -> list[int]:
        """The processes that work in the folder."""
        found = []
        for entry in Path("/proc").glob("[0-9]*"):
            try:
                if (entry / "cwd").readlink() == self.folder:
                    found.append(int(entry.name))
            except OSError:
                continue
        return found


@contextmanager
def rtsp_server(port: str = "0", *login: str) -> Iterator[tuple[subprocess.Popen[str], str]]:
    # The system's Python is the one that has GStreamer's bindings.
    command = ["/usr/bin/python3", Path(__file__).parent / "rtsp_server.py", port, *login]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server, server.stdout.readline().strip()
        finally:
            server.kill()
