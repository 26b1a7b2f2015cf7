"""ROS messages and bags, as the `rosbags` package writes them."""

from pathlib import Path
from typing import Protocol

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

ROS = get_typestore(Stores.ROS2_JAZZY)
ROS1 = get_typestore(Stores.ROS1_NOETIC)
PERIOD_NS = 40_000_000


class Message(Protocol):
    __msgtype__: str


def message(kind: str, index: int, *fields: object, ros: Typestore = ROS) -> Message:
    stamp = ros.types["builtin_interfaces/msg/Time"](1_700_000_000, index * PERIOD_NS)
    header = ros.types["std_msgs/msg/Header"](*([index] if ros is ROS1 else []), stamp, "optical")
    return ros.types[f"sensor_msgs/msg/{kind}"](header, *fields)


def image(pixels: np.ndarray, index: int = 0, encoding: str = "mono8", ros: Typestore = ROS) -> Message:
    return message("Image", index, *pixels.shape[:2], encoding, 0, pixels[0].nbytes, pixels.ravel(), ros=ros)


def compressed(kind: str, data: bytes, index: int = 0, ros: Typestore = ROS) -> Message:
    return message("CompressedImage", index, kind, np.frombuffer(data, np.uint8), ros=ros)


def fill(writer: rosbag1.Writer | rosbag2.Writer, messages: list[tuple[str, Message]], ros: Typestore) -> None:
    serialize = ros.serialize_ros1 if ros is ROS1 else ros.serialize_cdr
    with writer:
        connections = {}
        for time, (topic, item) in enumerate(messages, 1):
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, item.__msgtype__, typestore=ros)
            writer.write(connections[topic], time, serialize(item, item.__msgtype__))


def write_bag(path: Path, messages: list[tuple[str, Message]], storage: str = "SQLITE3", mode: str = "NONE") -> None:
    writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage])
    if mode != "NONE":
        writer.set_compression(rosbag2.CompressionMode[mode], rosbag2.CompressionFormat.ZSTD)
    fill(writer, messages, ROS)


def write_ros1_bag(path: Path, messages: list[tuple[str, Message]], compression: str | None = None) -> None:
    writer = rosbag1.Writer(path)
    writer.chunk_threshold = 5000
    if compression:
        writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
    fill(writer, messages, ROS1)
