"""planeflow beside real rclpy nodes. The argument names a case."""

import sys
import time
from pathlib import Path

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from peer import Peer, camera, image
from rcl_interfaces import srv
from rcl_interfaces.msg import ParameterEvent
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, PointCloud2

TEXTURE = np.random.default_rng(1).integers(0, 256, (48, 96), np.uint8)


def images(peer: Peer) -> None:
    text = """
        source = [{ uri = "ros2:image", queue = "block" }]
        stage = [{ op = "crop", corner = [8, 4], size = [40, 20] }, { op = "threshold", above = 10, live = true }]
        sink = [{ uri = "ros2:part/image", input = "crop", queue = "block" }, { uri = "ros2:mask", queue = "block" }]
    """
    arguments = "--ros-args -r __ns:=/front -r __node:=eye -r image:=/raw/image -p threshold.above:=100"
    child = peer.start(text, *arguments.split())
    parts, masks = peer.collect(Image, "/front/part/image"), peer.collect(Image, "/front/mask")
    infos, events = (
        peer.collect(CameraInfo, "/front/part/camera_info"),
        peer.collect(ParameterEvent, "/parameter_events"),
    )
    reports = peer.collect(DiagnosticArray, "/diagnostics")
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    peer.node.create_publisher(CameraInfo, "/raw/camera_info", latched).publish(camera(96, 48, -0.1))
    publisher = peer.matched(Image, "/raw/image")
    for number in range(40):
        sent = image(np.roll(TEXTURE, number), number, frame_id=f"eye{number % 2}")
        sent.step *= 1 + (number == 20)
        publisher.publish(sent)
    peer.until(lambda: len(parts) == len(masks) == 39 and infos)
    for number, part in zip([*range(20), *range(21, 40)], parts, strict=True):
        assert part.header == image(TEXTURE, number, frame_id=f"eye{number % 2}").header
        assert bytes(part.data) == np.roll(TEXTURE, number)[4:24, 8:48].tobytes()
    assert (infos[0].width, infos[0].k[2], infos[0].p[6], infos[0].d[0]) == (40, 39.5, 19.5, -0.1)
    assert np.array_equal(np.array(masks[0].data) > 0, TEXTURE[4:24, 8:48].ravel() > 100)

    assert "threshold.above" in peer.call(srv.ListParameters, "/front/eye/list_parameters").result.names
    (described,) = peer.call(
        srv.DescribeParameters, "/front/eye/describe_parameters", names=["threshold.above"]
    ).descriptors
    assert described.description
    changes = [
        Parameter(name, value=value)
        for name, value in [("threshold.above", "high"), ("sink.uri", "x"), ("threshold.above", 200)]
    ]
    results = peer.call(
        srv.SetParameters, "/front/eye/set_parameters", parameters=[it.to_parameter_msg() for it in changes]
    ).results
    assert [(result.successful, bool(result.reason)) for result in results] == [
        (False, True),
        (False, True),
        (True, False),
    ]
    (value,) = peer.call(srv.GetParameters, "/front/eye/get_parameters", names=["threshold.above"]).values
    assert 200 in (value.integer_value, value.double_value)
    publisher.publish(image(TEXTURE, 50))
    peer.until(lambda: len(masks) == 40 and any(event.node == "/front/eye" for event in events))
    assert np.array_equal(np.array(masks[-1].data) > 0, TEXTURE[4:24, 8:48].ravel() > 200)
    peer.until(lambda: any(status.name == "front/eye: source source" for it in reports for status in it.status))
    child.terminate()
    assert child.wait() == 0, peer.said()
    assert "received 40 frame(s), and refused 1 message(s)" in peer.said(), peer.said()


def stereo(peer: Peer) -> None:
    peer.start("""
        source = [{ uri = "ros2:left/image", name = "left" }, { uri = "ros2:right/image/compressed", name = "right" }]
        stage = [
          { op = "undistort", name = "a", input = "left" },
          { op = "undistort", name = "b", input = "right" },
          { op = "disparity", inputs = ["a", "b"], range = 16 },
          { op = "depth" },
          { op = "point-cloud", inputs = ["depth", "a"] },
        ]
        sink = [{ uri = "ros2:points" }, { uri = "ros2:depth/image", input = "depth" }]
    """)
    clouds, depths = peer.collect(PointCloud2, "/points"), peer.collect(Image, "/depth/image")
    kinds = {"left/camera_info": CameraInfo, "right/camera_info": CameraInfo, "left/image": Image}
    kinds["right/image/compressed"] = CompressedImage
    publishers = [peer.node.create_publisher(kind, topic, qos_profile_sensor_data) for topic, kind in kinds.items()]
    numbers = iter(range(10_000))

    def publish() -> None:
        left = image(TEXTURE, next(numbers))
        right = CompressedImage(
            header=left.header, format="pgm", data=b"P5 96 48 255\n" + np.roll(TEXTURE, -6, 1).tobytes()
        )
        for publisher, message in zip(
            publishers, [camera(96, 48), camera(96, 48, baseline=0.1), left, right], strict=True
        ):
            publisher.publish(message)

    peer.until(lambda: clouds and depths, publish)
    assert (depths[0].encoding, clouds[0].header.frame_id, clouds[0].point_step) == ("32FC1", "optical", 16)
    assert abs(np.nanmedian(np.frombuffer(depths[0].data, "<f4")) - 96 * 0.1 / 6) < 0.02
    assert abs(np.nanmedian(np.frombuffer(clouds[0].data, "<f4")[2::4]) - 96 * 0.1 / 6) < 0.02


def trouble(peer: Peer) -> None:
    child = peer.start("""
        source = [{ uri = "ros2:/image", qos = "reliable" }, { uri = "ros2:/imgae" }, { uri = "ros2:/quiet" }]
        sink = [{ uri = "null:", inputs = ["source", "source-2", "source-3"] }]
    """)
    for topic in ["/image", "/quiet"]:
        peer.node.create_publisher(Image, topic, qos_profile_sensor_data)
    causes = ["differs in reliability", "did you mean `/image`", '"/quiet" is silent']
    peer.until(lambda: all(cause in peer.said() for cause in causes))
    child.terminate()
    child.wait(3)
    assert "stopped before its sources had any frame" in peer.said()


def clocks(peer: Peer) -> None:
    text = (
        'source = [{ uri = "pattern:", format = "nv12", size = [64, 48], fps = 50 }]\nsink = [{ uri = "ros2:image" }]'
    )
    found = peer.collect(Image, "/image")
    child = peer.start(text)
    peer.until(lambda: found)
    assert abs(found[0].header.stamp.sec - time.time()) < 20
    child.terminate()
    assert child.wait() == 0
    Path("parameters.yaml").write_text("/**:\n  ros__parameters:\n    use_sim_time: true\n    sink.frame_id: bay\n")
    peer.start(text, "--ros-args", "--params-file", "parameters.yaml")
    clock, now = peer.node.create_publisher(Clock, "/clock", 1), Clock()
    now.clock.sec = 42
    peer.until(
        lambda: (found[-1].header.stamp.sec, found[-1].header.frame_id) == (42, "bay"), lambda: clock.publish(now)
    )


def file(peer: Peer) -> None:
    child = peer.start("""
        source = [{ uri = "pattern:", format = "gray8", size = [64, 48] }]
        sink = [{ uri = "ros2:image", queue = "block" }]
    """)
    peer.until(lambda: peer.node.count_publishers("/image"))
    found = peer.collect(Image, "/image")
    peer.until(lambda: len(found) == 100 and child.poll() == 0)


if __name__ == "__main__":
    with Peer() as own:
        {case.__name__: case for case in [images, stereo, trouble, clocks, file]}[sys.argv[1]](own)
