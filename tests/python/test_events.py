"""Events on their way out: to a real Mosquitto, as snapshots and as clips."""

import getpass
import json
import os
import signal
import socket
import subprocess
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import cv2
import numpy as np
import pytest

from jobs import Job, box, sink, source, stage, wait_until

PASSWORD = "p@ss/w0rd"
COUNT = stage("track-objects") + stage("count", lines={"door": [[320, 0], [320, 480]]})


def pacing(job: Job, crossings: int, **keys: object) -> str:
    """One who walks to and fro, and crosses once in 20 frames."""
    frames = [[box(320 - 100 * np.cos(at * np.pi / 20), 200, 80, 200)] for at in range(20 * crossings)]
    return job.boxes(frames, **keys) + COUNT


class Broker:
    """It keeps a subscriber's messages over a kill, so that what it has confirmed can be told."""

    def __init__(self, job: Job, stack: ExitStack) -> None:
        self.job, self.stack = job, stack
        self.heard: list[dict] = []
        with socket.create_server(("127.0.0.1", 0)) as plain, socket.create_server(("127.0.0.1", 0)) as secure:
            self.port, self.secure_port = plain.getsockname()[1], secure.getsockname()[1]
        self.uri = f"mqtt://127.0.0.1:{self.port}/shop/door"
        self.settings = f"""
            user {getpass.getuser()}
            per_listener_settings true
            persistence true
            persistence_location {job.folder}/
            autosave_on_changes true
            autosave_interval 1
            max_queued_messages 0
            listener {self.port} 127.0.0.1
            allow_anonymous true
            """

    def run(self, command: str) -> None:
        subprocess.run(command.split(), cwd=self.job.folder, check=True, capture_output=True)

    def add_tls(self) -> None:
        new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
        signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:localhost"
        for name, more in [("ca", ""), ("other", ""), ("broker", signed), ("client", signed)]:
            self.run(f"{new} -subj /CN={name} -keyout {name}.key -out {name}.pem {more}")
        self.run(f"mosquitto_passwd -b -c passwords door {PASSWORD}")
        self.settings += f"""
            listener {self.secure_port} 127.0.0.1
            password_file passwords
            cafile ca.pem
            certfile broker.pem
            keyfile broker.key
            """

    def is_up(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def start(self) -> None:
        (self.job / "broker.conf").write_text("\n".join(map(str.strip, self.settings.splitlines())))
        command = ["/usr/sbin/mosquitto", "-c", "broker.conf"]
        self.process = self.stack.enter_context(subprocess.Popen(command, cwd=self.job.folder))
        self.stack.callback(self.process.kill)
        wait_until(self.is_up)
        self.listen("-E")

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def listen(self, *flags: str) -> list[str]:
        command = ["mosquitto_sub", "-h", "127.0.0.1", "-p", str(self.port), "-q", "1", *flags]
        command += [] if "-t" in flags else ["-c", "-i", "reader", "-t", "shop/door"]
        lines = subprocess.run(command, capture_output=True, text=True, check=False, timeout=60).stdout.splitlines()
        if "-t" not in flags:
            self.heard.extend(map(json.loads, lines))
        return lines

    def messages(self) -> list[dict]:
        self.listen("-W", "1")
        return self.heard

    def status(self) -> list[str]:
        return self.listen("-t", "shop/door/status", "-C", "1", "-W", "1")


@pytest.fixture
def broker(job: Job) -> Iterator[Broker]:
    with ExitStack() as stack:
        yield Broker(job, stack)


@contextmanager
def watched(job: Job, text: str) -> Iterator[tuple[subprocess.Popen[bytes], object]]:
    """A run, and what gives the first of its metrics whose name starts so."""

    def metric(name: str) -> int:
        page = urllib.request.urlopen(job.log().split("metrics: ")[1].split()[0]).read().decode()
        return next((int(line.split()[-1]) for line in page.splitlines() if line.startswith(f"planeflow_{name}")), 0)

    with job.running(text + sink("all.jsonl", input="count", when="count"), "--metrics", "127.0.0.1:0") as process:
        wait_until((job / "all.jsonl").exists)
        yield process, metric


def test_events_and_lists_arrive_as_a_file_has_them(job: Job, broker: Broker) -> None:
    broker.start()
    said = job.run(pacing(job, 60) + sink(broker.uri, backlog=2) + sink("all.jsonl", when="count"))
    assert "delivered 60 event(s), and lost 0" in said and broker.messages() == job.lines("all.jsonl")
    assert broker.status() == ["offline"]
    job.run(job.boxes([[box(9, 9)], []]) + sink(broker.uri))
    assert [len(message["boxes"]) for message in broker.messages()[60:]] == [1, 0]
    job.run(pacing(job, 3) + sink(broker.uri), "--pixels", "--board", "orin-nx-16", verb="sim")
    assert len(broker.messages()) == 62


def test_events_wait_for_a_broker_that_is_late_or_killed(job: Job, broker: Broker) -> None:
    with watched(job, pacing(job, 3000, fps=200) + sink(broker.uri)) as (process, metric):
        for _ in range(2):
            wait_until(lambda: metric("sink_waiting") >= 5 and not metric("sink_up"))
            broker.start()
            wait_until(lambda: metric("sink_up") and not metric("sink_waiting"))
            broker.messages()
            # A broker may confirm what it has not saved, so it is killed while it is told nothing.
            process.send_signal(signal.SIGSTOP)
            broker.messages()
            broker.kill()
            process.send_signal(signal.SIGCONT)
        broker.start()
        process.terminate()
        process.wait(60)
    arrived = {message["sequence"]: message["events"] for message in broker.messages()}
    assert arrived == {line["sequence"]: line["events"] for line in job.lines("all.jsonl")}
    assert "is away" in job.log() and "is back" in job.log() and broker.heard[0]["time"].endswith("Z")


def test_a_broker_that_hangs_stalls_nothing_and_every_loss_is_counted(job: Job, broker: Broker) -> None:
    broker.start()
    with watched(job, pacing(job, 3000, fps=600) + sink(broker.uri, backlog=3)) as (process, metric):
        wait_until(lambda: metric("sink_sent_total"))
        broker.process.send_signal(signal.SIGSTOP)
        wait_until(lambda: metric("sink_lost_total") >= 10)
        assert metric("sink_waiting") <= 3 + 16
        broker.process.send_signal(signal.SIGCONT)
        wait_until(lambda: not metric("sink_waiting"))
        lost = metric("sink_lost_total")
        assert broker.status() == ["online"]
        process.kill()
    numbers = [message["sequence"] // 20 for message in broker.messages()]
    assert numbers[-1] + 1 - len(set(numbers)) == lost and "has lost 1 event(s)" in job.log()
    assert broker.status() == ["offline"]


def test_a_run_over_files_fails_without_its_broker_and_keeps_its_other_outputs(job: Job, broker: Broker) -> None:
    said = job.run(pacing(job, 3) + sink(broker.uri) + sink("all.jsonl"), code=1)
    assert "3 event(s) did not get to" in said and len(job.lines("all.jsonl")) == 60


def test_tls_and_a_password(job: Job, broker: Broker) -> None:
    broker.add_tls()
    broker.start()
    uri = f"mqtts://door:${{SECRET}}@localhost:{broker.secure_port}/shop/door"

    def run(password: str, code: int, **keys: object) -> str:
        said = job.run(pacing(job, 2) + sink(uri, **keys), code=code, env=os.environ | {"SECRET": password})
        assert "w0rd" not in said
        return said

    assert "check the user and the password" in run("wrong-w0rd", 1, ca_file="ca.pem")
    assert "`ca_file`" in run(PASSWORD, 1, ca_file="other.pem") and "`ca_file`" in run(PASSWORD, 1)
    assert "PEM" in run(PASSWORD, 1, ca_file="passwords") and broker.messages() == []
    run(PASSWORD, 0, ca_file="ca.pem")
    assert len(broker.messages()) == 2
    broker.kill()
    broker.settings += "require_certificate true"
    broker.start()
    assert "delivered 2" in run(PASSWORD, 0, ca_file="ca.pem", cert_file="client.pem", key_file="client.key")


@pytest.mark.parametrize("rest", ["", "/a/#", ":port/a"])
def test_a_wrong_address_shows_a_right_one(job: Job, rest: str) -> None:
    said = job.run(pacing(job, 1) + sink(f"mqtt://me:hunter2@127.0.0.1{rest}"), code=1)
    assert "HOST:8883/shop/door" in said and "hunter2" not in said


def filmed(job: Job, **keys: object) -> str:
    """Frames whose brightness is their number, at 25 a second, with crossings just after frames 50, 150 and 175."""
    header = b"YUV4MPEG2 W64 H48 F25:1 C420jpeg XCOLORRANGE=FULL\n"
    frames = (b"FRAME\n" + bytes([at]) * 3072 + bytes([128]) * 1536 for at in range(240))
    (job / "in.y4m").write_bytes(header + b"".join(frames))
    places = np.interp(range(240), [40, 60, 140, 160, 165, 185], [220, 420, 420, 220, 220, 420])
    text = source("in.y4m", name="camera", **keys) + job.boxes([[box(x, 200)] for x in places], **keys) + COUNT
    return text + sink("events.jsonl", when="count")


def numbers(job: Job, name: str) -> list[int]:
    frames = np.frombuffer(job.ffmpeg(f"-i {name} -fps_mode passthrough -f rawvideo -"), np.uint8).reshape(-1, 4608)
    return [round(mean) for mean in frames[:, :3072].mean(axis=1)]


def test_each_event_has_its_snapshot(job: Job) -> None:
    job.run(filmed(job) + sink("shots/%06d.png", input="camera", when="count"))
    cues = [line["sequence"] for line in job.lines("events.jsonl")]
    assert len(cues) == 3 and job.names("shots/*") == [f"{cue:06}.png" for cue in cues]
    assert [cv2.imread(job / f"shots/{cue:06}.png").mean() for cue in cues] == cues


@pytest.mark.parametrize("verb", ["run", "sim"])
def test_a_clip_spans_its_events(either: Job, verb: str) -> None:
    text = filmed(either) + sink("clips/%06d.mp4", input="camera", when="count", before_s=0.4, after_s=1.2)
    either.run(text, *(["--pixels", "--board", "orin-nx-16"] if verb == "sim" else []), verb=verb)
    first, second, third = (line["sequence"] for line in either.lines("events.jsonl"))
    assert either.names("clips/*") == [f"{first:06}.mp4", f"{second:06}.mp4"]
    assert numbers(either, f"clips/{first:06}.mp4") == pytest.approx(range(first - 10, first + 31), abs=1.5)
    assert numbers(either, f"clips/{second:06}.mp4") == pytest.approx(range(second - 10, third + 31), abs=1.5)


def test_a_second_capture_replaces_no_clip_and_old_ones_are_pruned(job: Job) -> None:
    text = filmed(job, fps=500).replace("fps = 500", "fps = 500\npair_by = 'order'")
    text += sink("clips/%d.mp4", input="camera", when="count", before_s=0.01, after_s=0.01, keep_files=4)
    job.run(text)
    cues = [line["sequence"] for line in job.lines("events.jsonl")]
    assert "delivered 3 clip(s)" in job.run(text)
    assert job.names("clips/*") == sorted(f"{number}.mp4" for number in [cues[2], *(10**9 + cue for cue in cues)])


def test_clips_that_cannot_be_are_refused(job: Job) -> None:
    camera = source("pattern:", size=[1920, 1080]) + stage("motion")
    assert "lower `before_s`" in job.run(camera + sink("%d.mp4", input="source", when="motion", before_s=60), code=1)
    assert "give `when`" in job.run(camera + sink("%d.mp4"), code=1)
    assert "are for clips" in job.run(camera + sink("all.mp4", when="motion", after_s=1), code=1)
