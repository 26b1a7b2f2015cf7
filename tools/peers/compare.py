#!/usr/bin/env python3
"""Times planeflow and its peer in turns on the same jobs, and prints a Markdown table.

OpenCV and Halide get one thread of the CPU, and NPP and CV-CUDA the GPU. NPP needs nvcc (on PATH or in $NVCC).
A floor is the time to read the input rows that a job needs and write its output, at the rate of the peer's plain copy.
"""

import argparse
import json
import statistics
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

from command import CommandError, run_for_json
from job import PEER_JOBS, SIZES, Job, Peer, Timing, load_job


@dataclass(frozen=True)
class Comparison:
    job: str
    size: str
    peer_is_copy: bool
    planeflow_us: float
    peer_us: float
    peer_calls: list[str]
    planeflow_rounds_us: list[float]
    peer_rounds: list[Timing]
    least_bytes: int
    table_bytes: int

    def ratio(self) -> str:
        if self.peer_is_copy:
            return f"{self.planeflow_us / self.peer_us:.2f}x a copy's time"
        return f"{self.peer_us / self.planeflow_us:.2f}x as fast"


def create_peer(name: str, scratch: Path) -> Peer:
    # Imported late, so that each machine needs only its own peer.
    if name == "halide":
        from halide_peer import HalidePeer

        return HalidePeer()
    if name == "cvcuda":
        from cvcuda_peer import CvCudaPeer

        return CvCudaPeer()
    if name == "npp":
        from npp_peer import NppPeer

        return NppPeer(scratch)
    from opencv_peer import OpenCvPeer

    return OpenCvPeer()


def time_planeflow(binary: str, job: Job, engine: str) -> float:
    answer = run_for_json([binary, "bench", *job.arguments, "--engine", engine, "--threads", "1", "--json"])
    median_us = answer.get("median_us")
    if not isinstance(median_us, int | float) or not median_us > 0:
        raise CommandError(f"{binary} gave no positive median_us for {job.name}: {answer}")
    return float(median_us)


def compare(binary: str, job: Job, engine: str, peer: Peer, rounds: int) -> Comparison:
    """Taking turns exposes both sides to the same drift in clocks and load."""
    ours, theirs = [], []
    for index in range(rounds):
        print(f"{job.name}: round {index + 1} of {rounds}", file=sys.stderr)
        ours.append(time_planeflow(binary, job, engine))
        theirs.append(peer.time(job))
    middle = sorted(theirs, key=lambda timing: timing.median_us)[(rounds - 1) // 2]
    steps = run_for_json([binary, "plan", *job.arguments, "--engine", engine, "--json"])["steps"]
    steps = [step for step in steps if step["lane"] == engine]
    sizes = steps[0]["bytes_read"] + steps[-1]["bytes_written"], sum(step["table_bytes"] for step in steps)
    times = statistics.median_low(ours), middle.median_us
    return Comparison(job.name, f"{job.source['size'][1]}p", job.is_copy, *times, middle.calls, ours, theirs, *sizes)


def markdown(comparisons: list[Comparison], setup: str) -> str:
    copy = next((row for row in comparisons if row.peer_is_copy), None)
    lines = [
        "| Job | Source | planeflow (µs) | Peer (µs) | Ratio | Floor (µs) | Tables, at most (MB) | Peer's calls |",
        "|---|---|--:|--:|---|--:|--:|---|",
    ]
    for row in comparisons:
        floor = f"{row.least_bytes / copy.least_bytes * copy.peer_us:.1f}" if copy else ""
        times = f"{row.planeflow_us:.1f} | {row.peer_us:.1f} | {row.ratio()} | {floor}"
        lines.append(
            f"| {row.job} | {row.size} | {times} | {row.table_bytes / 1e6:.1f} | {', '.join(row.peer_calls)} |"
        )
    return "\n".join([*lines, "", f"Measured on {setup}."])


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the planeflow executable")
    parser.add_argument("--peer", choices=PEER_JOBS, required=True)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, help="of the source, in place of each job's own")
    parser.add_argument("--jobs", type=lambda text: text.split(","), help="comma-separated names")
    parser.add_argument("--rounds", type=int, default=3, help="turns for each side (default: 3)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every round's figures to this file")
    arguments = parser.parse_args()
    known = PEER_JOBS[arguments.peer]
    arguments.jobs = arguments.jobs or known
    for name in arguments.jobs:
        if name not in known:
            parser.error(f"unknown job {name!r}; choose from {', '.join(known)}")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    sizes = [SIZES[size] for size in arguments.sizes] if arguments.sizes else [None]
    # The copy gives the floors, and a small one would stay in the caches.
    jobs = [load_job(name, size) for name in arguments.jobs for size in ([None] if name == "detile" else sizes)]
    engine = "gpu" if arguments.peer in ("npp", "cvcuda") else "cpu"
    with tempfile.TemporaryDirectory() as scratch:
        peer = create_peer(arguments.peer, Path(scratch))
        setup = peer.describe()
        comparisons = [compare(arguments.binary, job, engine, peer, arguments.rounds) for job in jobs]
    print(markdown(comparisons, setup))
    if arguments.json:
        report = {"engine": engine, "setup": setup, "jobs": [asdict(row) for row in comparisons]}
        arguments.json.write_text(json.dumps(report, indent=2) + "\n")


if __name__ == "__main__":
    try:
        main()
    except (CommandError, OSError) as error:
        sys.exit(f"compare.py: {error}")
