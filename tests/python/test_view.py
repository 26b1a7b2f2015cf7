"""The live view: its interface, and its page in Chromium."""

import http.client
import io
import json
import os
import re
import shlex
import shutil
import socket
import ssl
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import Page, expect, sync_playwright

from jobs import Job, free_port, sink, source, stage, wait_until

HOSTILE = "<img src=x onerror=alert(1)>"
COUNTING = f"""# A hall.
[[source]]
name = "camera"
uri = "pattern:"
scene = "walkers"
format = "nv12"
size = [640, 360]
fps = 30

[[stage]]   # what moves
op = "motion"

[[stage]]
op = "blobs"
min_area = 100   # no specks

[[stage]]
op = "track-objects"

[[stage]]
op = "count"
lines = {{ door = [["50%", "10%"], ["50%", "90%"]] }}

[[sink]]
name = "{HOSTILE}"
uri = "null:"
"""
STILL = source("still.npy", name="camera", loop=True, fps=50)


@dataclass
class View:
    process: subprocess.Popen[bytes]
    address: str

    @property
    def port(self) -> int:
        return int(re.search(r":(\d+)/", self.address)[1])

    def ask(self, method: str, path: str, body: object = None, **headers: str) -> tuple[int, bytes]:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=20)
        below = path if path.startswith("/") else f"/{self.address.split('/')[3]}/{path}"
        connection.request(method, below, None if body is None else json.dumps(body), headers)
        response = connection.getresponse()
        return response.status, response.read()

    def call(self, method: str, path: str, body: object = None, status: int = 200) -> dict:
        code, text = self.ask(method, f"api/{path}", body)
        assert code == status, text
        return json.loads(text)

    def picture(self, name: str) -> np.ndarray:
        taken = self.call("POST", f"snapshots?of={name}")
        return np.array(Image.open(io.BytesIO(self.ask("GET", f"api/snapshots/{taken['id']}/picture.png")[1])))

    def value(self, name: str) -> object:
        return next(own["value"] for own in self.call("GET", "parameters")["parameters"] if own["name"] == name)


@contextmanager
def viewed(job: Job, text: str, *flags: str) -> Iterator[View]:
    with job.running(text, *flags, *([] if "--view" in flags else ["--view"])) as process:
        wait_until(lambda: re.search(r"view: \S+/", job.log()) or process.poll() is not None)
        assert process.poll() is None, job.log()
        view = View(process, re.search(r"view: (\S+)", job.log())[1])
        wait_until(lambda: view.address.startswith("https") or view.call("GET", "status")["state"] == "running")
        yield view


@pytest.fixture
def still(job: Job) -> np.ndarray:
    pixels = np.random.default_rng(1).integers(0, 256, (90, 160, 3), np.uint8)
    np.save(job / "still.npy", pixels)
    return pixels


@pytest.fixture
def page() -> Iterator[Page]:
    chromium = shutil.which("chromium") or pytest.fail("install chromium, and put it on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
        page = browser.new_page(viewport={"width": 1360, "height": 800})
        complaints = []
        for event in ["dialog", "pageerror"]:
            page.on(event, lambda what: complaints.append(what))
        yield page
        assert complaints == []


def keep(page: Page, name: str) -> None:
    if folder := os.environ.get("PLANEFLOW_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"), full_page=name == "grid")


@pytest.mark.parametrize("engine", ["cpu", "gpu"])
def test_every_stage_shows_the_bytes_that_a_sink_would_get(
    job: Job, still: np.ndarray, engine: str, request: pytest.FixtureRequest
) -> None:
    if engine == "gpu":
        request.getfixturevalue("gpu")
    stages = {
        "gaussian": {"size": 5},
        "resize": {"size": [80, 44]},
        "gamma": {"gamma": 2.2},
        "convert": {"format": "gray8"},
    }
    tables = [stage(op, **keys) for op, keys in stages.items()]
    expected = [job.frames(source("still.npy") + "".join(tables[: count + 1]))[0] for count in range(4)]
    with viewed(job, STILL + "".join(tables) + sink("null:"), "--engine", engine) as view:
        assert any(table["fused_with"] for table in view.call("GET", "status")["tables"])
        assert np.array_equal(view.picture("camera"), still)
        for name, frame in zip(stages, expected, strict=True):
            assert np.array_equal(view.picture(name), frame if frame.ndim == 3 else np.dstack([frame] * 3)), name
        taken = view.call("POST", "snapshots?of=resize")
        assert view.call("GET", f"snapshots/{taken['id']}/pixel?x=7&y=3")["values"] == expected[1][3, 7].tolist()
        assert np.sum(view.call("GET", f"snapshots/{taken['id']}/histogram")["counts"]) == 3 * 80 * 44
        assert taken["to_source"] == pytest.approx([2, 0, 0, 90 / 44, 0, 0])


@pytest.mark.usefixtures("still")
def test_no_stranger_gets_in(job: Job) -> None:
    spare = source("none:", name="spare", format="gray8", size=[64, 48]) + sink("null:")
    with viewed(job, STILL + stage("gamma") + sink("null:") + spare) as view:
        token = view.address.split("/")[3]
        for path in ["/", "/main.js", "/metrics", "/api/status", f"/{token[:-1]}/api/status"]:
            assert view.ask("GET", path)[0] == 401
        assert view.ask("GET", "/metrics", Authorization=f"Bearer {token}")[0] == 200
        assert view.ask("GET", "api/status", Host="camera.example")[0] == 403
        assert view.ask("POST", "api/save", Origin="http://127.0.0.1:1")[0] == 403
        assert view.ask("GET", "../p.toml")[0] == 404
        assert view.ask("GET", "api/status", Padding="x" * 20_000)[0] == 431
        assert view.ask("POST", "api/parameters", {"x": "x" * 300_000})[0] == 413
        for uri in ["gst:videotestsrc", "still.npy", "v4l2:p.toml", "rtsp://127.0.0.1:1/${HOME}"]:
            assert (
                "no camera that a request"
                in view.call("POST", "cameras", {"source": "spare", "uri": uri}, 400)["error"]
            )
        for name in ["sink.uri", "camera.uri", "gamma.op"]:
            view.call("POST", "parameters", {name: "stolen.npy"}, 400)
        view.call("POST", "cameras", {"source": "spare"})
        assert view.call("GET", "health", status=503)["sources_down"] == ["spare"]
        with socket.create_connection(("127.0.0.1", view.port), timeout=20) as slow:
            slow.send(b"GET /")
            assert view.call("GET", "status")["state"] == "running"
            assert slow.recv(1) == b""


@pytest.mark.usefixtures("still")
def test_beyond_loopback_it_needs_tls(job: Job) -> None:
    assert "--view-insecure" in job.run(STILL + sink("null:"), "--view", "0.0.0.0:0", code=1)
    new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=own -keyout own.key -out own.pem"
    subprocess.run(["openssl", *new.split(), "-addext", "subjectAltName=IP:127.0.0.1"], cwd=job.folder, check=True)
    with viewed(job, STILL + sink("null:"), "--view-cert-file", "own.pem", "--view-key-file", "own.key") as view:
        context = ssl.create_default_context(cafile=job / "own.pem")
        connection = http.client.HTTPSConnection("127.0.0.1", view.port, context=context)
        connection.request("GET", f"/{view.address.split('/')[3]}/")
        assert b"<title>" in connection.getresponse().read()


@pytest.mark.usefixtures("still")
def test_saving_keeps_the_file_and_never_overwrites_an_edit(job: Job) -> None:
    text = "# Mine.\n" + STILL + '[[stage]] # tone\nop = "gamma"\n' + sink("null:")
    with viewed(job, text) as view:
        assert "0.1 to 10" in view.call("POST", "parameters", {"gamma.gamma": 50}, 400)["help"]
        view.call("POST", "parameters", {"gamma.gamma": 1.8})
        view.call("POST", "save")
        assert (job / "p.toml").read_text() == text.replace('"gamma"\n', '"gamma"\ngamma = 1.8\n')
        view.call("POST", "parameters", {"gamma.gamma": 2.4})
        (job / "p.toml").write_text(text + "# Edited.\n")
        assert "edited meanwhile" in view.call("POST", "save", status=409)["error"]
        assert (job / "p.toml").read_text() == text + "# Edited.\n"


@pytest.mark.parametrize(
    "written", ["[stage.lines]\ndoor = [[1, 1], [1, 9]] # here", "lines.door = [[1, 1], [1, 9]] # here"]
)
def test_lines_are_saved_in_the_way_that_they_were_written(job: Job, written: str) -> None:
    text = "\ufeff" + re.sub("lines = .*", written, COUNTING).replace("\n", "\r\n")
    with viewed(job, text) as view:
        assert view.value("count.lines") == {"door": [[1, 1], [1, 9]]}
        view.call("POST", "parameters", {"count.lines": {"door": [[1, 1], [1, 7]]}})
        view.call("POST", "save")
        assert (job / "p.toml").read_bytes().decode() == text.replace("9]]", "7]]")
        view.call("POST", "parameters", {"count.lines": {"gate": [[5, 1], [5, 7]]}})
        wait_until(lambda: {total["name"] for total in view.call("GET", "status")["totals"]} == {"gate"})


@pytest.mark.usefixtures("still")
@pytest.mark.parametrize("host", ["", "localhost:"])
def test_a_port_alone_is_on_loopback(job: Job, host: str) -> None:
    port = free_port()
    with viewed(job, STILL + sink("null:"), "--view", f"{host}{port}") as view:
        assert view.address.startswith(f"http://127.0.0.1:{port}/")


@pytest.mark.usefixtures("still")
def test_a_view_that_will_not_last_says_how_to_keep_it(job: Job) -> None:
    assert "SOURCE.loop=true" in job.run(source("still.npy") + sink("null:"), "--view")
    assert "SOURCE.loop=true" not in job.run(STILL + sink("null:"), "--view", "--frames", "1")


@pytest.mark.parametrize("keys", [{"fps": 1000}, {"loop": True}])
def test_the_test_scene_goes_on_for_as_long_as_it_is_watched(job: Job, keys: dict) -> None:
    scene = source("pattern:", scene="walkers", format="gray8", size=[64, 36], **keys)
    with viewed(job, scene + sink("null:")) as view:
        wait_until(lambda: view.call("GET", "status")["tables"][0]["frames"] > 500)


def test_a_bottleneck_has_no_cause_unless_one_is_known(job: Job) -> None:
    busy = source("pattern:", format="gray8", size=[320, 240], loop=True) + stage(
        "bilateral", size=9, sigma_color=9, sigma_space=9
    )
    with viewed(job, busy + sink("null:")) as view:
        wait_until(lambda: "“bilateral”: it takes" in (view.call("GET", "status")["bottleneck"] or ""))
        assert "unknown" not in view.call("GET", "status")["bottleneck"]


def test_changes_that_were_not_saved_come_back_as_flags(job: Job) -> None:
    lines = {"Ann's door": [[5, 1], [5, 70]]}
    with viewed(job, COUNTING) as view:
        view.call("POST", "parameters", {"count.lines": lines, "blobs.min_area": 7})
        view.process.terminate()
        assert view.process.wait(60) == 0
    flags = shlex.split(job.log().split("to have them again, add ")[1])
    with viewed(job, COUNTING, *flags) as view:
        assert (view.value("count.lines"), view.value("blobs.min_area")) == (lines, 7)


@pytest.mark.usefixtures("still")
def test_watch_applies_each_good_version(job: Job) -> None:
    text = STILL + stage("gamma", gamma=1.5) + sink("null:")
    with viewed(job, text, "--watch") as view:
        (job / "p.toml").write_text(text.replace("1.5", "oops"))
        wait_until(lambda: "keep their parameters" in job.log())
        (job / "new").write_text(text.replace("1.5", "2.5"))
        (job / "new").rename(job / "p.toml")
        wait_until(lambda: view.value("gamma.gamma") == 2.5)


def test_a_recording_of_a_few_seconds_replays(job: Job, still: np.ndarray) -> None:
    with viewed(job, STILL + stage("white-balance") + sink("null:")) as view:
        (job / "taken.mcap").write_bytes(view.ask("POST", "api/record?seconds=0.5")[1])
        assert b"Latency" in view.ask("POST", "api/profile?seconds=0.1")[1]
        gains = view.call("POST", "snapshots?of=white-balance")["gains"]
    assert len(gains) == 3
    assert min(gains) == 1 < max(gains) < 1.2
    frames = job.frames(source("taken.mcap"))
    assert len(frames) > 2
    assert (frames == still).all()


def test_the_page_counts_and_saves_a_drawn_line(job: Job, page: Page) -> None:
    with viewed(job, COUNTING) as view:
        page.goto(view.address)
        expect(page.locator("#state")).to_have_text("Running")
        expect(page.locator(".table b").last).to_have_text(HOSTILE)
        expect(page.locator("rect.item").first).to_be_visible(timeout=20_000)
        expect(page.locator("#events li").first).to_contain_text("door", timeout=30_000)
        area = page.locator(".sheet").bounding_box()

        def at(x: float, y: float) -> tuple[float, float]:
            area.update(page.locator(".sheet").bounding_box())
            return area["x"] + x / 640 * area["width"], area["y"] + y / 360 * area["height"]

        page.get_by_role("button", name="Draw a line").click()
        page.mouse.click(*at(100, 50))
        page.mouse.click(*at(120, 300))
        end = page.get_by_role("button", name="line 1, point 2")
        end.hover()
        page.mouse.down()
        page.mouse.move(*at(200, 320), steps=3)
        page.mouse.up()
        wait_until(lambda: np.allclose(view.value("count.lines").get("line 1", 0), [[100, 50], [200, 320]], atol=2))
        x = view.value("count.lines")["line 1"][1][0]
        end.press("Shift+ArrowRight")
        wait_until(lambda: view.value("count.lines")["line 1"][1][0] == x + 20)
        keep(page, "counting")
        page.get_by_role("button", name="Save", exact=True).click()
        expect(page.locator("#notice")).to_contain_text("Saved")
        saved = (job / "p.toml").read_text()
        assert '"line 1"' in saved
        assert re.sub("lines = .*", "", saved) == re.sub("lines = .*", "", COUNTING)
        view.process.terminate()
        expect(page.locator("#state")).to_have_text("The run has ended")
        expect(page.locator("header button:enabled")).to_have_count(0)


def test_the_page_tunes_a_mosaic_on_a_phone(job: Job, page: Page, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("PLANEFLOW_VIEW_TOKEN", "t" * 32)
    text = source("pattern:", name="raw", format="bayer-rggb10p", size=[320, 180], fps=30)
    text += stage("levels") + stage("white-balance") + stage("demosaic") + stage("gamma", gamma=2.2) + sink("null:")
    text += (
        source("pattern:", name="rear", format="gray16", size=[320, 180], fps=30)
        + stage("point-cloud", focal=200)
        + sink("null:")
    )
    flags = ["--view", f"127.0.0.1:{free_port()}"]
    page.set_viewport_size({"width": 390, "height": 800})
    page.emulate_media(color_scheme="dark")
    with viewed(job, text, *flags) as view:
        page.goto(view.address)
        expect(page.locator("figcaption")).to_have_text(["raw", "rear"])
        keep(page, "grid")
        page.locator("[data-name=white-balance]").press("Enter")
        expect(page.locator("#gains")).to_contain_text("Gains: ")
        page.get_by_role("button", name="Pause").click()
        time.sleep(0.5)
        frame = page.locator("#frame").inner_text()
        page.locator(".window").press("ArrowRight")
        expect(page.locator("#pixel")).to_have_text(re.compile(r"At 161, 90: \d+$"))
        assert page.locator("#frame").inner_text() == frame
        with page.expect_download() as download:
            page.get_by_role("button", name="Save frame").click()
        assert Image.open(download.value.path()).size == (320, 180)
        field = page.get_by_label("gamma.gamma", exact=True)
        field.fill("99")
        field.press("Enter")
        expect(page.locator(".error:not(:empty)")).to_contain_text("0.1 to 10")
        page.get_by_label("gamma.gamma, by a slider").fill("3")
        wait_until(lambda: view.value("gamma.gamma") == 3)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
    expect(page.locator("#state")).to_contain_text("The link is down")
    with viewed(job, text, *flags):
        expect(page.locator("#state")).to_have_text("Running")
