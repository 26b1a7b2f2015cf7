"""Files of lists, `filter`, `track-objects` and `count`."""

import json
import os
import signal
import sys
import urllib.request
from pathlib import Path

import cv2
import numpy as np
import pytest

from jobs import Job, box, sink, source, stage, wait_until

sys.path.append(str(Path(__file__).parents[2] / "tools/peers"))
import itertools

import objects
import scenes

TRACK = stage("track-objects")
DOOR = {"door": [[320, 100], [320, 400]]}
TILL = {"till": [[200, 100], [400, 100], [400, 400], [200, 400]]}
RANDOM = np.random.default_rng(3)


def walk(*stops: tuple[float, float], step: float = 5) -> list[list[dict]]:
    """A box in each frame, on straight ways from stop to stop."""
    ways = itertools.pairwise(stops)
    points = (it for a, b in ways for it in np.linspace(a, b, int(np.hypot(*np.subtract(a, b)) / step), False))
    return [[box(*point)] for point in points]


def events(job: Job, frames: list | dict, **keys: object) -> list[dict]:
    return [event for found in job.lists(job.boxes(frames) + TRACK + stage("count", **keys)) for event in found]


def ids(frames: list[list[dict]]) -> set[int]:
    return {item["id"] for items in frames for item in items}


@pytest.mark.parametrize(("name", "least"), [("TUD-Campus", (0.579, 0.603)), ("TUD-Stadtmitte", (0.706, 0.760))])
def test_tracks_are_as_good_as_byte_tracks_on_public_detections(job: Job, name: str, least: tuple) -> None:
    folder = Path(os.environ.get("PLANEFLOW_MATERIAL", "")) / "tracking"
    if not folder.is_dir():
        pytest.skip("PLANEFLOW_MATERIAL has no detections")
    sequence = objects.public_sequence(folder, name)
    assert np.all(np.greater_equal(objects.score(sequence[0], objects.ours(job.binary, sequence)), least))


@pytest.mark.parametrize("name", ["street", "road", "dropped frames", "carried camera"])
def test_made_up_scenes_are_followed(job: Job, name: str) -> None:
    scene = scenes.SCENES[name]
    truth, found = scenes.play(scene, seed=50)
    assert min(objects.score(truth, objects.ours(job.binary, (truth, found, scene.fps, scenes.SIZE)))) > 0.75


def test_an_object_has_its_boxs_columns_and_goes_by_the_timestamps(job: Job) -> None:
    kept = [0, 1, 2, 3, 4, 11, 12, 30, 31, 32, 50, 51]
    frames = {at: [box(50 + 8 * at, 200, label="car", keypoints=[[50 + 8 * at, 190, 1]], plate="A1")] for at in kept}
    found = job.lists(job.boxes(frames) + TRACK)
    (last,) = found[-1]
    assert ids(found) == {1} and all(found)
    assert (last["label"], last["plate"], last["unseen_s"]) == ("car", "A1", 0)
    assert [last["vx"], last["vy"], last["age_s"], last["x0"]] == pytest.approx([200, 0, 2.04, 438], abs=1)


def test_objects_coast_where_the_detector_does_not_run(job: Job) -> None:
    frames = [[box(50 + 4 * at, 200, keypoints=[[50 + 4 * at, 190]])] for at in range(100)]
    found = job.lists(job.boxes(frames) + stage("filter", every=10) + TRACK)
    assert len(found) == 100 and ids(found) == {1}
    for at, (item,) in list(enumerate(found))[30:]:
        assert [item["x0"] + 20, item["keypoints"][0][0]] == pytest.approx([50 + 4 * at] * 2, abs=2)
        assert item["unseen_s"] == pytest.approx(at % 10 * 0.04)


def test_an_object_stays_behind_a_gate_that_is_shut(job: Job) -> None:
    frames = [[box(300, 200, score=0.9 if at < 9 or at > 500 else 0.5)] for at in range(510)]
    gated = stage("filter", name="gate", threshold=0.8) + stage("filter", input="found", when="gate")
    found = job.lists(job.boxes(frames) + gated + TRACK)
    assert all(found) and ids(found) == {1}


def test_ids_survive_crossings_and_gaps_and_are_never_used_again(job: Job) -> None:
    frames = [[box(100 + 5 * at, 200), box(500 - 5 * at, 204)][: 1 if 36 < at < 45 else 2] for at in range(80)]
    found = job.lists(job.boxes([*frames, *[[]] * 60, [box(9, 9)], [], *[[box(500, 200)]] * 3]) + TRACK)
    assert [(item["id"], item["vx"] > 0) for item in found[79]] == [(1, True), (2, False)]
    assert ids(found[100:-3]) == set() and ids(found[-1:]) == {3}


def test_a_class_that_flickers_is_one_object(job: Job) -> None:
    found = job.lists(job.boxes([[box(300, 200, label="van" if at % 4 == 3 else "car")] for at in range(40)]) + TRACK)
    assert ids(found) == {1} and {item["label"] for (item,) in found} == {"car"}


def test_two_objects_in_one_box_are_no_third(job: Job) -> None:
    apart = [[box(100 + 5 * at, 150), box(500 - 5 * at, 260)] for at in range(80)]
    apart[37:44] = [[box(300, 205, 40 + 10 * abs(40 - at), 210)] for at in range(37, 44)]
    assert ids(job.lists(job.boxes(apart) + TRACK)) == {1, 2}


def test_too_many_objects_are_counted_as_overflow(job: Job) -> None:
    job.lists(job.boxes([[box(30 + 60 * at, 200) for at in range(10)]] * 5) + stage("track-objects", capacity=4))
    assert {(len(line["objects"]), line["overflow"]) for line in job.lines("lists.jsonl")} == {(4, 6)}


@pytest.mark.parametrize("stamps", [[0] * 60, list(range(60, 0, -1)), [*range(30), *range(30)]])
def test_timestamps_that_stand_still_or_go_back_break_nothing(job: Job, stamps: list[int]) -> None:
    lines = ({"timestamp_ns": stamp * 10**7, "boxes": [box(50 + 5 * at, 200)]} for at, stamp in enumerate(stamps))
    (job / "in.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    assert ids(job.lists(source("in.jsonl", size=[640, 480]) + TRACK)) == {1}


def jitter(x: float, count: int) -> list[list[dict]]:
    return [[box(x + RANDOM.uniform(-12, 12), 200, RANDOM.uniform(34, 46))] for _ in range(count)]


@pytest.mark.parametrize(
    ("frames", "expected"),
    [
        (walk((100, 200), (500, 200)), ["right"]),
        (walk((500, 200), (100, 200), (500, 300)), ["left", "right"]),
        (walk((100, 200), (600, 200), step=30), ["right"]),
        (walk((200, 200), (320, 200)) + jitter(320, 300) + walk((320, 200), (450, 200)), ["right"]),
        (walk((200, 200), (320, 200)) + jitter(320, 300) + walk((320, 200), (200, 200)), []),
        (jitter(320, 300), []),
        (walk((200, 200), (300, 200)) + [[]] * 10 + walk((350, 200), (500, 200)), ["right"]),
        (walk((200, 200), (320, 200)) + [[]] * 20 + jitter(320, 9) + walk((320, 200), (450, 200)), ["right"]),
        (walk((200, 200), (315, 200)) + [[]] * 99, []),
        (walk((100, 50), (500, 50)), []),
        (walk((250, 200), (250, 50), (400, 50), (400, 200), (250, 200)), ["left"]),
    ],
)
def test_a_line_counts_as_a_person_would(job: Job, frames: list, expected: list[str]) -> None:
    assert [event["direction"] for event in events(job, frames, lines=DOOR)] == expected


def test_a_guess_counts_only_on_the_way_out_of_the_picture(job: Job) -> None:
    stopping = walk((100, 200), (305, 200), step=8) + [[box(305, 200)]] * 50
    count = stage("count", lines=DOOR)
    assert not any(job.lists(job.boxes(stopping) + stage("filter", every=8) + TRACK + count))
    leaving = walk((300, 200), (580, 200), step=10) + [[]] * 99
    assert [event["direction"] for event in events(job, leaving, lines={"exit": [[590, 0], [590, 480]]})] == ["right"]


def test_directions_are_the_pictures_whichever_end_is_first(job: Job) -> None:
    lines = {"a": [[0, 240], [640, 250]], "b": [["100%", "50%"], [0, 250]], "c": [[300, 480], [320, 0]]}
    found = events(job, walk((200, 100), (420, 400)), lines=lines)
    assert sorted((it["name"], it["direction"], it["kind"]) for it in found) == [
        ("a", "down", "cross"),
        ("b", "down", "cross"),
        ("c", "right", "cross"),
    ]


def test_a_zone_tells_how_long_each_stayed(job: Job) -> None:
    through = walk((100, 200), (200, 200)) + jitter(200, 50) + walk((200, 200), (500, 200))
    vanishing = [[box(300, 300, label="cat")]] * 26
    found = events(job, through + [[]] * 60 + vanishing + [[]] * 60, zones=TILL)
    told = [(it["kind"], it["direction"], it["id"], it["total"]) for it in found]
    assert told == [("enter", "in", 1, 1), ("exit", "out", 1, 1), ("enter", "in", 2, 2), ("exit", "out", 2, 2)]
    assert [found[1]["dwell_s"], found[3]["dwell_s"]] == pytest.approx([3.6, 1], abs=0.25)
    assert found[3]["label"] == "cat"


def test_totals_reach_the_summary_a_sink_and_the_metrics_and_outlast_a_change(job: Job) -> None:
    def text(x: int, name: str, **keys: object) -> str:
        lines = {'a "door"': [[x, 0], [x, 480]], name: [[9, 9], [9, 99]]}
        return job.boxes(frames, **keys) + TRACK + stage("count", lines=lines) + sink("t.jsonl", input="count/totals")

    def total() -> int:
        address = job.log().split("metrics: ")[1].split()[0]
        page = urllib.request.urlopen(address).read().decode()
        line = 'planeflow_objects_counted_total{stage="count",name="a \\"door\\"",direction="right"} '
        return int(page.split(line)[1].split()[0]) if line in page else 0

    frames = walk(*[(100, 200), (500, 200)] * 40, step=10)
    assert 'count: a \\"door\\": 40 right, 39 left' in job.run(text(320, "b"))
    assert job.lines("t.jsonl")[-1]["totals"][0] == {"name": 'a "door"', "direction": "right", "total": 40}
    (job / "t.jsonl").unlink()
    with job.running(text(320, "b", fps=400), "--metrics", "127.0.0.1:0") as process:
        wait_until(lambda: (job / "t.jsonl").exists() and total() >= 2)
        (job / "p.toml").write_text((job / "p.toml").read_text().replace("320", "330").replace('"b"', '"A"'))
        process.send_signal(signal.SIGHUP)
        assert process.wait(60) == 0
    assert "new parameters" in job.log() and "count: A: 0 right" in job.log()
    # The line may have been moved over the box.
    assert sum(it["total"] for it in job.lines("t.jsonl")[-1]["totals"]) in (78, 79)


def test_filter_keeps_what_passes_every_test(job: Job) -> None:
    names = ["person", "car", "dog"]
    items = [
        box(*RANDOM.uniform(0, 480, 2), *RANDOM.uniform(5, 99, 2), score=RANDOM.random(), label=names[at % 3], n=at)
        for at in range(500)
    ]
    zone = [[50, 50], [450, 20], [250, 200], [400, 450], [30, 300], [50, 50]]

    def inside(item: dict) -> bool:
        return cv2.pointPolygonTest(np.float32(zone), ((item["x0"] + item["x1"]) / 2, item["y1"]), False) > 0

    for keys, keeps in [
        ({"classes": ["dog", 0]}, lambda it: it["label"] != "car"),
        ({"threshold": 0.5, "min_size": [0, 50]}, lambda it: it["score"] >= 0.5 and it["y1"] - it["y0"] >= 50),
        ({"max_size": 40}, lambda it: max(it["x1"] - it["x0"], it["y1"] - it["y0"]) <= 40),
        ({"zone": zone, "anchor": "bottom"}, inside),
        ({"zone": zone, "anchor": "bottom", "outside": True}, lambda it: not inside(it)),
    ]:
        (found,) = job.lists(job.boxes([items]) + stage("filter", **keys))
        assert [it["n"] for it in found] == [it["n"] for it in items if keeps(it)] != []


@pytest.mark.parametrize(
    ("last", "cause", "cure"),
    [
        (stage("count", lines={"door": [[5, 5], [5, 5]]}), '"door" has no length', "points that differ"),
        (stage("count", lines={"door": [[5, 5], [9, 9], [7, 1]]}), "3 point(s)", "two ends"),
        (stage("count", lines={"door": [[0.5, 0], [0.5, 1]]}), "within one pixel", '"80%"'),
        (stage("count", lines={"door": [[900, 0], [900, 99]]}), "640x480", "in pixels"),
        (stage("count", lines={"door": [[9, 0, 1], [9, 99]]}), "a point that is none", "[x, y]"),
        (stage("count", zones={"z": [[0, 0], [99, 99], [99, 0], [0, 99]]}), "crosses itself", "in order around"),
        (stage("count", zones={"z": [[0, 0], [50, 50], [99, 99]]}), "no area", "one line"),
        (stage("count", zones={"z": [[0, 0], [99, 99]]}), "2 corner(s)", "all four"),
        (stage("count"), "0 lines and zones", "lines = {"),
        (stage("count", lines=DOOR, input="found"), "an `id`", "`track-objects`"),
        (stage("filter", classes=["persn"]), 'unknown class "persn"', "did you mean `person`"),
        (stage("filter", min_size=9, max_size=5), "no box is", "`max_size`"),
        (TRACK, "have already", "from before"),
    ],
)
def test_mistakes_name_their_cure(job: Job, last: str, cause: str, cure: str) -> None:
    said = job.refusal(job.boxes([[box(50, 50, label="person")]]) + TRACK + last)
    assert cause in said and cure in said


def test_classes_that_are_named_by_their_numbers_have_no_names(job: Job) -> None:
    said = job.refusal(job.boxes([[box(50, 50, label="0")]]) + stage("filter", classes=["person"]))
    assert "give the detector `labels`" in said


def test_lists_come_back_as_they_were_written_and_from_a_recording(job: Job) -> None:
    mask = {"size": [8, 8], "runs": [3, 40, 21]}
    more = {"class": 7, "label": 'é "x"', "keypoints": [[1.5, None, 0.1]], "mask": mask, "vector": [0.1, -2.0]}
    frames = {
        3: [box(50.1, 60, **more)],
        4: [],
        9: [box(70, 60, **more), box(9, 9, **more | {"class": 0, "label": "y"})],
    }
    text = job.boxes(frames) + TRACK + stage("count", zones={"z": [[0, 0], [99, 0], [0, 199]]})
    said = job.run(text + sink("first.jsonl"), "--record", "run.mcap")
    assert "lost" not in said and more.items() <= job.lines("first.jsonl")[0]["events"][0].items()
    job.run(text + sink("replayed.jsonl"), "--input", "run.mcap")
    job.run(source("first.jsonl", size=[640, 480]) + sink("again.jsonl"))
    assert len({(job / f"{name}.jsonl").read_text() for name in ["first", "replayed", "again"]}) == 1


def test_lists_are_read_as_people_save_them(job: Job) -> None:
    text = job.boxes(walk((100, 200), (200, 200)))
    clean = (job / "boxes.jsonl").read_text()
    expected = job.lists(text)
    for saved in ["\ufeff" + clean, clean.replace("\n", "\r\n\r\n"), clean.rstrip(), clean.replace(".0,", ",")]:
        (job / "boxes.jsonl").write_text(saved)
        assert job.lists(text) == expected
    (job / "boxes.jsonl").write_text(clean[:-9])
    assert "inside line 20" in job.run(text + sink("cut.jsonl"), code=1) and len(job.lines("cut.jsonl")) == 19


@pytest.mark.parametrize(
    ("line", "part"),
    [
        ("[1]", "line 2"),
        ('{"boxes":[{"x":1}]}', "lacks a number for `x0`"),
        ('{"boxes":[{"x0":50,"y0":50,"x1":20,"y1":20}]}', "before its `x0`"),
        ('{"boxes":[{"x0":900,"y0":50,"x1":920,"y1":90}]}', "set `size`"),
        ('{"version":2,"boxes":[]}', "later release"),
        ('{"objects":[]}', 'the first has "boxes"'),
    ],
)
def test_a_wrong_line_is_named(job: Job, line: str, part: str) -> None:
    (job / "in.jsonl").write_text('{"boxes":[]}\n' + line + "\n")
    assert part in job.refusal(source("in.jsonl", size=[640, 480]))
    assert "`size`" in job.refusal(source("in.jsonl"))
