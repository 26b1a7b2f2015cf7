"""Prints the table of docs/performance.md: tags, flow, features and stitching beside their peers, on one thread.

With --engine gpu it times the jobs that an earlier run has left in --jobs, beside their floors, and needs no OpenCV.
"""

import argparse
import json
import statistics
import sys
import timeit
from pathlib import Path

from command import CommandError, run, run_for_json

FRAMES = 40
COPY_SIZE = (3840, 2160)


def milliseconds(binary: str, job: Path, engine: str) -> float:
    """The sum of the median times of the timed stage's steps."""
    options = ["--engine", engine, "--threads", "1", "--no-cache", "--frames", str(FRAMES), "--synchronous"]
    run([binary, "run", str(job / "job.toml"), *options, "--profile", str(job)])
    steps = json.loads((job / "profile.json").read_text())["steps"]
    own = [step for step in steps if any(stage.startswith("timed") for stage in step["stages"])]
    return float(sum(step["phases"]["execution"]["p50_ns"] for step in own)) / 1e6


def beside_peers(binary: str, pictures: Path, jobs: Path, rounds: int) -> None:
    import robotics_peers

    print("| Job | ms | Peer | ms | Ratio |\n|---|--:|---|--:|--:|")
    for index, row in enumerate(robotics_peers.rows(pictures)):
        robotics_peers.save(row, jobs / f"{index:02}")
        turns = [
            [milliseconds(binary, jobs / f"{index:02}", "cpu")]
            + [1e3 * statistics.median(timeit.repeat(work, number=1, repeat=7)) for work in row.peers.values()]
            for _ in range(rounds)
        ]
        ours, *theirs = (min(times) for times in zip(*turns, strict=True))
        start = f"{row.name} | {ours:.3g}"
        for peer, time in zip(row.peers, theirs, strict=True):
            print(f"| {start} | {peer} | {time:.3g} | {time / ours:.1f} |", flush=True)
            start = "|"


def beside_floors(binary: str, jobs: Path) -> None:
    source = f"uri = 'pattern:', format = 'rgba8', size = {list(COPY_SIZE)}"
    (jobs / "copy.toml").write_text(
        f"source = [{{ {source} }}]\nstage = [{{ op = 'flip', direction = 'vertical' }}]\nsink = [{{ uri = 'null:' }}]"
    )
    copy_us = run_for_json([binary, "bench", str(jobs / "copy.toml"), "--engine", "gpu", "--json"])["median_us"]
    print("| Job | µs | Floor |\n|---|--:|--:|")
    for job in sorted(path.parent for path in jobs.glob("*/job.toml")):
        name = (job / "job.toml").read_text().splitlines()[0].removeprefix("# ")
        time = 1e3 * milliseconds(binary, job, "gpu")
        moved = int((job / "bytes").read_text())
        print(f"| {name} | {time:.0f} | {copy_us * moved / (8 * COPY_SIZE[0] * COPY_SIZE[1]):.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--planeflow", default="target/release/planeflow", metavar="BIN")
    parser.add_argument("--engine", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument(
        "--pictures", type=Path, default=Path("target/pictures"), help="what .ci/fetch-pictures has filled"
    )
    parser.add_argument("--jobs", type=Path, default=Path("target/robotics"), help="where the pipelines are kept")
    parser.add_argument("--rounds", type=int, default=5, help="of each side, in turns; the best counts")
    arguments = parser.parse_args()
    if arguments.engine == "gpu":
        beside_floors(arguments.planeflow, arguments.jobs)
    elif not arguments.pictures.is_dir():
        parser.error(f"run `.ci/fetch-pictures {arguments.pictures}` first")
    else:
        beside_peers(arguments.planeflow, arguments.pictures, arguments.jobs, arguments.rounds)


if __name__ == "__main__":
    try:
        main()
    except (CommandError, OSError) as error:
        sys.exit(str(error))
