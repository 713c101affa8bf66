"""How rigid bodies look: their shapes as shaded triangles, and the outlines that cast their shadows."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from reacharm.common.arrays import Array, Floats
from reacharm.robot.arm import Arm
from reacharm.robot.description import Shape
from reacharm.robot.rendering.camera_model import CameraModel
from reacharm.robot.rendering.rasterizer import rasterize
from reacharm.robot.rendering.surfaces import surface_of

PLAIN_COLOR = (0.85, 0.87, 0.9, 1.0)
OBSTACLE_COLOR = (0.27, 0.72, 0.66, 1.0)
AMBIENT, DIFFUSE, SHADES = 0.5, 0.53, 256


class VisualModel:
    """Its methods take a transform (bodies, 4, 4) into the world for each body, which may also scale it."""

    def __init__(self, bodies: Sequence[Sequence[Shape]], cut_for: CameraModel | None = None) -> None:
        """Bodies in the world's frame may reach behind a camera, if they are cut for it."""
        shapes = [shape for body in bodies for shape in body]
        self._owners = [index for index, body in enumerate(bodies) for _ in body]
        self._surfaces = [surface_of(shape) for shape in shapes]
        self._outlines = np.reshape([_outline(each.vertices) for each in self._surfaces], (-1, 128, 3))
        if cut_for is not None:
            plane = cut_for.axes[2], cut_for.eye + 1.01 * cut_for.near * cut_for.axes[2]
            self._surfaces = [surface.beyond(*plane) for surface in self._surfaces]
        colors = np.reshape([shape.color or PLAIN_COLOR for shape in shapes], (-1, 1, 4))
        faces, start = [np.empty((0, 3), int)], 0
        for surface, opacity in zip(self._surfaces, colors[:, 0, 3], strict=True):
            if opacity > 0:
                faces.append(start + surface.faces)
            start += len(surface.vertices)
        self._faces = np.vstack(faces).T.copy()

        # Each shape has a run of shades, from unlit to fully lit, as 32-bit RGBA.
        shades = (255 * colors[..., :3] * np.linspace([AMBIENT], [AMBIENT + DIFFUSE], SHADES)).clip(0, 255)
        self._palette = np.insert(shades, 3, 255, axis=2).astype(np.uint8).view(np.uint32).ravel()

    @classmethod
    def of_arm(cls, arm: Arm) -> VisualModel:
        return cls([body.visuals or body.collisions for body in arm.bodies.links.values()])

    def outlines(self, transforms: Floats, stride: int = 1) -> Floats:
        """World points (..., shapes, points, 3) on the convex hull of each shape."""
        transforms = transforms[..., self._owners, :, :]
        turned = self._outlines[:, ::stride] @ transforms[..., :3, :3].swapaxes(-1, -2)
        return np.asarray(turned + transforms[..., None, :3, 3])

    def draw(self, transforms: Floats, camera: CameraModel, picture: Image.Image, buffer: Array) -> None:
        """Onto `picture`, wherever it is nearer than the inverse depths in `buffer`, which it updates."""
        points, shades = [np.empty((3, 0))], [np.empty(0)]
        for index, (vertices, _, normals) in enumerate(self._surfaces):
            transform = transforms[self._owners[index]]
            points.append(transform[:3, :3] @ vertices.T + transform[:3, 3:])
            light = camera.toward_lamp @ transform[:3, :3]
            lit = (normals @ (light / np.linalg.norm(light))).clip(0, 1)
            shades.append(SHADES * index + 1 + (SHADES - 2) * lit)
        pixels, depths = camera.project(np.hstack(points).T)
        if (box := camera.box_around(pixels, margin=1)) is None:
            return
        part = np.s_[box[1] : box[3], box[0] : box[2]]
        vertices = np.vstack([(pixels - box[:2]).T, 1 / depths, np.concatenate(shades)])
        faces = self._faces
        if depths.min() <= camera.near:
            faces = faces[:, (depths[faces] > camera.near).all(axis=0)]
        drawn, values = rasterize(vertices, faces, nearest := buffer[part].copy())
        buffer[part] = nearest
        colors = np.zeros(nearest.shape, np.uint32)
        colors.put(drawn, self._palette.take(values.astype(int), mode="clip"))
        layer = Image.frombuffer("RGBA", nearest.shape[::-1], colors)
        picture.paste(layer, box, Image.fromarray(colors > 0))


def _outline(vertices: Floats, count: int = 128) -> Floats:
    """The outermost vertex (count, 3) in each of many directions, spread along a Fibonacci spiral."""
    heights, turns = np.linspace(-1, 1, count), np.arange(count) * np.pi * (3 - np.sqrt(5))
    radii = np.sqrt(1 - heights**2)
    directions = np.column_stack([radii * np.cos(turns), radii * np.sin(turns), heights])
    return np.asarray(vertices[np.argmax(directions @ vertices.T, axis=1)])
