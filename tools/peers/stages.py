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
from concurrent.futures import Executor, ThreadPoolExecutor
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
CORES = len(os.sched_getaffinity(0))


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
        return f"within {error.max():.2g}" if error.any() else "same"
    share = float(np.mean(error <= 2))
    return f"{share:.2%} within 2{note}" if note or share >= AGREEING_SHARE else f"DISAGREES: {share:.2%} within 2"


class Comparison:
    def __init__(self, ours: Planeflow, rows: list[Row]) -> None:
        self._ours, self._rows = ours, rows
        self._peer_outputs: dict[str, Image] = {}
        self.results = {row.name: Result(row.name) for row in rows}

    def _working(self) -> list[Row]:
        return [row for row in self._rows if not self.results[row.name].failure]

    def _bench(self, rows: list[Row], timings: int) -> dict[str, float]:
        outcomes = self._ours.bench(rows, timings)
        for name, outcome in outcomes.items():
            self.results[name].failure = outcome if isinstance(outcome, str) else ""
        return {name: outcome for name, outcome in outcomes.items() if not isinstance(outcome, str)}

    def _time_peer(self, peer: StagePeer, row: Row, timings: int) -> None:
        result = self.results[row.name]
        try:
            trial = peer.time(row, self._ours.inputs(row), self._ours.output(row), timings)
        except CommandError as error:
            result.failure = f"{peer.name}: {error}"
            return
        if trial.best_us < min(result.peer_us, default=np.inf):
            result.peer_calls, self._peer_outputs[row.name] = trial.calls, trial.output
        result.peer_us.append(trial.best_us)

    def prepare(self, pool: Executor) -> None:
        """Makes our outputs, and fills the cache of compiled kernels."""
        for row, failure in zip(self._rows, pool.map(self._ours.run, self._rows), strict=True):
            self.results[row.name].failure = failure
        if self._ours.engine == "gpu":
            list(pool.map(lambda rows: self._bench(rows, 1), [self._working()[part::CORES] for part in range(CORES)]))

    def take_turns(self, peer: StagePeer, timings: int) -> None:
        # Opening a GPU takes longer than timing a row on it, so there a turn is the whole table.
        for turn in [self._working()] if self._ours.engine == "gpu" else [[row] for row in self._working()]:
            for name, time_us in self._bench(turn, timings).items():
                self.results[name].planeflow_us.append(time_us)
            for row in filter(peer.has, turn):
                self._time_peer(peer, row, timings)

    def compare_outputs(self, peer: StagePeer, pool: Executor) -> None:
        def compare(row: Row) -> None:
            known = next((text for start, text in peer.differences.items() if row.name.startswith(start)), None)
            self.results[row.name].agreement = agreement(self._ours.output(row), self._peer_outputs[row.name], known)

        list(pool.map(compare, [row for row in self._rows if row.name in self._peer_outputs]))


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
    rounds, timings = (1, 2) if arguments.quick else (arguments.rounds, 3)
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(CORES + 1) as pool:
        coming_peer = pool.submit(create_peer, arguments.engine, Path(scratch))
        ours = Planeflow(arguments.planeflow, arguments.engine, arguments.keep or Path(scratch), arguments.photo, rows)
        comparison = Comparison(ours, rows)
        comparison.prepare(pool)
        peer = coming_peer.result()
        for index in range(rounds):
            print(f"round {index + 1} of {rounds}", file=sys.stderr)
            comparison.take_turns(peer, timings)
        comparison.compare_outputs(peer, pool)
    results = list(comparison.results.values())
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
