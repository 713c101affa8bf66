"""The looks of the arm and its scene, in a PyBullet world where they are placed and never simulated."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import trimesh

from reacharm.common.arrays import Floats
from reacharm.robot.arm import Arm
from reacharm.robot.description import Joint, Link, Shape
from reacharm.robot.mechanics.orientation import to_matrix
from reacharm.robot.scene import Scene
from reacharm.robot.simulator.bullet import Client, pybullet

PLAIN_COLOR = (0.85, 0.87, 0.9, 1.0)
OBSTACLE_COLOR = (0.27, 0.72, 0.66, 1.0)


class VisualModel:
    """The arm and the scene's objects."""

    def __init__(self, arm: Arm, client: Client, scene: Scene = Scene()) -> None:
        self._arm, self._client, self._scene = arm, client, scene
        self._scales: list[float] = []
        self._objects: list[tuple[int, Floats]] = []
        bodies = {name: body.visuals or body.collisions for name, body in arm.bodies.links.items()}
        self._body, self._outlines = add_looks(client, bodies, arm.bodies.joints)
        self._owners = [index for index, shapes in enumerate(bodies.values()) for _ in shapes]

        count = pybullet.getNumJoints(self._body, client.id)
        names = [pybullet.getJointInfo(self._body, index, client.id)[1].decode() for index in range(count)]
        self._joints = [names.index(joint.name) for joint in arm.bodies.joints]

    def place(self, q: Floats) -> None:
        positions = self._arm.movable_positions(q)[:, None].tolist()
        pybullet.resetJointStatesMultiDof(
            self._body, self._joints, positions, physicsClientId=self._client.id
        )

    def place_objects(self, poses: Floats, scales: Floats) -> list[Floats]:
        """Show the first n objects, at poses (n, 7) and scaled by (n,). Returns each one's outlines."""
        if scales.tolist() != self._scales:  # PyBullet cannot resize a body
            for body, _ in self._objects:
                pybullet.removeBody(body, self._client.id)
            self._scales = scales.tolist()
            self._objects = [
                add_looks(self._client, {"object": [_scaled(shape, scale) for shape in each.shapes]})
                for each, scale in zip(self._scene.objects, self._scales, strict=False)
            ]
        placed = []
        for (body, outlines), pose in zip(self._objects, poses, strict=True):
            move(self._client, body, pose)
            placed.append(outlines @ to_matrix(pose[3:]).T + pose[:3])
        return placed

    def outlines(self, q: Floats, stride: int = 1) -> Floats:
        """World points (..., shapes, points, 3) on the convex hull of each shape, for q (..., joints)."""
        poses = self._arm.body_poses(q)[..., self._owners, :, :]
        turned = self._outlines[:, ::stride] @ poses[..., :3, :3].swapaxes(-1, -2)
        return np.asarray(turned + poses[..., None, :3, 3])

    def subject(self) -> Floats:
        """Points (n, 3) to frame: the work over the scene's region, or else all that the arm can fill."""
        arm, region = self._arm, self._scene.region
        if region is None:
            # Arms stretch farthest with joints at the ends or middles of their ranges, which chance misses.
            stops = np.random.default_rng(0).choice([0.0, 0.5, 1.0, np.nan], (1024, arm.joint_count))
            at_stops = arm.lower + stops * (arm.upper - arm.lower)
            q = np.where(np.isnan(stops), arm.random_poses(1024), at_stops)
            q, tips = np.concatenate([q, arm.random_poses(1024, seed=1)]), arm.workspace
        else:
            tips = np.vstack([region, np.add(region, (0, 0, np.linalg.norm(region[1] - region[0]) / 2))])
            q = np.array([self._reaching_down(tip) for tip in tips])
        points = np.concatenate([self.outlines(q, stride=8).reshape(-1, 3), tips])
        if arm.description.floor is not None:
            points[:, 2] = points[:, 2].clip(min=arm.description.floor)
        return points

    def _reaching_down(self, point: Floats) -> Floats:
        """A configuration with the tip at `point` and the rest of the arm high, as it is over a table."""
        q, misses = self._arm.inverse_kinematics(point, self._arm.random_poses(16))
        heights = self._arm.body_poses(q)[..., 2, 3].mean(axis=1)
        return np.asarray(q[np.argmax(heights - 10 * misses)])


def move(client: Client, body: int, pose: Floats) -> None:
    """`pose` (7,) is a position and a quaternion x, y, z, w."""
    pybullet.resetBasePositionAndOrientation(body, pose[:3].tolist(), pose[3:].tolist(), client.id)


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


def _scaled(shape: Shape, scale: float) -> Shape:
    origin = shape.origin.copy()
    origin[:3, 3] *= scale
    return replace(shape, size=tuple(scale * side for side in shape.size), origin=origin)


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
