"""Passwords reach the camera, and nothing else."""

import os
import re
import signal
import urllib.request
from pathlib import Path

import pytest

from jobs import Job, rtsp_server, sink, source, stage, wait_until

PASSWORD = "p@ss/hunter2"
CHATTY = os.environ | {"PLANEFLOW_LOG": "debug", "SECRET": PASSWORD}
ADDRESSES = [
    "rtsp://me:hunter2@127.0.0.1:1/s",
    "rtsp://127.0.0.1:1/s?user=me&pwd=hunter2",
    "rtsp://me:${SECRET}@127.0.0.1:1/s",
    "http://me:hunter2@127.0.0.1:1/s",
    "gst:rtspsrc location=rtsp://127.0.0.1:1/s user-pw=hunter2 ! decodebin",
]


@pytest.mark.parametrize("address", ADDRESSES)
def test_no_error_or_plan_shows_one(either: Job, address: str) -> None:
    camera = source(address, format="nv12", size=[64, 48])
    texts = [
        camera + sink("out.npy"),
        camera + "sise = 1\n" + sink("out.npy"),
        camera + "size = [\n",
        f"# was {address}\n{stage('nosuch')}",
        source("pattern:") + sink(address.replace("127.0.0.1", "camera")),
    ]
    said = [either.run(text, code=1, env=CHATTY) for text in texts]
    plain = source("pattern:") + sink("null:")
    said.append(either.run(plain, "--input", address, code=1, env=CHATTY))
    said.append(either.run(plain, "--input", f"nosuch={address}", code=1, env=CHATTY))
    said.extend(either.run(plain, *flags, code=2) for flags in ([address], ["--frames", address]))
    if not address.startswith("http"):
        for flags in ([], ["--json"], ["--dot"]):
            said.append(either.run(texts[0], *flags, verb="plan", env=CHATTY))
    assert not [text for text in said if "hunter2" in text]


@pytest.mark.parametrize("password", ["${SECRET}", "p%40ss%2Fhunter2"])
def test_a_camera_gets_it_and_no_file_metric_or_process_list_does(either: Job, password: str) -> None:
    flags = ["--record", "drive.mcap", "--profile", "report", "--metrics", "127.0.0.1:0"]
    with rtsp_server("0", "me", PASSWORD) as (_, port):
        address = f"rtsp://me:{password}@127.0.0.1:{port}/red"
        text = f"# {address}\n" + source(address) + sink("out.npy", inputs=["source"])
        with either.running(text, *flags, env=CHATTY) as process:
            wait_until((either / "out.npy").exists)
            process.send_signal(signal.SIGHUP)
            wait_until(lambda: "new parameters" in either.log())
            shown = [Path(f"/proc/{child}/cmdline").read_bytes() for child in either.children()]
            with urllib.request.urlopen(re.search(r"http://\S+/metrics", either.log())[0]) as metrics:
                shown.append(metrics.read())
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0, either.log()
        shown.append(either.refusal(source(address.replace(password, "not-hunter2"))).encode())
    shown.extend(path.read_bytes() for path in either.folder.rglob("*.*") if path.suffix != ".toml")
    assert not [text for text in [*shown, either.log().encode()] if b"hunter2" in text]


def test_a_variable_that_is_not_set_is_named(job: Job) -> None:
    assert "no variable NOT_SET" in job.refusal(source("rtsp://me:${NOT_SET}@127.0.0.1:1/s"))
