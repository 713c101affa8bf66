"""A prepared arm as a folder that can move: robot.urdf, robot.json and meshes/."""

import json
from pathlib import Path

from reacharm.robot.arm import Arm
from reacharm.robot.loading.urdf_reader import read_urdf
from reacharm.robot.loading.xml_file import read_xml
from reacharm.robot.urdf_writer import write_urdf


def save_arm(arm: Arm, folder: Path) -> None:
    robot = arm.description
    folder.mkdir(parents=True, exist_ok=True)
    write_urdf(folder / "robot.urdf", robot.name, robot.links.values(), robot.joints)
    notes = {key: getattr(robot, key) for key in ("tip", "floor", "ignored_pairs", "repairs")}
    (folder / "robot.json").write_text(json.dumps(notes, indent=2))


def open_arm(folder: Path) -> Arm:
    robot = read_urdf(read_xml(folder / "robot.urdf"), folder.joinpath)
    vars(robot).update(json.loads((folder / "robot.json").read_bytes()))
    return Arm(robot)
