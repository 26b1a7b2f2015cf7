"""One pipeline file on several hosts."""

import json
import re

import numpy as np
import pytest

from jobs import Job, free_port, sink, source, stage, table, wait_until
from processes import Processes, cable

WALKERS = source("pattern:", name="camera", format="rgb8", size=[320, 240], frames=50, scene="walkers")


def hosts(**pool: object) -> str:
    return table("host", name="robot", listen=f"tcp/127.0.0.1:{free_port()}") + table("host", name="server", **pool)


def test_frames_go_to_another_host_and_their_boxes_come_back(job: Job, many: Processes) -> None:
    text = (
        table("host", name="robot", listen="tcp/10.9.0.1:7447", insecure=True)
        + table("host", name="server", insecure=True, compression="zstd")
        + WALKERS
        + stage("resize", size=[160, 120])
        + stage("motion", host="server")
        + stage("blobs")
        + stage("overlay", inputs=["camera", "blobs"])
        + sink("out.npy")
    )
    job.run(text)
    whole = np.load(job / "out.npy")
    (job / "out.npy").unlink()
    with cable(delay=0.003, loss=0.01) as ends:
        names = ["robot", "server"]
        parts = [
            many.start(text, "--host", name, "--profile", name, within=end[1])
            for name, end in zip(names, ends, strict=True)
        ]
        assert all("warning" not in part.end() for part in parts)
    assert np.array_equal(np.load(job / "out.npy"), whole)
    said = job.say("report", "robot", "server", "--output", "both")
    assert re.search(r"the clock of server is .* that of robot, to within [\d.]+ ms", said)
    assert re.search(r"robot: resize to server out 50 0 0 0", said)
    assert 'href="host-2/report.html"' in (job / "both/report.html").read_text()
    assert "Links" in (job / "both/host-2/report.html").read_text()


def test_workers_share_a_stage_and_a_dead_ones_frames_are_done_again(job: Job, many: Processes) -> None:
    frames = source("pattern:", format="gray8", size=[160, 120], frames=300, fps=200, queue="block")
    text = hosts(workers=3) + frames + stage("median", size=5, host="server") + sink("out.raw")
    job.run(text.replace("fps = 200", "fps = 10000"), "--output", "whole.raw")
    workers = [many.start(text, "--host", "server") for _ in range(3)]
    robot = many.start(text, "--host", "robot")
    wait_until(lambda: (job / "out.raw").exists() and (job / "out.raw").stat().st_size > 100 * 160 * 120)
    workers[0].child.kill()
    said = robot.end()
    assert re.search(r"delivered 300 frame\(s\), lost 0, resent [1-9]", said), said
    assert all("received" in worker.end() for worker in workers[1:])
    assert (job / "out.raw").read_bytes() == (job / "whole.raw").read_bytes()


def test_a_host_needs_none_of_the_others_files(job: Job) -> None:
    text = hosts() + WALKERS + stage("undistort", calibration="on-the-server.yaml", host="server") + sink("null:")
    assert "camera to server" in job.run(text, "--host", "robot", verb="plan")
    assert "on-the-server.yaml" in job.run(text, "--host", "server", verb="plan", code=1)


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        (stage("motion", host="server"), "remembers earlier frames"),
        (stage("median", size=3, host="server", every=2), "on every frame"),
        (stage("median", size=3, host="sever"), "did you mean `server`"),
        (stage("median", size=3, host="server") + sink("null:", host="server"), "cannot share a source or a sink"),
    ],
)
def test_what_workers_cannot_share_is_refused(job: Job, rest: str, cause: str) -> None:
    assert cause in job.refusal(hosts(workers=2) + WALKERS + rest)


@pytest.mark.parametrize(("mbit_s", "fps"), [(10_000, 30), (940, 940e6 / (8 * 1920 * 1080 * 3))])
def test_a_simulated_link_limits_the_rate(job: Job, mbit_s: int, fps: float) -> None:
    text = table("host", name="robot", listen="tcp/127.0.0.1:7447", link_mbit_s=mbit_s)
    text += table("host", name="server", board="agx-orin-64", link_mbit_s=mbit_s, link_ms=2)
    text += source("v4l2:/dev/video0", format="rgb8", size=[1920, 1080], fps=30)
    text += stage("gaussian", size=5, host="server") + sink("null:")
    found = json.loads(job.run(text, "--board", "orin-nx-16", "--json", verb="sim"))
    assert [part["host"] for part in found["parts"]] == ["robot", "server"]
    assert found["links"][0]["fps"] == pytest.approx(fps, rel=0.05)
    assert found["links"][0]["transit_ms"] == pytest.approx(2 + 8 * 1920 * 1080 * 3 / mbit_s / 1e3)
    assert "from the camera" in job.run(text, "--board", "orin-nx-16", verb="sim")
