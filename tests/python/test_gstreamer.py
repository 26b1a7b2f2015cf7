"""`gst:` descriptions, through the real GStreamer."""

import signal
import subprocess

import numpy as np
import pytest

from jobs import Job, free_port, is_listening, sink, source, stage, wait_until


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


def watch(address: str) -> bytes:
    command = ["ffmpeg", "-v", "quiet", "-rtsp_transport", "tcp", "-probesize", "32", "-i", address, "-frames:v", "3"]
    output = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-"]
    return subprocess.run([*command, *output], capture_output=True, check=False, timeout=60).stdout


def test_streams_are_served_to_those_who_have_the_password_and_again_after_they_leave(
    job: Job, monkeypatch: pytest.MonkeyPatch
) -> None:
    port = free_port()
    monkeypatch.setenv("PASSWORD", "hunter2")
    scene = source("gst:videotestsrc is-live=true pattern=red ! video/x-raw,width=160,height=120")
    served = [sink(f"rtsp://me:${{PASSWORD}}@127.0.0.1:{port}/{path}", input="convert") for path in ["a", "b"]]
    with job.running(scene + stage("convert", format="rgb8") + "".join(served)) as run:
        wait_until(lambda: is_listening(port))
        for path in ["b", "a", "a"]:
            frames = np.frombuffer(watch(f"rtsp://me:hunter2@127.0.0.1:{port}/{path}"), np.uint8).reshape(
                3, 120, 160, 3
            )
            assert np.abs(frames - np.array([255, 0, 0])).max() <= 6
        assert watch(f"rtsp://127.0.0.1:{port}/a") == watch(f"rtsp://me:wrong@127.0.0.1:{port}/a") == b""
        assert "cannot serve at" in job.run(source("pattern:") + sink(f"rtsp://127.0.0.1:{port}/c"), code=1)
        run.send_signal(signal.SIGINT)
        assert run.wait(30) == 0


def test_a_stream_beyond_loopback_needs_a_password(job: Job) -> None:
    assert "anyone on the network" in job.run(source("pattern:") + sink("rtsp://0.0.0.0:8554/door"), code=1)
    assert "rtsp://127.0.0.1:8554/door" in job.run(source("pattern:") + sink("rtsp://camera/door"), code=1)
