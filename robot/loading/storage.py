"""A prepared arm as a folder that can move: robot.urdf, robot.json and meshes/. An object likewise."""

import hashlib
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, ValidationError

from reacharm.common.errors import InputError
from reacharm.common.settings import Settings
from reacharm.robot.arm import Arm
from reacharm.robot.description import Description, Gripper, Joint, Shape
from reacharm.robot.files.urdf_writer import write_urdf
from reacharm.robot.files.xml_file import read_xml
from reacharm.robot.loading.joints import MAX_MOVING_JOINTS
from reacharm.robot.loading.tree import sort_tree
from reacharm.robot.loading.urdf_reader import read_urdf
from reacharm.robot.scene import RigidObject
from reacharm.robot.simulator import FLOOR

URDF_FILE, NOTES_FILE, OBJECT_FILE, MESH_FOLDER = "robot.urdf", "robot.json", "object.json", "meshes"


class _Notes(Settings):
    """What a URDF cannot say."""

    tip: str
    floor: float | None
    ignored_pairs: list[tuple[str, str]]
    repairs: list[str]
    gripper: Gripper | None = None
    urdf_checksum: str | None = None
    mesh_checksums: dict[str, str] = {}  # noqa: RUF012, pydantic copies it


class _ObjectNotes(Settings):
    shapes: list[
        tuple[
            Literal["box", "cylinder", "mesh"],
            tuple[PositiveFloat, ...],
            tuple[float, ...] | None,
            str | None,
        ]
    ] = Field(min_length=1)
    """Each one's kind, size, colour and mesh. All lie in the object's own frame."""
    size: tuple[PositiveFloat, PositiveFloat, PositiveFloat]
    mass: PositiveFloat
    friction: NonNegativeFloat
    mesh_checksums: dict[str, str]


def save_arm(arm: Arm, folder: Path) -> None:
    robot, folder = arm.description, folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    checksums: dict[str, str] = {}
    copied = partial(_copied, folder=folder, checksums=checksums)
    links = [
        replace(link, collisions=list(map(copied, link.collisions)), visuals=list(map(copied, link.visuals)))
        for link in robot.links.values()
    ]
    write_urdf(folder / URDF_FILE, robot.name, links, robot.joints)
    notes = _Notes(
        tip=robot.tip,
        floor=robot.floor,
        ignored_pairs=robot.ignored_pairs,
        repairs=robot.repairs,
        gripper=robot.gripper,
        urdf_checksum=_checksum(folder / URDF_FILE),
        mesh_checksums=checksums,
    )
    (folder / NOTES_FILE).write_text(notes.model_dump_json(indent=2) + "\n", encoding="utf-8")


def open_arm(folder: Path) -> Arm:
    """Read what `save_arm` wrote. Nothing is repaired or evaluated, and nothing outside `folder` is read."""
    notes = _read_notes(_Notes, folder, NOTES_FILE)

    def find_mesh(name: str) -> Path:
        path = _inside(folder, name)
        if name not in notes.mesh_checksums:
            raise InputError(f"{NOTES_FILE} does not list {name}")
        return path

    try:
        urdf = _inside(folder, URDF_FILE)
        if notes.urdf_checksum not in (None, _checksum(urdf)):
            raise InputError("its checksum has changed")
        robot = read_urdf(read_xml(urdf), find_mesh)
        robot.tip, robot.floor, robot.gripper = notes.tip, notes.floor, notes.gripper
        robot.ignored_pairs, robot.repairs = notes.ignored_pairs, notes.repairs
        return _checked_arm(robot)
    except InputError as error:
        raise _damaged(folder / URDF_FILE, str(error)) from None


def save_object(thing: RigidObject, folder: Path) -> None:
    """Write object.json, and any meshes. `folder` may be an arm's."""
    folder.mkdir(parents=True, exist_ok=True)
    checksums: dict[str, str] = {}
    shapes = [_copied(shape, folder.resolve(), checksums) for shape in thing.shapes]
    parts = [(s.kind, s.size, s.color, s.mesh and f"{MESH_FOLDER}/{s.mesh.name}") for s in shapes]
    notes = _ObjectNotes.parse(vars(thing) | {"shapes": parts, "mesh_checksums": checksums})
    (folder / OBJECT_FILE).write_text(notes.model_dump_json(indent=2) + "\n", encoding="utf-8")


def open_object(folder: Path) -> RigidObject:
    """Read what `save_object` wrote, and nothing outside `folder`."""
    notes, shapes = _read_notes(_ObjectNotes, folder, OBJECT_FILE), []
    for kind, size, color, mesh in notes.shapes:
        if len(size) != (2 if kind == "cylinder" else 3) or (kind == "mesh") != (
            mesh in notes.mesh_checksums
        ):
            raise _damaged(folder / OBJECT_FILE, f"it has an impossible {kind}")
        shapes.append(
            Shape(kind, size, mesh=_inside(folder, str(mesh)) if kind == "mesh" else None, color=color)
        )
    return RigidObject(tuple(shapes), notes.size, notes.mass, notes.friction)


def _copied(shape: Shape, folder: Path, checksums: dict[str, str]) -> Shape:
    """The shape with its mesh in `folder`, and in `checksums`."""
    if shape.mesh is None:
        return shape
    copy = folder / MESH_FOLDER / shape.mesh.name
    if copy != shape.mesh:
        copy.parent.mkdir(exist_ok=True)
        shutil.copyfile(shape.mesh, copy)
    checksums[f"{MESH_FOLDER}/{copy.name}"] = _checksum(copy)
    return replace(shape, mesh=copy)


def _read_notes[Notes: (_Notes, _ObjectNotes)](kind: type[Notes], folder: Path, file: str) -> Notes:
    """Also check the meshes that they list."""
    try:
        notes = kind.model_validate_json(_inside(folder, file).read_bytes())
    except (InputError, OSError, ValidationError) as error:
        cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else str(error)
        raise _damaged(folder / file, cause) from None
    for name, checksum in notes.mesh_checksums.items():
        try:
            _check_mesh(_inside(folder, name), checksum)
        except (InputError, OSError) as error:
            raise _damaged(folder / name, str(error)) from None
    return notes


def _damaged(path: Path, cause: str) -> InputError:
    return InputError(
        f"{path} is damaged: {cause.split('. ')[0].rstrip('.')}. Restore it from a copy of the run."
    )


def _inside(folder: Path, name: str) -> Path:
    try:
        path = (folder / name).resolve()
    except RuntimeError, ValueError:  # a loop of links, or a null character
        raise InputError(f"{name!r} is not a path") from None
    if not path.is_relative_to(folder.resolve()):
        raise InputError(f"{name} leads outside the folder")
    if not path.is_file():
        raise InputError(f"{name} is missing")
    return path


def _checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _check_mesh(path: Path, checksum: str) -> None:
    if _checksum(path) != checksum:
        raise InputError("its checksum has changed")
    # An OBJ's materials, like other formats, could name files elsewhere for PyBullet to read.
    if path.suffix != ".obj" or b"mtllib" in path.read_bytes():
        raise InputError("it is not a plain OBJ mesh")


def _checked_arm(robot: Description) -> Arm:
    """Refuse what `load_arm` never gives, since compiled code and PyBullet trust their input."""
    joints = robot.joints
    sort_tree(robot)
    if robot.tip not in robot.links:
        raise InputError(f"it lacks the tip {robot.tip!r} that {NOTES_FILE} names")
    driven = {joint.name for joint in robot.driven_joints}
    if not driven or len(joints) - sum(joint.kind == "fixed" for joint in joints) > MAX_MOVING_JOINTS:
        raise InputError("it has no movable joint, or too many")
    for link in robot.links.values():
        sizes = [size for shape in link.collisions + link.visuals for size in shape.size]
        if not (link.mass >= 0 and np.isfinite([link.mass, *link.inertia.flat, *sizes]).all()):
            raise InputError(f"link {link.name!r} has an impossible mass or size")
    for joint in joints:
        if joint.kind != "fixed" and not _is_valid(joint, driven):
            raise InputError(f"joint {joint.name!r} has impossible values")
    arm = Arm(robot)
    bodies = arm.bodies.links.keys() | ({FLOOR} if robot.floor is not None else set())
    if unknown := {name for pair in robot.ignored_pairs for name in pair} - bodies:
        raise InputError(f"it lacks the body {min(unknown)!r} that {NOTES_FILE} names")
    if (gripper := robot.gripper) and (
        len(gripper.gaps) < 2
        or gripper.open == gripper.closed
        or gripper.joint not in {joint.name for joint in joints}
        or not {name for side in gripper.sides for name in side} <= robot.links.keys()
    ):
        raise InputError(f"it lacks the gripper that {NOTES_FILE} describes")
    if np.linalg.eigvalsh(arm.mass_matrix(arm.random_poses(1))).min() <= 0:
        raise InputError("a joint moves no mass")
    return arm


def _is_valid(joint: Joint, driven: set[str]) -> bool:
    limited = joint.kind in ("revolute", "prismatic") and -np.inf < joint.lower < joint.upper < np.inf
    return bool(
        (limited or joint.kind == "continuous")
        and all(0 < value < np.inf for value in (joint.effort, joint.speed))
        and all(0 <= value < np.inf for value in (joint.damping, joint.friction))
        and abs(np.linalg.norm(joint.axis) - 1) < 1e-6
        and (joint.mimic is None or (joint.mimic.leader in driven and joint.mimic.multiplier))
    )
