"""`gst:` descriptions, through the real GStreamer."""

import os
from pathlib import Path

import numpy as np
import pytest

from jobs import Job, sink, source


@pytest.fixture
def job(tmp_path: Path) -> Job:
    return Job(tmp_path, os.environ["PLANEFLOW_GSTREAMER"])


def test_descriptions_carry_exact_bytes_through_padded_rows(job: Job) -> None:
    scene = source("pattern:", format="rgb8", size=[33, 5], frames=3)
    job.run(scene + sink("gst:gdppay ! filesink location=frames.gdp"))
    assert np.array_equal(job.frames(source("gst:filesrc location=frames.gdp ! gdpdepay")), job.frames(scene))


def test_faults_are_named_and_leave_no_output(job: Job) -> None:
    assert "nosuchelement" in job.run(source("gst:nosuchelement") + sink("out.npy"), code=1)
    assert "GStreamer failed" in job.run(source("pattern:") + sink("gst:identity error-after=2 ! fakesink"), code=1)
    assert job.names() == []


@pytest.mark.parametrize(
    "description",
    [
        "nosuchelement user-pw=hunter2",
        "filesrc location=absent nosuchproperty=hunter2",
        "videotestsrc pattern=hunter2",
        "rtspsrc location=rtsp://me:hunter2@127.0.0.1:1/ ! decodebin",
    ],
)
def test_its_messages_hold_no_password(job: Job, description: str) -> None:
    assert "hunter2" not in job.refusal(source(f"gst:{description}"))
