"""Completes a block of TOML, and chooses the command that checks it."""

import re
import tomllib
from pathlib import Path

from jobs import sink, source

# Running these would open a device or reach another program.
OUTSIDE = ("v4l2:", "rtsp:", "gst:", "ros2:", "zenoh:", "mqtt:", "mqtts:")
SIMULATE = "planeflow sim pipelines/examples/simulation/four-cameras.toml --seconds 1"


def command_for(text: str, folder: Path) -> str:
    """Also writes the files that the command reads."""
    if named := re.match(r"# (\S+\.toml)\n", text):
        (folder / named[1]).write_text(text)
    if added := re.match(r"# Add to (\S+\.toml)\n", text):
        text = (folder / added[1]).read_text() + text
    tables = tomllib.loads(text)
    (folder / "block.toml").write_text(text)
    if "gpu" in tables:
        return f"{SIMULATE} --board block.toml"
    if tables.keys() & {"fault", "cost"} and "source" not in tables:
        return f"{SIMULATE} --board orin-nx-16 --scenario block.toml"
    return command_for_pipeline(text, folder)


def completed(text: str) -> str:
    """With a source if it has none, and a sink after its last stage."""
    if "source" not in tomllib.loads(text):
        text = source("pattern:") + text
    tables = tomllib.loads(text)
    headers = re.findall(r"^\[\[(source|stage|sink)\]\]", text, re.MULTILINE)
    if headers[-1:] == ["sink"] or (not headers and "sink" in tables):
        return text
    return text + sink("null:")


def command_for_pipeline(text: str, folder: Path) -> str:
    text = completed(text)
    (folder / "block.toml").write_text(text)
    tables = tomllib.loads(text)
    for table in tables["source"]:
        if table["uri"].endswith(".nv12"):
            (folder / table["uri"]).write_bytes(bytes(table.get("frame_bytes", 1920 * 1080 * 3 // 2)))
    if not any(table["uri"].startswith(OUTSIDE) for table in tables["source"] + tables["sink"]):
        return "planeflow run block.toml --frames 1"

    # For a board, a source that states these is not opened.
    command = "planeflow plan block.toml --board orin-nx-16 --engine cpu"
    for table in tables["source"]:
        known = {"format": "rgb8", "size": "[1280,720]"}
        if table["uri"].startswith("ros2:"):
            known |= {"calibration": "lens.yaml", "calibration_fit": "scale"}
        if table["uri"].startswith(OUTSIDE):
            name = table.get("name", "source")
            command += "".join(f" --set '{name}.{key}={value}'" for key, value in known.items() if key not in table)
    return command
