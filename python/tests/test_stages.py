"""Python functions as stages."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import planeflow
import pytest
from planeflow import ops

from support import noise


@planeflow.stage(format="gray8")
def greenest(frame: Any) -> Any:
    return frame[..., 1]


@planeflow.stage
def fussy(frame: Any) -> Any:
    if frame[0, 0] == 13:
        raise ZeroDivisionError("unlucky")
    if frame[0, 0] == 14:
        raise KeyboardInterrupt
    return frame[1:] if frame[0, 0] == 15 else frame


def test_a_function_runs_between_stages_and_shows_in_the_profile(tmp_path: Path) -> None:
    stages = ops.threshold(greenest(ops.flip(ops.source(), direction="vertical")), above=99)
    pipeline = planeflow.build(stages, profile=True)
    for seed in range(5):
        frame = noise(6, 9, 3, seed=seed)
        assert np.array_equal(pipeline(frame), 255 * (frame[::-1, :, 1] > 99))
    profile = pipeline.profile()
    (step,) = (step for step in profile.data["steps"] if "greenest" in step["stages"])
    assert step["phases"]["execution"]["count"] == 5 and "greenest" in str(profile)
    profile.save(tmp_path)
    assert "greenest" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_an_exception_fails_its_frame_and_no_other() -> None:
    pipeline = planeflow.build(ops.box(fussy(ops.source()), size=3))
    with pytest.raises(planeflow.FailedError, match=r'(?s)"fussy".*in fussy.*ZeroDivisionError: unlucky') as raised:
        pipeline(np.full((4, 4), 13, np.uint8))
    assert isinstance(raised.value.__cause__, ZeroDivisionError)
    with pytest.raises(KeyboardInterrupt):
        pipeline(np.full((4, 4), 14, np.uint8))
    with pytest.raises(planeflow.FailedError, match=r"give \(4, 4\) of uint8"):
        pipeline(np.full((4, 4), 15, np.uint8))
    assert (pipeline(np.full((4, 4), 16, np.uint8)) == 16).all()


def test_a_file_names_one_and_its_exception_ends_the_run(tmp_path: Path) -> None:
    np.save(tmp_path / "in.npy", np.array([np.full((8, 8), level, np.uint8) for level in (1, 2, 13, 4, 5)]))
    text = "source = { uri = 'in.npy' }\nstage = { op = 'python', function = 'fussy' }\nsink = { uri = 'app:' }"
    (tmp_path / "p.toml").write_text(text)
    levels = []
    with pytest.raises(planeflow.FailedError, match=r"(?s)frame 2.*unlucky"):
        for result in planeflow.load(tmp_path / "p.toml").run():
            levels.append(result["sink"][0, 0])
    assert levels == [1, 2]
    with pytest.raises(planeflow.InvalidError, match=r"no Python stage is named"):
        planeflow.parse(text.replace("fussy", "os.system"))(noise(4, 4))


def test_functions_of_one_name_stay_apart_and_may_keep_their_frames() -> None:
    kept = []

    def adder(amount: int) -> planeflow.Pipeline:
        return planeflow.build(planeflow.stage(lambda frame: kept.append(frame) or frame + amount)(ops.source()))

    pipelines = [adder(1), adder(2)]
    given = [pipelines[level % 2](np.full((2, 2), level, np.uint8))[0, 0] for level in range(10)]
    assert given == [level + 1 + level % 2 for level in range(10)]
    assert [frame[0, 0] for frame in kept] == list(range(10))


def test_a_stage_that_calls_its_own_pipeline_is_refused() -> None:
    pipeline: planeflow.Pipeline = planeflow.build(planeflow.stage(lambda frame: pipeline(frame))(ops.source()))
    with pytest.raises(planeflow.FailedError, match="cannot use the pipeline that is calling it"):
        pipeline(noise(2, 2))
