"""Video files and RTSP, through the user's FFmpeg and through GStreamer."""

import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest

from jobs import Job, rtsp_server, sink, source, stage, wait_until

TO_RGB = stage("convert", format="rgb8")
CLIP = "-f lavfi -i testsrc2=s=96x64:r=25 -frames:v 20"
H264 = "-c:v libx264 -pix_fmt yuv420p"
BLUE = np.array([48, 96, 192])


def distance(ours: np.ndarray, theirs: np.ndarray) -> float:
    assert ours.shape == theirs.shape
    return float(np.abs(ours.astype(int) - theirs).reshape(len(ours), -1).mean(axis=1).max())


def decoded(job: Job, name: str, pixels: str, *shape: int) -> np.ndarray:
    shutil.copy(job / name, job / f"copy{Path(name).suffix}")
    raw = job.ffmpeg(f"-i copy{Path(name).suffix} -f rawvideo -pix_fmt {pixels} -")
    return np.frombuffer(raw, np.uint8).reshape(-1, *shape)


def times(job: Job, name: str) -> np.ndarray:
    found = np.array([float(frame["best_effort_timestamp_time"]) for frame in job.probe(name)["frames"]])
    return found - found[0]


@pytest.mark.parametrize("name", ["film.mp4", 'a "film" ! x.mkv', "-film.mov", "film.ts", "film.webm"])
def test_out_and_in_lose_no_frame_and_agree_with_ffmpeg(either: Job, name: str) -> None:
    # A width that decoders pad.
    scene = source("pattern:", format="nv12", size=[322, 182], frames=25)
    either.run(scene + sink(name))
    theirs = decoded(either, name, "rgb24", 182, 322, 3)
    assert len(theirs) == 25 and distance(either.frames(scene + TO_RGB), theirs) < 5
    assert distance(either.frames(source(name) + TO_RGB), theirs) < 2.5


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mkv", "clip.avi", "clip.ts", "clip.h264"])
def test_decoded_planes_are_the_codecs_own(either: Job, name: str) -> None:
    either.ffmpeg(f"{CLIP} {H264} {name}")
    expected = np.frombuffer(either.ffmpeg(f"{CLIP} {H264} -f h264 -"), np.uint8)
    expected = np.frombuffer(either.ffmpeg("-f h264 -i - -f rawvideo -", expected.tobytes()), np.uint8)
    assert np.array_equal(either.frames(source(name)).ravel(), expected)


@pytest.mark.parametrize("name", ["out.mp4", "out.y4m"])
@pytest.mark.parametrize("kind", ["gray8", "gray16", "rgb8", "bgra8", "rgb16", "yuyv", "nv21"])
def test_a_sink_converts_what_it_is_given(either: Job, kind: str, name: str) -> None:
    scene = source("pattern:", size=[96, 64], frames=3) + stage("convert", format=kind)
    either.run(scene + sink(name))
    assert distance(either.frames(scene + stage("convert", format="gray8")), decoded(either, name, "gray", 64, 96)) < 5


def test_odd_sides_are_kept(either: Job) -> None:
    either.run(source("pattern:", size=[33, 17], frames=2) + sink("out.mp4"))
    assert either.frames(source("out.mp4") + TO_RGB).shape == (2, 17, 33, 3)


@pytest.mark.parametrize("keys", [{}, {"format": "gray8"}, {"format": "nv12"}])
@pytest.mark.parametrize("pixels", ["yuv420p", "yuv422p", "yuv444p", "yuv420p10le"])
def test_a_source_gives_what_the_same_planes_in_y4m_do(either: Job, pixels: str, keys: dict) -> None:
    either.ffmpeg(f"{CLIP.replace('96x64', '90x62')} -c:v libx264 -pix_fmt {pixels} in.mp4")
    either.ffmpeg("-i in.mp4 -strict -1 in.y4m")
    ours, plain = (
        either.frames(source(name, **keys) + stage("convert", format="rgb16")) for name in ("in.mp4", "in.y4m")
    )
    assert np.array_equal(ours, plain)


def test_each_frame_keeps_its_own_time(either: Job) -> None:
    either.ffmpeg(f"{CLIP} -vf settb=1/1000,setpts=N*N*7+N*20 -vsync passthrough -enc_time_base 1/1000 {H264} in.mkv")
    expected = np.array([n * n * 7 + n * 20 for n in range(20)]) / 1000
    assert np.allclose(np.array(either.stamps(source("in.mkv"))) / 1e9, expected, atol=1e-4)
    either.run(source("in.mkv") + sink("out.mp4"))
    assert np.allclose(times(either, "out.mp4"), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("size", "matrix", "levels", "is_tagged"),
    [
        ("1280x720", "bt709", "tv", False),
        ("640x480", "smpte170m", "tv", False),
        ("1280x720", "smpte170m", "tv", True),
        ("96x64", "bt709", "pc", True),
        ("96x64", "bt2020nc", "tv", True),
    ],
)
def test_colours_are_as_their_makers_meant(either: Job, size: str, matrix: str, levels: str, is_tagged: bool) -> None:
    convert = f"scale=out_color_matrix={matrix.removesuffix('nc')}:out_range={levels},format=yuv420p"
    planes = either.ffmpeg(f"-f lavfi -i color=0x3060c0:s={size},format=rgb24 -frames:v 2 -vf {convert} -f rawvideo -")
    tags = f"-colorspace {matrix} -color_range {levels}" if is_tagged else ""
    either.ffmpeg(f"-f rawvideo -s {size} {tags} -i - {tags} -c:v libx264 -crf 1 in.mp4", planes)
    either.run(source("in.mp4") + sink("out.mp4"))
    for name in ("in.mp4", "out.mp4"):
        assert np.abs(either.frames(source(name) + TO_RGB) - BLUE).max() <= 3, name
    written = either.probe("out.mp4")
    assert (written["color_space"].replace("bt470bg", "smpte170m"), written["color_range"]) == (matrix, levels)


def test_aspect_and_curve_survive(either: Job) -> None:
    tags = "setparams=color_primaries=bt2020:color_trc=smpte2084:colorspace=bt2020nc:range=tv"
    options = "-color_primaries bt2020 -color_trc smpte2084 -colorspace bt2020nc"
    either.ffmpeg(f"{CLIP} -vf setsar=16/11,{tags} {options} {H264} in.mp4")
    either.run(source("in.mp4") + sink("out.mp4"))
    written = either.probe("out.mp4")
    assert [written[key] for key in ("sample_aspect_ratio", "color_primaries", "color_transfer")] == [
        "16:11",
        "bt2020",
        "smpte2084",
    ]


def test_interlacing_survives(either: Job) -> None:
    either.ffmpeg(f"{CLIP} -vf setfield=bff -pix_fmt yuv420p in.y4m")
    either.run(source("in.y4m") + sink("out.mp4"))
    either.run(source("out.mp4") + sink("out.y4m"))
    assert b" Ib" in (either / "out.y4m").read_bytes()[:100]


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_phones_video_is_turned_upright(either: Job, turns: int) -> None:
    either.ffmpeg(f"{CLIP} {H264} flat.mp4")
    film = bytearray((either / "flat.mp4").read_bytes())
    cosine, sine = [(0, 1), (-1, 0), (0, -1)][turns - 1]
    # The track's matrix, which turns it clockwise.
    at = film.rindex(b"tkhd") + 44
    film[at : at + 20] = (np.array([cosine, sine, 0, -sine, cosine]) << 16).astype(">i4").tobytes()
    (either / "turned.mp4").write_bytes(film)
    flat, turned = (either.frames(source(name) + TO_RGB) for name in ("flat.mp4", "turned.mp4"))
    assert distance(turned, np.rot90(flat, -turns, (1, 2))) < 1


def test_a_busy_picture_gets_the_bits_that_it_needs(either: Job) -> None:
    noise = np.random.default_rng(0).integers(0, 256, (10, 720, 1280), np.uint8)
    np.save(either / "noise.npy", noise)
    either.run(source("noise.npy") + sink("out.mp4"))
    assert distance(decoded(either, "out.mp4", "gray", 720, 1280), noise) < 10


def test_bad_files_are_named_and_leave_no_output(either: Job) -> None:
    (either / "broken.mp4").write_bytes(b"not a film" * 100)
    either.ffmpeg("-f lavfi -i sine -t 0.1 sound.mp4")
    for name in ("broken.mp4", "absent.mp4", "sound.mp4"):
        assert name in either.run(source(name) + sink("out.npy"), code=1)
    assert "colormap" in either.run(source("pattern:", format="f32") + sink("out.mp4"), code=1)
    assert either.names() == ["broken.mp4", "sound.mp4"]


@pytest.mark.parametrize(("name", "flags"), [("in.mp4", "-movflags +faststart"), ("in.mkv", ""), ("in.avi", "")])
def test_a_file_that_is_cut_is_an_error_and_keeps_its_whole_frames(either: Job, name: str, flags: str) -> None:
    either.ffmpeg(f"{CLIP} {H264} -g 2 {flags} {name}")
    film = (either / name).read_bytes()
    (either / name).write_bytes(film[: len(film) * 3 // 4])
    assert "cut short" in either.run(source(name) + sink("out.npy"), code=1)
    assert 5 < len(np.load(either / "out.npy")) < 20


def test_a_damaged_frame_is_an_error(job: Job) -> None:
    job.ffmpeg(f"{CLIP} {H264} -movflags +faststart in.mp4")
    film = (job / "in.mp4").read_bytes()
    (job / "in.mp4").write_bytes(film[:2500] + bytes(range(200)) + film[2700:])
    assert "damaged" in job.refusal(source("in.mp4"))


def with_stand_in(job: Job, script: str) -> dict[str, str]:
    """An environment whose `ffmpeg` tells its version, and otherwise runs `script`."""
    real = shutil.which("ffmpeg")
    (job / "bin").mkdir()
    (job / "bin/ffmpeg").write_text(f'#!/bin/sh\n[ "$1" = -version ] && exec {real} "$@"\n{script}\n')
    (job / "bin/ffmpeg").chmod(0o755)
    return os.environ | {"PATH": f"{job / 'bin'}:{os.environ['PATH']}"}


@pytest.mark.parametrize("text", [source("in.mp4") + sink("out.npy"), source("pattern:") + sink("out.mp4")])
@pytest.mark.parametrize(
    ("script", "cause"),
    [(None, "not found"), ("kill -9 $$", "signal 9"), ("exit 7", "exit code 7"), ("sleep 600 & wait", "hangs")],
)
def test_an_ffmpeg_that_fails_is_named_and_no_child_is_left(job: Job, text: str, script: str, cause: str) -> None:
    job.ffmpeg(f"{CLIP} {H264} in.mp4")
    said = job.run(text, code=1, env=with_stand_in(job, script) if script else {"PATH": str(job.folder)})
    assert "ffmpeg" in said and cause in said
    assert job.names("*out*") == job.names(".*") == []
    wait_until(lambda: not job.children())


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_no_child_outlives_a_run_that_is_ended(job: Job, number: int) -> None:
    job.ffmpeg(f"{CLIP.replace('20', '2000')} {H264} in.mp4")
    with job.running(source("in.mp4", fps=25) + sink("out.mp4")) as process:
        wait_until(lambda: (job / "out.mp4").exists() and (job / "out.mp4").stat().st_size > 2000)
        process.send_signal(number)
        process.wait(60)
    wait_until(lambda: not job.children())
    assert job.probe("out.mp4")["frames"]


def test_an_rtsp_server_is_stopped_and_restarted_mid_run(either: Job) -> None:
    frames = either / "frames.raw"

    def wait_for_frames() -> None:
        size = frames.stat().st_size if frames.exists() else 0
        wait_until(lambda: frames.exists() and frames.stat().st_size > size + 10 * 160 * 120 * 3)

    with rtsp_server() as (server, port):
        camera = source(f"rtsp://127.0.0.1:{port}/red", reconnect=True, silence_ms=700)
        with either.running(camera + TO_RGB + sink("frames.raw")) as process:
            wait_for_frames()
            server.kill()
            wait_until(lambda: "was lost, and is being reconnected" in either.log())
            with rtsp_server(port):
                wait_until(lambda: "is back after" in either.log())
                wait_for_frames()
                process.send_signal(signal.SIGINT)
                assert process.wait(60) == 0, either.log()
    pictures = np.fromfile(frames, np.uint8).reshape(-1, 120, 160, 3)
    assert np.abs(pictures.astype(int) - (255, 0, 0)).max() <= 6 and "timestamp" not in either.log()
    assert not either.children()
