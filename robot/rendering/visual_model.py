"""The looks of the arm and its obstacles, in a PyBullet world where they are posed and never simulated."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import trimesh

from reacharm.common.arrays import Floats
from reacharm.robot.arm import Arm
from reacharm.robot.description import Joint, Link, Shape
from reacharm.robot.simulator.bullet import Client, pybullet

PLAIN_COLOR = (0.85, 0.87, 0.9, 1.0)
OBSTACLE_COLOR = (0.27, 0.72, 0.66, 1.0)


class Puppet:
    def __init__(self, arm: Arm, client: Client) -> None:
        self._arm, self._client = arm, client
        bodies = {name: body.visuals or body.collisions for name, body in arm.bodies.links.items()}
        self._body, self._outlines = add_looks(client, bodies, arm.bodies.joints)
        self._owners = [index for index, shapes in enumerate(bodies.values()) for _ in shapes]

        count = pybullet.getNumJoints(self._body, client.id)
        names = [pybullet.getJointInfo(self._body, index, client.id)[1].decode() for index in range(count)]
        self._joints = [names.index(joint.name) for joint in arm.bodies.joints]

    def pose(self, q: Floats) -> None:
        positions = self._arm.movable_positions(q)[:, None].tolist()
        pybullet.resetJointStatesMultiDof(
            self._body, self._joints, positions, physicsClientId=self._client.id
        )

    def outlines(self, q: Floats, stride: int = 1) -> Floats:
        """World points (..., shapes, points, 3) on the convex hull of each shape, at poses (..., joints)."""
        poses = self._arm.body_poses(q)[..., self._owners, :, :]
        turned = self._outlines[:, ::stride] @ poses[..., :3, :3].swapaxes(-1, -2)
        return np.asarray(turned + poses[..., None, :3, 3])

    def envelope(self) -> Floats:
        """Points (n, 3) that span all the space above the floor that the arm can fill."""
        arm = self._arm
        # Arms stretch farthest with joints at the ends or middles of their ranges, which chance would miss.
        stops = np.random.default_rng(0).choice([0.0, 0.5, 1.0, np.nan], (1024, arm.joint_count))
        poses = np.where(np.isnan(stops), arm.random_poses(1024), arm.lower + stops * (arm.upper - arm.lower))
        poses = np.concatenate([poses, arm.random_poses(1024, seed=1)])
        points = np.concatenate([self.outlines(poses, stride=8).reshape(-1, 3), arm.workspace])
        if arm.description.floor is not None:
            points[:, 2] = points[:, 2].clip(min=arm.description.floor)
        return points


def add_obstacles(client: Client, obstacles: Sequence[Shape]) -> Floats:
    """Put them into `client`'s world. Returns their outlines (shapes, points, 3)."""
    return add_looks(client, {"obstacles": [replace(shape, color=OBSTACLE_COLOR) for shape in obstacles]})[1]


def add_looks(
    client: Client, bodies: Mapping[str, Sequence[Shape]], joints: Sequence[Joint] = ()
) -> tuple[int, Floats]:
    """Load each body's shapes. Returns the id, and outlines (shapes, points, 3) in their bodies' frames."""
    links, joints = {name: Link(name) for name in bodies}, list(joints)
    outlines: list[Floats] = []
    with tempfile.TemporaryDirectory() as folder:
        for name, shapes in bodies.items():
            for shape in shapes:
                # PyBullet's window gives a link one colour, so each colour gets a link of its own.
                part = f"{name} in {shape.color}"
                if part not in links:
                    links[part] = Link(part)
                    joints.append(Joint(part, "fixed", name, part))
                surface = surface_of(shape)
                links[part].visuals.append(_drawable(shape, surface, Path(folder, f"{len(outlines)}.obj")))
                outlines.append(_outline(trimesh.transform_points(surface.vertices, shape.origin)))
        return client.load(links.values(), joints), np.array(outlines)


def surface_of(shape: Shape) -> trimesh.Trimesh:
    """Triangles in the shape's own frame."""
    surface: trimesh.Trimesh
    if shape.kind == "box":
        surface = trimesh.creation.box(shape.size)
    elif shape.kind == "cylinder":
        surface = trimesh.creation.cylinder(shape.size[0], shape.size[1], sections=32)
    elif shape.kind == "sphere":
        surface = trimesh.creation.icosphere(subdivisions=2, radius=shape.size[0])
    else:
        surface = trimesh.load_mesh(shape.mesh, process=False, skip_materials=True)
        surface.vertices = surface.vertices * shape.size
    return surface


def _drawable(shape: Shape, surface: trimesh.Trimesh, path: Path) -> Shape:
    """PyBullet draws a cylinder with few sides and shades it like a ball, so primitives go in as meshes."""
    if shape.kind == "mesh":
        return shape
    surface.smooth_shaded.export(path, include_normals=True)
    return replace(shape, kind="mesh", mesh=path, size=(1.0, 1.0, 1.0), color=shape.color or PLAIN_COLOR)


def _outline(vertices: Floats, count: int = 128) -> Floats:
    """The outermost vertex (count, 3) in each of many directions, spread along a Fibonacci spiral."""
    heights, turns = np.linspace(-1, 1, count), np.arange(count) * np.pi * (3 - np.sqrt(5))
    radii = np.sqrt(1 - heights**2)
    directions = np.column_stack([radii * np.cos(turns), radii * np.sin(turns), heights])
    return np.array([vertices[np.argmax(vertices @ direction)] for direction in directions])
