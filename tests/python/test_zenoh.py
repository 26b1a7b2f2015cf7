"""Pipelines that are cut in two at a Zenoh key."""

import json
import re
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import zenoh

import models
from jobs import Job, free_port, is_listening, sink, source, stage, wait_until
from processes import ISOLATED, Processes, cable, need_namespaces

RIG = Path(__file__).parents[2] / "pipelines/examples/rig.yaml"
KEY = "zenoh:robot/front"
CHART = source("pattern:", format="nv12", size=[320, 240], frames=40)
CAMERA = source("pattern:", format="gray8", size=[64, 48], fps=100)
BLOBS = stage("threshold", above=128) + stage("blobs")
WALKERS = source("pattern:", format="gray8", size=[320, 240], frames=60, scene="walkers")
LINE = stage("count", lines={"door": [[160, 0], [160, 240]]})
CUTS = {
    "a camera": (
        source("pattern:", format="nv12", size=[320, 200], frames=9, calibration=f"{RIG}#cam0", calibration_fit="scale")
        + stage("flip", direction="horizontal"),
        stage("convert", format="rgb8") + stage("undistort"),
        "npy",
    ),
    "geometry": (
        WALKERS + stage("resize", size=[160, 100]) + stage("crop", corner=[8, 6], size=[100, 80]),
        BLOBS,
        "jsonl",
    ),
    "a mosaic": (
        source("pattern:", format="bayer-rggb10", shift=6, size=[64, 48], frames=5),
        stage("levels") + stage("demosaic"),
        "npy",
    ),
    "a tensor": (CHART + stage("convert", format="rgb8") + stage("tensor"), "", "npy"),
    "a list": (WALKERS + stage("motion") + stage("blobs") + stage("track-objects", memory_s=3), LINE, "jsonl"),
    "some frames": (WALKERS + stage("gaussian", size=3, every=7), BLOBS, "jsonl"),
}


@pytest.fixture
def at() -> str:
    return f"tcp/127.0.0.1:{free_port()}"


def count(said: str, pattern: str) -> int:
    return int(re.search(pattern, said)[1])


@pytest.mark.parametrize("name", CUTS)
def test_a_pipeline_cut_in_two_gives_the_bytes_of_the_whole(job: Job, many: Processes, at: str, name: str) -> None:
    before, after, kind = CUTS[name]
    job.run(before + after + sink(f"whole.{kind}"))
    is_odd = list(CUTS).index(name) % 2 == 1
    sender = many.start(before + sink(KEY, queue="block", listen=at, zero_copy=is_odd, compression="zstd"))
    receiver = many.start(source(KEY, queue="block", connect=at) + after + sink(f"cut.{kind}"))
    assert "warning" not in receiver.end()
    assert ("shared memory" in sender.end()) == is_odd
    whole, cut = (job / f"{which}.{kind}" for which in ["whole", "cut"])
    assert np.array_equal(np.load(whole), np.load(cut)) if kind == "npy" else whole.read_text() == cut.read_text()


def test_a_networks_output_crosses_with_what_its_model_says(
    job: Job, many: Processes, at: str, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("ORT_DYLIB_PATH", str(models.LIBRARY))
    models.Job(job.folder).giving(np.array([[0.1, 0.7, 0.2]]), notes={"names": "{0: 'cat', 1: 'dog', 2: 'owl'}"})
    before = (
        source("pattern:", format="rgb8", size=[200, 200], frames=2)
        + stage("tensor")
        + stage("infer", model="model.onnx")
    )
    sender = many.start(before + sink(KEY, listen=at))
    many.start(source(KEY, connect=at) + stage("top-k", k=1) + sink("cut.jsonl")).end()
    sender.end()
    assert [line["classes"][0]["label"] for line in job.lines("cut.jsonl")] == ["dog", "dog"]


def test_a_receiver_may_start_first_and_follows_pictures_that_change(job: Job, many: Processes) -> None:
    (job / "in").mkdir()
    for index, width in enumerate([40, 40, 64, 32]):
        (job / f"in/{index}.pgm").write_bytes(b"P5 %d 8 255\n" % width + bytes([200]) * 8 * width)
    receiver = many.start(source(KEY, listen="unixsock-stream/link") + BLOBS + sink("cut.jsonl"))
    wait_until((job / "link").exists)
    many.start(source("in/") + sink(KEY, connect="unixsock-stream/link")).end()
    receiver.end()
    found = [(line["file"], line["boxes"][0]["x1"]) for line in job.lines("cut.jsonl")]
    assert found == [("0.pgm", 40), ("1.pgm", 40), ("2.pgm", 64), ("3.pgm", 32)]


@pytest.mark.parametrize("format", ["nv12", "bgr8"])
def test_jpeg_is_small_and_near(job: Job, many: Processes, at: str, format: str) -> None:
    frames = source("pattern:", format=format, size=[320, 240], frames=3, scene="walkers")
    sender = many.start(frames + sink(KEY, listen=at, compression="jpeg", zero_copy=False))
    many.start(source(KEY, connect=at) + sink("cut.raw"), "--profile", "profile").end()
    sender.end()
    job.run(frames + sink("whole.raw"))
    whole, cut = (np.fromfile(job / f"{which}.raw", np.uint8).astype(int) for which in ["whole", "cut"])
    assert np.abs(whole - cut).mean() < 3
    assert json.loads((job / "profile/profile.json").read_text())["links"][0]["bytes"] < whole.size / 3


def test_either_side_may_die_and_come_back(job: Job, many: Processes, at: str) -> None:
    def has_more(lines: int) -> None:
        wait_until(lambda: (job / "out.jsonl").exists() and (job / "out.jsonl").read_text().count("\n") > lines)

    sending = CAMERA + sink(KEY, listen=at)
    receiving = source(KEY, connect=at) + BLOBS + sink("out.jsonl")
    sender, receiver = many.start(sending), many.start(receiving)
    has_more(5)
    sender.child.kill()
    sender.child.wait()
    sender = many.start(sending)
    has_more((job / "out.jsonl").read_text().count("\n") + 20)
    receiver.child.kill()
    receiver.child.wait()
    sequences = [line["sequence"] for line in job.lines("out.jsonl")]
    assert sequences == sorted(set(sequences))
    (job / "out.jsonl").unlink()
    receiver = many.start(receiving)
    has_more(5)
    said = sender.stop()
    assert count(said, r"lost (\d+), resent") > 0
    assert count(said, r"delivered (\d+)") > 20
    time.sleep(0.3)
    assert receiver.child.poll() is None
    receiver.stop()


@pytest.fixture
def certificates(job: Job) -> None:
    def openssl(arguments: str) -> None:
        subprocess.run(["openssl", *arguments.split()], cwd=job.folder, check=True, capture_output=True)

    new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    for authority, name in [("ca", "own"), ("other", "stranger")]:
        openssl(f"{new} -subj /CN={authority} -keyout {authority}.key -out {authority}.pem")
        extensions = "-addext subjectAltName=IP:10.9.0.1 -addext basicConstraints=CA:FALSE"
        signer = f"-CA {authority}.pem -CAkey {authority}.key"
        openssl(f"{new} -subj /CN={name} {extensions} {signer} -keyout {name}.key -out {name}.pem")


@pytest.mark.usefixtures("certificates")
def test_tls_over_a_bad_cable_loses_nothing_and_lets_no_stranger_in(job: Job, many: Processes) -> None:
    def keys(name: str) -> dict:
        return {"ca_file": "ca.pem", "cert_file": f"{name}.pem", "key_file": f"{name}.key", "zero_copy": False}

    frames = source("pattern:", format="gray8", size=[96, 64], frames=150)
    at = "tls/10.9.0.1:7447"
    with cable(delay=0.01, loss=0.02) as [(plug, near), (_, far)]:
        sender = many.start(frames + sink(KEY, listen=at, **keys("own")), "--profile", "profile", within=near)
        stranger = many.start(source(KEY, connect=at, **keys("stranger")) + sink("stolen.raw"), within=far)
        time.sleep(1)
        receiver = many.start(source(KEY, connect=at, **keys("own")) + sink("cut.raw"), within=far)
        wait_until((job / "cut.raw").exists)
        plug.send_signal(signal.SIGUSR1)
        wait_until(lambda: "has lost its receiver" in sender.said())
        plug.send_signal(signal.SIGUSR1)
        receiver.end()
        assert count(sender.end(), r"resent (\d+)") > 0
        assert "has no sender" in stranger.said()
    job.run(frames + sink("whole.raw"))
    assert (job / "cut.raw").read_bytes() == (job / "whole.raw").read_bytes()
    assert not (job / "stolen.raw").exists()
    # Both ends have one clock, so the true offset is 0.
    peer = json.loads((job / "profile/profile.json").read_text())["links"][0]["peers"][0]
    assert abs(peer["clock_offset_ns"]) <= peer["clock_error_ns"]
    assert peer["clock_error_ns"] >= 10e6


@pytest.mark.parametrize(
    ("keys", "cure"),
    [
        ({}, "nowhere to find"),
        ({"listen": "tcp/0.0.0.0:7447"}, "insecure = true"),
        ({"connect": "tcp/10.9.0.1:7447"}, "insecure = true"),
        ({"listen": "tls/127.0.0.1:7447"}, "certificates at both ends"),
        ({"listen": "tcp/127.0.0.1:7447#iface=eth0"}, "has options"),
        ({"listen": "udp/127.0.0.1:7447"}, "is no endpoint"),
    ],
)
def test_an_unsafe_endpoint_is_refused(many: Processes, keys: dict, cure: str) -> None:
    need_namespaces()
    assert cure in many.start(CHART + sink(KEY, **keys), within=ISOLATED).end(1)


def test_it_opens_one_socket_and_counts_what_it_refuses(job: Job, many: Processes, at: str) -> None:
    sender = many.start(CHART + sink(KEY, listen=at))
    wait_until(lambda: is_listening(int(at.rsplit(":")[1])))
    sockets = subprocess.check_output(["ss", "--listening", "--tcp", "--udp", "--numeric", "--processes"], text=True)
    assert [line.split()[4] for line in sockets.splitlines() if f"pid={sender.child.pid}," in line] == [at[4:]]
    quiet = {"multicast": {"enabled": False}, "gossip": {"enabled": False}}
    config = zenoh.Config.from_json5(json.dumps({"mode": "client", "scouting": quiet, "connect": {"endpoints": [at]}}))
    with zenoh.open(config) as session:
        wait_until(lambda: session.put("robot/front/@up", b"hello") or "has refused 1 message" in sender.said())
        for junk in [b"pfz\x02\0\0\0\0", b"pfz\x01\xff\xff\xff\xff", b"pfz\x01\x02\0\0\0{}"]:
            session.put("robot/front/@up", junk)
    many.start(source(KEY, connect=at) + sink("cut.raw")).end()
    assert count(sender.end(), r"and refused (\d+)") >= 4
    assert (job / "cut.raw").stat().st_size == 40 * 320 * 240 * 3 // 2
