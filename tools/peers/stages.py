#!/usr/bin/env python3
"""Times every stage alone at 1080p against its peer, and prints a Markdown table and the rows that lose.

The peer is OpenCV on one thread for --engine cpu, and NPP for --engine gpu, which needs nvcc (on PATH or in $NVCC).
The sides take turns on the same picture, and each is given its best timing. The status is 1 if a row fails to run.
"""

import argparse
import json
import os
import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

from command import CommandError
from frames import Image
from planeflow_rows import Planeflow
from rows import ROWS, Row, StagePeer

# The libraries' border rules differ, so this many pixels at each side are not compared.
MARGIN = 16
AGREEING_SHARE = 0.99


@dataclass
class Result:
    name: str
    planeflow_us: list[float] = field(default_factory=list)
    peer_us: list[float] = field(default_factory=list)
    peer_calls: str = ""
    agreement: str = ""
    failure: str = ""

    def ratio(self) -> float:
        return min(self.peer_us) / min(self.planeflow_us)

    def line(self) -> str:
        if self.failure:
            return f"| {self.name} | failed | | | | {self.failure} |"
        if not self.peer_us:
            return f"| {self.name} | {min(self.planeflow_us):.1f} | | | | none |"
        times = f"{min(self.planeflow_us):.1f} | {min(self.peer_us):.1f} | {self.ratio():.2f}"
        return f"| {self.name} | {times} | {self.agreement} | {self.peer_calls} |"


def agreement(ours: Image, theirs: Image, known_difference: str | None) -> str:
    note = f" ({known_difference})" if known_difference else ""
    if ours.size != theirs.size:
        return f"not compared{note}" if note else "DISAGREES in shape"
    error = np.abs(ours.reshape(theirs.shape).astype(np.float32) - theirs)
    if error.ndim > 1 and min(error.shape[:2]) > 2 * MARGIN:
        error = error[MARGIN:-MARGIN, MARGIN:-MARGIN]
    if error.max() <= 2:
        return f"within {error.max():g}" if error.any() else "same"
    share = float(np.mean(error <= 2))
    return f"{share:.2%} within 2{note}" if note or share >= AGREEING_SHARE else f"DISAGREES: {share:.2%} within 2"


def time_peer(peer: StagePeer, ours: Planeflow, row: Row, result: Result, timings: int) -> None:
    expected = ours.output(row)
    try:
        trial = peer.time(row, ours.inputs(row), expected, timings)
    except CommandError as error:
        result.failure = f"{peer.name}: {error}"
        return
    if not result.peer_us:
        known = next((text for start, text in peer.differences.items() if row.name.startswith(start)), None)
        result.agreement = agreement(expected, trial.output, known)
    if trial.best_us < min(result.peer_us, default=np.inf):
        result.peer_calls = trial.calls
    result.peer_us.append(trial.best_us)


def measure(ours: Planeflow, peer: StagePeer, rows: list[Row], rounds: int, timings: int) -> list[Result]:
    results = {row.name: Result(row.name) for row in rows}

    def working() -> list[Row]:
        return [row for row in rows if not results[row.name].failure]

    def record(outcomes: dict[str, float | str], *, is_timed: bool) -> None:
        for name, outcome in outcomes.items():
            if isinstance(outcome, str):
                results[name].failure = outcome
            elif is_timed:
                results[name].planeflow_us.append(outcome)

    cores = len(os.sched_getaffinity(0))
    with ThreadPoolExecutor(cores) as pool:
        for row, failure in zip(rows, pool.map(ours.run, rows), strict=True):
            results[row.name].failure = failure
        if ours.engine == "gpu":
            # Untimed: it fills the cache of compiled kernels, on every core.
            for outcomes in pool.map(lambda part: ours.bench(part, 1), [working()[i::cores] for i in range(cores)]):
                record(outcomes, is_timed=False)

    for index in range(rounds):
        print(f"round {index + 1} of {rounds}", file=sys.stderr)
        # Opening a GPU takes longer than timing a row on it, so there a turn is the whole table.
        for turn in [working()] if ours.engine == "gpu" else [[row] for row in working()]:
            record(ours.bench(turn, timings), is_timed=True)
            for row in filter(peer.has, turn):
                time_peer(peer, ours, row, results[row.name], timings)
    return list(results.values())


def markdown(results: list[Result], peer: StagePeer) -> str:
    lines = [
        f"| Stage | planeflow (µs) | {peer.name} (µs) | Ratio | Outputs | Peer's calls |",
        "|---|--:|--:|--:|---|---|",
    ]
    lines += [result.line() for result in results]
    compared = sorted((result for result in results if result.peer_us and not result.failure), key=Result.ratio)
    lists = {
        "Slower": [f"{result.name} ({result.ratio():.2f})" for result in compared if result.ratio() < 1],
        "Disagreeing": [result.name for result in compared if result.agreement.startswith("DISAGREES")],
        "Failed": [result.name for result in results if result.failure],
    }
    lines += ["", f"Measured on {peer.describe()}. A ratio above 1 is a win; {len(compared)} rows have a peer.", ""]
    return "\n".join(lines + [f"- {title}: {', '.join(names) or 'none'}." for title, names in lists.items()])


def create_peer(engine: str, scratch: Path) -> StagePeer:
    # Imported late, so that a GPU machine needs no OpenCV.
    if engine == "gpu":
        from npp_row_peer import NppRowPeer

        return NppRowPeer(scratch)
    from opencv_row_peer import OpenCvRowPeer

    return OpenCvRowPeer()


def parse_arguments() -> tuple[argparse.Namespace, list[Row]]:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", metavar="PATTERN", help="only rows whose names match such an expression")
    parser.add_argument("--planeflow", default="planeflow", metavar="PATH", help="the executable (default: on PATH)")
    parser.add_argument("--engine", choices=("cpu", "gpu"), default="cpu")
    parser.add_argument("--photo", type=Path, metavar="FILE", help="scaled to 1080p, in place of the drawn picture")
    parser.add_argument("--rounds", type=int, default=3, help="turns for each side (default: 3)")
    parser.add_argument("--quick", action="store_true", help="one turn of two timings, not --rounds of three")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every round's figures to this file")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the pipeline files and their frames here")
    parser.add_argument("--list", action="store_true", help="print the rows' names, and time nothing")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    try:
        patterns = [re.compile(pattern) for pattern in arguments.patterns or [""]]
    except re.error as error:
        parser.error(f"{error.pattern!r} is no regular expression: {error}")
    for pattern in patterns:
        if not any(pattern.search(row.name) for row in ROWS):
            parser.error(f"no row matches {pattern.pattern!r}; --list names them")
    return arguments, [row for row in ROWS if any(pattern.search(row.name) for pattern in patterns)]


def main() -> int:
    arguments, rows = parse_arguments()
    if arguments.list:
        print("\n".join(row.name for row in rows))
        return 0
    with tempfile.TemporaryDirectory() as scratch:
        ours = Planeflow(arguments.planeflow, arguments.engine, arguments.keep or Path(scratch), arguments.photo, rows)
        peer = create_peer(arguments.engine, Path(scratch))
        results = measure(ours, peer, rows, *((1, 2) if arguments.quick else (arguments.rounds, 3)))
    print(markdown(results, peer))
    if arguments.json:
        report = {"engine": arguments.engine, "setup": peer.describe(), "rows": [asdict(row) for row in results]}
        arguments.json.write_text(json.dumps(report, indent=2) + "\n")
    return int(any(result.failure for result in results))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (CommandError, OSError) as error:
        sys.exit(f"stages.py: {error}")
