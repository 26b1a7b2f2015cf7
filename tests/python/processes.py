"""Several runs at once, on this machine's loopback or in network namespaces."""

import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from jobs import Job

ISOLATED = ["unshare", "--map-root-user", "--net"]


def need_namespaces() -> None:
    if subprocess.run([*ISOLATED, "true"], check=False).returncode != 0:
        pytest.skip("network namespaces are not allowed here")


@dataclass
class Process:
    child: subprocess.Popen[bytes]
    log: Path

    def said(self) -> str:
        return " ".join(self.log.read_text().split())

    def end(self, code: int = 0) -> str:
        assert self.child.wait(30) == code, self.said()
        return self.said()

    def stop(self) -> str:
        self.child.terminate()
        return self.end()


class Processes(ExitStack):
    def __init__(self, job: Job) -> None:
        super().__init__()
        self.job = job
        self.count = 0

    def start(self, text: str, *flags: str, within: Sequence[str] = ()) -> Process:
        self.count += 1
        file = self.job / f"p{self.count}.toml"
        file.write_text(text)
        log = self.job / f"log{self.count}"
        command = [*within, self.job.binary, "run", file.name, "--no-cache", "--engine", "cpu", *flags]
        child = subprocess.Popen(command, cwd=self.job.folder, stderr=self.enter_context(log.open("w")))
        self.enter_context(child)
        self.callback(child.kill)
        return Process(child, log)


@contextmanager
def cable(delay: float, loss: float) -> Iterator[list[tuple[subprocess.Popen[bytes], list[str]]]]:
    """The ends 10.9.0.1 and 10.9.0.2, each with the command that enters its namespace."""
    need_namespaces()
    if not Path("/dev/net/tun").exists():
        pytest.skip("there is no /dev/net/tun")
    with ExitStack() as stack:
        ends = []
        for number, end in enumerate(socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET), 1):
            arguments = [stack.enter_context(end).fileno(), f"10.9.0.{number}", delay, loss]
            command = [*ISOLATED, sys.executable, Path(__file__).parent / "wire.py", *map(str, arguments)]
            holder = stack.enter_context(subprocess.Popen(command, pass_fds=[end.fileno()], stdout=subprocess.PIPE))
            stack.callback(holder.kill)
            assert holder.stdout.readline() == b"up\n"
            ends.append((holder, ["nsenter", "--preserve-credentials", "--user", "--net", f"--target={holder.pid}"]))
        yield ends
