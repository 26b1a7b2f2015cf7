"""The CPU time of a node that rectifies 1080p at 30 Hz: ours, and one of rclpy and OpenCV. It needs OpenCV."""

import array
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
import rclpy
from peer import EXAMPLES, Peer, camera, image
from rclpy.executors import ExternalShutdownException
from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import serialize_message
from sensor_msgs.msg import CameraInfo, Image

FRAMES = 300
INFO = camera(1920, 1080, -0.2)


def opencv_node() -> None:
    rclpy.init()
    node = rclpy.create_node("opencv")
    images = node.create_publisher(Image, "rectified/image", 10)
    infos = node.create_publisher(CameraInfo, "rectified/camera_info", 10)
    matrix = INFO.k.reshape(3, 3)
    maps = cv2.initUndistortRectifyMap(matrix, np.array(INFO.d), None, matrix, (1920, 1080), cv2.CV_16SC2)
    cv2.setNumThreads(1)
    samples = array.array("B", bytes(1920 * 1080 * 3))

    def rectify(message: Image) -> None:
        source, target = (np.frombuffer(data, np.uint8).reshape(1080, 1920, 3) for data in [message.data, samples])
        cv2.remap(source, *maps, cv2.INTER_LINEAR, target)
        message.data = samples
        infos.publish(INFO)
        images.publish(message)

    node.create_subscription(Image, "image_raw", rectify, qos_profile_sensor_data)
    with suppress(ExternalShutdownException):
        rclpy.spin(node)


def cpu_seconds(child: subprocess.Popen[bytes]) -> float:
    fields = Path(f"/proc/{child.pid}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def main() -> None:
    with Peer() as peer:
        pixels = np.random.default_rng(1).integers(0, 256, (1080, 1920, 3), np.uint8)
        message = serialize_message(image(pixels, 0, "rgb8"))
        images = peer.node.create_publisher(Image, "image_raw", qos_profile_sensor_data)
        infos = peer.node.create_publisher(CameraInfo, "camera_info", qos_profile_sensor_data)
        found = []
        peer.node.create_subscription(Image, "rectified/image", lambda data: found.append(len(data)), 10, raw=True)

        def play(frames: int) -> None:
            start = time.monotonic()
            for number in range(frames + 15):
                if number < frames:
                    infos.publish(INFO)
                    images.publish(message)
                while (left := start + (number + 1) / 30 - time.monotonic()) > 0:
                    rclpy.spin_once(peer.node, timeout_sec=left)

        nodes = {
            "planeflow": lambda: peer.start((EXAMPLES / "rectify.toml").read_text(), "--threads", "1"),
            "rclpy and OpenCV": lambda: subprocess.Popen([sys.executable, __file__, "opencv"]),
        }
        for name, start in nodes.items():
            child = start()
            found.clear()
            peer.until(lambda: found, lambda: play(5))
            play(10)
            found.clear()
            before = cpu_seconds(child)
            play(FRAMES)
            spent = (cpu_seconds(child) - before) / FRAMES * 1e3
            print(f"{name}: {len(found)} of {FRAMES} frames, {spent:.1f} ms of CPU each")
            child.terminate()
            child.wait()


if __name__ == "__main__":
    opencv_node() if sys.argv[1:] == ["opencv"] else main()
