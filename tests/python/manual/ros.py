"""A stand-in for ROS's `setup.bash`, which also starts a camera for the node to read."""

import subprocess
from pathlib import Path

from jobs import sink, source

SETUP = """
ip link set lo up multicast on
export AMENT_PREFIX_PATH={venv} LD_LIBRARY_PATH={folders}
# These builds of ROS want Python's symbols.
export LD_PRELOAD={python}
planeflow run camera.toml &
trap "kill $! && wait $!" EXIT
"""
LIBPYTHON = "from sysconfig import get_config_vars; print(*get_config_vars('LIBDIR', 'INSTSONAME'), sep='/')"


def install(venv: Path, folder: Path) -> None:
    folders = ":".join(map(str, [venv / "lib", *venv.glob("lib/python*/site-packages/*.libs")]))
    python = subprocess.check_output([venv / "bin/python", "-c", LIBPYTHON], text=True).strip()
    setup = folder / "opt/ros/jazzy/setup.bash"
    setup.parent.mkdir(parents=True)
    setup.write_text(SETUP.format(venv=venv, folders=folders, python=python))
    camera = source("pattern:", size=[160, 90], fps=30, calibration="lens.yaml", calibration_fit="scale")
    (folder / "camera.toml").write_text(camera + sink("ros2:/front/image_raw"))
