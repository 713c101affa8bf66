"""A shape as triangles. trimesh takes a second to import, so only meshes ask for it."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from reacharm.common.arrays import Array, Floats
from reacharm.robot.description import Shape

if TYPE_CHECKING:
    from trimesh import Trimesh


class Surface(NamedTuple):
    vertices: Floats
    faces: Array
    normals: Floats
    """Of the vertices, which are doubled along sharp edges."""

    def mesh(self) -> Trimesh:
        from trimesh import Trimesh

        return Trimesh(self.vertices, self.faces, vertex_normals=self.normals, process=False)

    def beyond(self, normal: Floats, point: Floats) -> Surface:
        """The part on the side of a plane that `normal` points to."""
        if ((self.vertices - point) @ normal).min() > 0:
            return self
        import trimesh

        cut: Any = trimesh.intersections.slice_faces_plane
        part = trimesh.Trimesh(*cut(self.vertices, self.faces, normal, point)[:2])
        return self._replace(faces=self.faces[:0]) if part.is_empty else _of_mesh(part.smooth_shaded)


def surface_of(shape: Shape) -> Surface:
    """In the frame of the shape's body."""
    if shape.kind == "mesh":
        import trimesh

        mesh = trimesh.load_mesh(shape.mesh, process=False, skip_materials=True)
        vertices, faces, normals = _of_mesh(mesh.apply_transform(np.diag([*shape.size, 1])))
    else:
        vertices, faces, normals = _primitive(shape)
    rotation = shape.origin[:3, :3]
    return Surface(vertices @ rotation.T + shape.origin[:3, 3], faces, normals @ rotation.T)


def _of_mesh(mesh: Trimesh) -> Surface:
    return Surface(np.array(mesh.vertices), np.array(mesh.faces), np.array(mesh.vertex_normals))


def _primitive(shape: Shape) -> Surface:
    """Each is a profile of radii and heights, turned about z. A box is a cylinder with four flat sides."""
    turns = normal_turns = np.arange(33) % 32 * np.pi / 16
    profile = np.array([(0, -1), (1, -1), (1, -1), (1, 1), (1, 1), (0, 1)]) / 2
    normals: Array = np.array([(0, -1), (0, -1), (1, 0), (1, 0), (0, 1), (0, 1)])
    if shape.kind == "sphere":
        latitudes = np.linspace(-np.pi / 2, np.pi / 2, 17)
        profile = normals = np.column_stack([np.cos(latitudes), np.sin(latitudes)])
        scale = np.array(shape.size)
    elif shape.kind == "cylinder":
        scale = np.array([2 * shape.size[0], 2 * shape.size[0], shape.size[1]])
    else:
        normal_turns = np.radians(np.repeat([0, 90, 180, 270], 2))
        turns, scale = normal_turns + np.radians([-45, 45] * 4), np.multiply(shape.size, (2**0.5, 2**0.5, 1))
    grid = np.arange(len(profile) * len(turns)).reshape(len(profile), -1)
    quads = np.stack([grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]], axis=-1)
    faces = quads[..., [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    vertices = _turned(profile, turns).round(12)
    has_area = (vertices[faces] != vertices[np.roll(faces, 1, axis=1)]).any(axis=2).all(axis=1)
    return Surface(scale * vertices, faces[has_area], _turned(normals, normal_turns))


def _turned(profile: Array, turns: Array) -> Floats:
    return np.array([(r * np.cos(turn), r * np.sin(turn), z) for r, z in profile for turn in turns])
