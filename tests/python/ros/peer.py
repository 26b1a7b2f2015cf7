"""An rclpy node, and planeflow beside it. It runs in a network namespace, under the Python of the ROS venv."""

import array
import os
import subprocess
import sys
import sysconfig
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import rclpy
from rclpy.publisher import Publisher
from sensor_msgs.msg import CameraInfo, Image

EXAMPLES = Path(__file__).parents[3] / "pipelines/examples/ros"


def image(pixels: np.ndarray, number: int, encoding: str = "mono8", frame_id: str = "optical") -> Image:
    message = Image(height=pixels.shape[0], width=pixels.shape[1], encoding=encoding, step=pixels[0].nbytes)
    message.data = array.array("B", pixels.tobytes())
    message.header.stamp.sec, message.header.stamp.nanosec, message.header.frame_id = 1000 + number, 7, frame_id
    return message


def camera(width: int, height: int, bend: float = 0.0, baseline: float = 0.0) -> CameraInfo:
    focal, x, y = float(width), (width - 1) / 2, (height - 1) / 2
    info = CameraInfo(width=width, height=height, distortion_model="plumb_bob", d=[bend, 0.0, 0.0, 0.0, 0.0])
    info.k, info.r = np.array([focal, 0, x, 0, focal, y, 0, 0, 1]), np.eye(3).ravel()
    info.p = np.array([focal, 0, x, -focal * baseline, 0, focal, y, 0, 0, 0, 1, 0])
    return info


class Peer(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        subprocess.run(["ip", "link", "set", "lo", "up", "multicast", "on"], check=True)
        os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"] = str(EXAMPLES / "large-images.xml")
        rclpy.init()
        self.callback(rclpy.shutdown)
        self.node = rclpy.create_node("peer")
        self.callback(self.node.destroy_node)

    def start(self, text: str, *flags: str) -> subprocess.Popen[bytes]:
        Path("p.toml").write_text(text)
        folders = [f"{sys.prefix}/lib", *map(str, Path(sysconfig.get_path("purelib")).glob("*.libs"))]
        # These builds of ROS want Python's symbols.
        python = Path(sysconfig.get_config_var("LIBDIR"), sysconfig.get_config_var("INSTSONAME"))
        sourced = {"LD_LIBRARY_PATH": ":".join(folders), "LD_PRELOAD": str(python), "AMENT_PREFIX_PATH": sys.prefix}
        command = [os.environ["PLANEFLOW"], "run", "p.toml", "--no-cache", "--engine", "cpu", *flags]
        with Path("log").open("w") as log:
            child = subprocess.Popen(command, env=os.environ | sourced, stderr=log)
        self.enter_context(child)
        self.callback(child.terminate)
        return child

    def said(self) -> str:
        return " ".join(Path("log").read_text().split())

    def until(self, condition: Callable[[], object], meanwhile: Callable[[], object] = lambda: None) -> None:
        deadline = time.monotonic() + 20
        while not condition():
            assert time.monotonic() < deadline, self.said()
            meanwhile()
            rclpy.spin_once(self.node, timeout_sec=0.03)

    def collect(self, kind: type, topic: str, qos: object = 100) -> list:
        found = []
        self.node.create_subscription(kind, topic, found.append, qos)
        return found

    def matched(self, kind: type, topic: str, qos: object = 100) -> Publisher:
        publisher = self.node.create_publisher(kind, topic, qos)
        self.until(publisher.get_subscription_count)
        return publisher

    def call(self, kind: type, name: str, **fields: object) -> object:
        client = self.node.create_client(kind, name)
        self.until(client.service_is_ready)
        answer = client.call_async(kind.Request(**fields))
        self.until(answer.done)
        return answer.result()
