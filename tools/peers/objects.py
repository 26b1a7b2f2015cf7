"""Scores `track-objects` beside the `trackers` package's ByteTrack, each with its defaults.

It needs `pip install trackers motmetrics`. `--mot` names a folder with TUD-Campus.det.txt and TUD-Stadtmitte.det.txt,
which are public detections for the MOTChallenge. Their truth comes with motmetrics.
"""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import motmetrics
import numpy as np

from scenes import SCENES, SIZE, Rows, play

Frames = dict[int, Rows]
Sequence = tuple[Frames, Frames, float, tuple[int, int]]
EDGES = ["x0", "y0", "x1", "y1"]


def by_frame(path: Path, last_column: int) -> Frames:
    rows = np.loadtxt(path, delimiter=",")
    boxes = np.c_[rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6], rows[:, last_column]]
    return {frame: boxes[rows[:, 0] == frame] for frame in range(1, int(rows[:, 0].max()) + 1)}


def public_sequence(folder: Path, name: str) -> Sequence:
    truth = by_frame(Path(motmetrics.__file__).parent / "data" / name / "gt.txt", 1)
    return truth, by_frame(folder / f"{name}.det.txt", 6), 25, (640, 480)


def ours(binary: str, sequence: Sequence) -> Frames:
    _, found, fps, size = sequence
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with (folder / "boxes.jsonl").open("w") as file:
            for frame, rows in found.items():
                boxes = [dict(zip([*EDGES, "score"], row, strict=True)) for row in rows.tolist()]
                print(
                    json.dumps({"sequence": frame, "timestamp_ns": round(frame * 1e9 / fps), "boxes": boxes}), file=file
                )
        (folder / "job.toml").write_text(
            f"source = {{ uri = 'boxes.jsonl', size = {list(size)} }}\n"
            "stage = { op = 'track-objects' }\nsink = { uri = 'objects.jsonl' }\n"
        )
        subprocess.run([binary, "run", folder / "job.toml", "--engine", "cpu"], check=True, capture_output=True)
        lines = [json.loads(line) for line in (folder / "objects.jsonl").read_text().splitlines()]
    rows_of = {line["sequence"]: [[item[key] for key in [*EDGES, "id"]] for item in line["objects"]] for line in lines}
    return {frame: np.array(rows).reshape(-1, 5) for frame, rows in rows_of.items()}


def byte_track(sequence: Sequence) -> Frames:
    # Only this needs them.
    import supervision
    import trackers

    tracker = trackers.ByteTrackTracker()
    tracked = {}
    for frame, rows in sequence[1].items():
        result = tracker.update(supervision.Detections(rows[:, :4], confidence=rows[:, 4]))
        tracked[frame] = np.c_[result.xyxy, result.tracker_id][result.tracker_id >= 0]
    return tracked


def distances(truth: Rows, found: Rows) -> Rows:
    """One less the intersection over union, where that is at least a half."""
    sides = np.minimum(truth[:, None, 2:4], found[None, :, 2:4]) - np.maximum(truth[:, None, :2], found[None, :, :2])
    shared = np.prod(np.maximum(sides, 0), axis=2)
    areas = [np.prod(boxes[:, 2:4] - boxes[:, :2], axis=1) for boxes in (truth, found)]
    overlap = shared / (areas[0][:, None] + areas[1][None, :] - shared)
    return np.where(overlap >= 0.5, 1 - overlap, np.nan)


def score(truth: Frames, tracked: Frames) -> tuple[float, float]:
    """MOTA and IDF1."""
    events = motmetrics.MOTAccumulator(auto_id=True)
    for frame, rows in truth.items():
        found = tracked.get(frame, np.zeros((0, 5)))
        events.update(rows[:, 4].astype(int), found[:, 4].astype(int), distances(rows, found))
    summary = motmetrics.metrics.create().compute(events, metrics=["mota", "idf1"], return_dataframe=False)
    return summary["mota"], summary["idf1"]


def sets(seeds: range, folder: Path | None) -> Iterator[tuple[str, list[Sequence]]]:
    for name in ["TUD-Campus", "TUD-Stadtmitte"]:
        if folder:
            yield name, [public_sequence(folder, name)]
    for name, scene in SCENES.items():
        yield name, [(*play(scene, seed), scene.fps, SIZE) for seed in seeds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--mot", type=Path)
    parser.add_argument("--first-seed", type=int, default=100, help="the defaults were tuned on seeds 0 to 5")
    arguments = parser.parse_args()
    print("| Sequence | MOTA | ByteTrack's | IDF1 | ByteTrack's |\n|---|--:|--:|--:|--:|")
    for name, sequences in sets(range(arguments.first_seed, arguments.first_seed + 5), arguments.mot):
        scores = [[score(one[0], ours(arguments.binary, one)), score(one[0], byte_track(one))] for one in sequences]
        print(f"| {name} | " + " | ".join(f"{figure:.3f}" for figure in np.mean(scores, axis=0).T.flat) + " |")


if __name__ == "__main__":
    main()
