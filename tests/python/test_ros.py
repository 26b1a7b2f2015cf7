"""ROS 2. PLANEFLOW_ROS names a venv that has ros/requirements.txt."""

import os
import subprocess
from pathlib import Path

import pytest

from jobs import Job, source
from processes import ISOLATED, need_namespaces


@pytest.mark.parametrize("case", ["images", "stereo", "trouble", "clocks", "file"])
def test_beside_rclpy(job: Job, case: str) -> None:
    venv = os.environ.get("PLANEFLOW_ROS") or pytest.skip("PLANEFLOW_ROS is not set")
    need_namespaces()
    command = [*ISOLATED, f"{venv}/bin/python", Path(__file__).parent / "ros/cases.py", case]
    subprocess.run(command, cwd=job.folder, env=os.environ | {"PLANEFLOW": job.binary}, check=True, timeout=100)


def test_with_no_ros_the_error_says_what_to_source(job: Job, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    assert "source /opt/ros/DISTRO/setup.bash" in job.refusal(source("ros2:/image"))
