"""The profile report, in a real browser."""

import json
import os
import shutil
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from playwright.sync_api import Browser, Page, sync_playwright

Show = Callable[[Path], Page]
STORED = Path(__file__).parent.parent / "stored"
HOSTILE = '<img src=x onerror=alert(1)>&amp;"</svg>'
PIPELINE = f"""
source = [{{ uri = 'pattern:', format = 'gray8', size = [320, 240], name = '{HOSTILE}' }}]
stage = [{{ op = 'gaussian', size = 3, name = '</style>{HOSTILE}' }}, {{ op = 'threshold', above = 9 }}]
sink = [{{ uri = 'null:', name = '<script>alert(2)</script>' }}]
budget = [{{ drop_rate = 0 }}]
"""
ALWAYS = ["pipeline", "timeline", "latency", "steps", "engines", "traffic", "drops", "memory"]


def planeflow(*arguments: object) -> None:
    subprocess.run([os.environ["PLANEFLOW"], *map(str, arguments)], check=True)


def profile(folder: Path, text: str, *flags: object) -> Path:
    (folder / "pipeline.toml").write_text(text)
    planeflow("run", folder / "pipeline.toml", "--no-cache", "--profile", folder, *flags)
    return folder / "report.html"


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    chromium = shutil.which("chromium") or pytest.fail("install chromium, and put it on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


@pytest.fixture
def show(browser: Browser) -> Iterator[Show]:
    """Opens a report offline, and holds that it fetches nothing and raises no complaint."""
    page, noticed = browser.new_page(offline=True), []
    for event in ["console", "dialog", "pageerror", "request"]:
        page.on(event, lambda what: noticed.append(what))

    def show(path: Path) -> Page:
        page.goto(path.as_uri())
        assert [getattr(what, "url", what) for what in noticed] == [path.as_uri()]
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        return page

    yield show
    page.close()


def sections(page: Page) -> set[str | None]:
    return {section.get_attribute("id") for section in page.locator("section").all() if section.is_visible()}


def test_a_cpu_report_has_every_part_and_names_stay_text(show: Show, tmp_path: Path) -> None:
    page = show(profile(tmp_path, PIPELINE, "--engine", "cpu"))
    assert sections(page) == set(ALWAYS)
    assert page.locator("#bottleneck").inner_text().startswith("The bottleneck is")
    assert page.locator("#bottleneck").bounding_box()["y"] < 150
    assert page.locator("#pipeline .node").count() == 3 and page.locator("#pipeline .hot").count() == 1
    assert page.locator("#steps tbody th").all_inner_texts() == [f"</style>{HOSTILE} + threshold"]
    assert page.locator("#latency tbody th").inner_text() == "<script>alert(2)</script>"
    assert "<img src" in page.locator("#timeline svg").first.text_content()
    assert page.locator("img, script").count() == 0
    assert "within its budget" in page.locator("#budgets").inner_text()
    assert "modelled" not in page.locator("body").inner_text()

    charts = page.locator("#timeline svg")
    assert charts.first.locator("rect").count() == 8 * 3 and not charts.last.is_visible()
    page.get_by_text("The slowest frame").click()
    assert charts.last.is_visible()


def test_a_counts_report_shows_its_last_sink_and_a_flag_that_works(show: Show, tmp_path: Path) -> None:
    planeflow("new", "count", tmp_path)
    text = (tmp_path / "count.toml").read_text()
    profile(tmp_path, text, "--engine", "cpu", "--frames", 3)
    stored = json.loads((tmp_path / "profile.json").read_text())
    # Whatever this machine's speed, the video is the bottleneck.
    stored["sinks"][0]["hold"]["total_ns"] = stored["elapsed_ns"]
    (tmp_path / "profile.json").write_text(json.dumps(stored))
    planeflow("report", tmp_path)
    page = show(tmp_path / "report.html")
    hot, frame = (page.locator(f"#pipeline {part}").bounding_box() for part in [".hot", ".scroll"])
    assert hot["x"] + hot["width"] <= frame["x"] + frame["width"] + 1
    flag = page.locator("#bottleneck code").inner_text()
    assert flag == "--output video=null:"
    profile(tmp_path, text, "--engine", "cpu", "--frames", 3, *flag.split())


def test_a_pva_report_keeps_modelled_time_apart(show: Show, tmp_path: Path) -> None:
    page = show(profile(tmp_path, PIPELINE, "--engine", "pva"))
    assert sections(page) == {*ALWAYS, "pva"}
    assert page.locator("#pipeline .pva .times").text_content().endswith("modelled")
    assert "pva model on the host" in page.locator("#steps").inner_text()
    assert "Modelled execution" in page.locator("#pva").inner_text()
    assert "GB/s" not in page.locator("#traffic").inner_text()


def test_a_stored_gpu_profile_shows_its_copies_and_occupancy(show: Show, tmp_path: Path) -> None:
    planeflow("report", STORED / "profile-1.json", "--output", tmp_path)
    page = show(tmp_path / "report.html")
    assert sections(page) == {*ALWAYS, "occupancy"}
    assert page.locator("#pipeline .kind").all_text_contents() == ["source", "upload", "gpu", "download", "sink"]
    assert page.locator("#occupancy .meter").count() == 1 and page.locator("#traffic .meter").count() == 3


def test_a_million_frames_make_small_files(show: Show, tmp_path: Path) -> None:
    page = show(profile(tmp_path, PIPELINE.replace("320, 240", "8, 8"), "--engine", "cpu", "--frames", 1_000_000))
    assert "1000000" in page.locator(".figures").inner_text()
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) < 1_000_000
