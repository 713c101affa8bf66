"""From a user's file to an `Arm`."""

from pathlib import Path

from reacharm import urdf
from reacharm.robot.arm import Arm
from reacharm.robot.config import ArmConfig
from reacharm.robot.loading.urdf_reader import read_urdf
from reacharm.robot.loading.xml_file import read_xml


def load_arm(config: ArmConfig) -> Arm:
    path = Path(urdf.__file__).with_name("arm3.urdf") if config.urdf == "arm3" else Path(config.urdf)
    robot = read_urdf(read_xml(path), path.parent.joinpath)
    robot.tip = config.tip or list(robot.links)[-1]
    robot.floor = {"auto": 0.0, "none": None}[config.floor] if isinstance(config.floor, str) else config.floor
    return Arm(robot)
