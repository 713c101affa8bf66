"""From a user's file to an `Arm`, step by step. Each step mends the `Description` in place."""

from pathlib import Path
from typing import Literal
from xml.etree.ElementTree import Element

import pybullet_data

from reacharm import urdf
from reacharm.common.errors import InputError
from reacharm.robot.arm import Arm
from reacharm.robot.config import ArmConfig
from reacharm.robot.description import Description
from reacharm.robot.files.packages import Packages
from reacharm.robot.files.srdf import disabled_pairs
from reacharm.robot.files.xml_file import read_xml
from reacharm.robot.loading import contacts, hand, inertia, limits, mounting, units
from reacharm.robot.loading.joints import hold_all_but_the_arm
from reacharm.robot.loading.linkages import refuse_closed_chains
from reacharm.robot.loading.overhang import point_off_the_axis
from reacharm.robot.loading.overrides import mass_overrides, override_joints
from reacharm.robot.loading.repairs import report
from reacharm.robot.loading.shapes import prepare_shapes
from reacharm.robot.loading.stand_ins import add_stand_ins, close_neighbours
from reacharm.robot.loading.tip import choose_tip, offset_tip
from reacharm.robot.loading.tree import sort_tree
from reacharm.robot.loading.urdf_reader import read_urdf

SHORT_NAMES = {
    "arm3": Path(urdf.__file__).with_name("arm3.urdf"),
    "kuka": Path(pybullet_data.getDataPath(), "kuka_iiwa/model.urdf"),
    "panda": Path(pybullet_data.getDataPath(), "franka_panda/panda.urdf"),
    "xarm6": Path(pybullet_data.getDataPath(), "xarm/xarm6_robot.urdf"),
}
MOTIONLESS = 1e-6  # m


type GripperMode = Literal["held", "shut", "driven"]


def load_arm(config: ArmConfig, gripper: GripperMode = "held", object_size: float | None = None) -> Arm:
    """Read, check and repair the arm. Its `description.repairs` lists what was changed.

    To reach, the fingers are "held" as the file draws them. To push they are "shut", and to grasp they are
    "driven" by the last joint. In those two the tip is the point that pushes or grasps, with its z axis along
    the tool. Its place suits an object of `object_size` metres, by default the arm's usual one.
    """
    try:
        return Arm(_prepare(config, gripper, object_size))
    except InputError as error:
        raise InputError(f"{config.urdf}: {error}") from None


def gripper_mode(arm: Arm) -> GripperMode:
    """The one that the arm was loaded with."""
    if arm.grasps:
        return "driven"
    return "shut" if arm.description.tip.rstrip("_") == hand.PUSH_POINT else "held"


def _prepare(config: ArmConfig, gripper: GripperMode, object_size: float | None) -> Description:
    path = SHORT_NAMES.get(config.urdf) or Path(config.urdf).expanduser()
    packages = Packages(path)
    root, robot = _read(path, config, packages)
    sort_tree(robot)
    mounting.free_the_floors_name(robot)
    masses = mass_overrides(robot, config)
    file_efforts = {joint.name: joint.effort for joint in robot.joints}
    movable = {joint.name for joint in robot.joints if joint.kind != "fixed"}

    choose_tip(robot, config.tip)
    limits.read_ranges(robot)
    units.convert_units(robot, config)
    refuse_closed_chains(robot, root, config)
    fingers = [] if gripper == "held" else hand.possible_fingers(robot, config)
    if gripper == "driven" and not fingers:
        raise InputError(hand.NO_GRIPPER)
    hold_all_but_the_arm(robot, override_joints(robot, config), spared=fingers)
    limits.repair_ranges(robot)
    limits.repair_speeds_and_losses(robot)

    unweighed = inertia.find_unweighed(robot)
    markers = hand.markers(robot, fingers)
    bare = prepare_shapes(robot, packages.why_missing, config.mesh_scale, hand.jaw_links(robot, fingers))
    for name in markers:
        robot.links[name].collisions = []
    add_stand_ins(robot, bare, movable)
    inertia.repair_inertias(robot, unweighed, bare)
    if config.mount_rpy is not None:
        mounting.mount(robot, config.mount_rpy)
    inertia.fit_estimates_to_motors(robot, [name for name in unweighed if name not in masses], file_efforts)
    if gripper == "held":
        _place_tip(robot, config)
    else:
        hand.fit_hand(robot, config, fingers, gripper == "driven", object_size)
    for name, mass in masses.items():
        inertia.set_mass(robot.links[name], mass)
    inertia.give_every_joint_inertia(robot)
    limits.repair_efforts(robot, 0.0 if gripper == "held" else hand.working_force(robot, object_size))

    if config.floor != "none":
        robot.floor = mounting.find_floor(robot, config) if config.floor == "auto" else config.floor
    disabled = disabled_pairs(path, robot.name, packages.own_folders)
    contacts.ignore_false_contacts(robot, config, close_neighbours(robot, bare), disabled)
    return robot


def _read(path: Path, config: ArmConfig, packages: Packages) -> tuple[Element, Description]:
    if not path.is_file():
        raise InputError(f"no such file. Give a URDF or xacro file, or one of {', '.join(SHORT_NAMES)}.")
    root, unprefixed = read_xml(path), list[str]()
    if is_xacro := path.suffix.lower() == ".xacro" or any(e.tag.startswith("xacro:") for e in root.iter()):
        from reacharm.robot.files.xacro_file import expand_xacro  # slow to import

        root, unprefixed = expand_xacro(path, config.xacro_args)
    elif config.xacro_args:
        raise InputError("it is a plain URDF, which takes no arguments. Leave out --xacro-arg.")
    units.convert_rotations(root, config)
    meshes = packages.find_meshes(mesh.get("filename", "") for mesh in root.iterfind("link/*/geometry/mesh"))
    robot = read_urdf(root, meshes.__getitem__)
    if is_xacro and not robot.links:
        raise InputError(
            "it only defines macros or properties. Give the xacro file that includes and calls them."
        )
    if not robot.links:
        raise InputError("it has no <link>. Give the file that describes the arm.")
    report(robot, "Read tags with no prefix as old xacro did", (f"xacro:{tag}" for tag in unprefixed))
    return root, robot


def _place_tip(robot: Description, config: ArmConfig) -> None:
    arm = Arm(robot)
    if config.tip_offset is not None:
        offset_tip(robot, config.tip_offset)
    elif arm.reach < MOTIONLESS:
        offset = point_off_the_axis(arm)
        robot.repairs.append(f"Moved the tip by {offset} m, as no joint moves the origin of {robot.tip}.")
        offset_tip(robot, offset)
    if Arm(robot).reach < MOTIONLESS:
        raise InputError(
            f"no joint moves the tip {robot.tip!r}. Give a point off the axis with --tip-offset."
        )
