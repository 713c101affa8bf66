"""A user's mesh file as small OBJ files that PyBullet loads: hulls to collide with, and parts to show."""

import hashlib
import io
import logging
import tempfile
from collections import defaultdict
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from trimesh import Trimesh
from trimesh.resolvers import FilePathResolver

from reacharm.common.arrays import Floats
from reacharm.common.errors import InputError
from reacharm.robot.description import Shape
from reacharm.robot.files.xml_file import decode, without_comments
from reacharm.robot.loading.hulls import convex_pieces, shared_points, snug_pieces

MAX_MESH_BYTES = 200_000_000
MAX_VISUAL_FACES = 5000
MAX_COLORS = 6
MIN_EDGE = 1e-7  # m. A mesh with no longer edge is a point, once near vertices have been merged.

Color = tuple[float, ...] | None
Parts = dict[Color, Floats]
"""Triangles (n, 3, 3) in metres, by colour."""

logging.getLogger("trimesh").addHandler(logging.NullHandler())


def read_parts(path: Path, scale: tuple[float, ...]) -> Parts:
    """If the file cannot be used, the `InputError` gives the reason in a few words."""
    if path.stat().st_size > MAX_MESH_BYTES:
        raise InputError(f"over the limit of {MAX_MESH_BYTES / 1e6:g} MB")
    groups = defaultdict(list)
    try:
        scene = _load_scene(path)
        metres = trimesh.units.unit_conversion(scene.units, "meters") if scene.units else 1.0
        for mesh in scene.dump():
            if isinstance(mesh, Trimesh) and len(mesh.faces):
                triangles = mesh.triangles * metres * scale
                # A mirror turns the faces inside out.
                groups[_color(mesh)].append(triangles[:, ::-1] if np.prod(scale) < 0 else triangles)
    except ImportError as error:
        raise InputError(f"reading {path.suffix} needs the Python package {error.name}") from None
    except Exception as error:  # each format's parser fails in its own way
        raise InputError(f"not readable as {path.suffix}: {' '.join(str(error).split())[:80]}") from None
    parts = {color: np.concatenate(group) for color, group in groups.items()}
    parts = {
        c: part for c, part in parts.items() if np.isfinite(part).all() and np.ptp(part, 1).max() > MIN_EDGE
    }
    if not parts:
        with path.open("rb") as file:
            is_pointer = file.read(30).startswith(b"version https://git-lfs")
        raise InputError("only pointers: run git lfs pull" if is_pointer else "no triangles of any size")
    return parts


def collision_shapes(shape: Shape, parts: Parts, snug: bool = False) -> list[Shape]:
    hulls = (snug_pieces if snug else convex_pieces)(np.concatenate(list(parts.values())))
    return [replace(shape, size=(1.0, 1.0, 1.0), mesh=_write(hull, normals=False)) for hull in hulls]


def visual_shapes(shape: Shape, parts: Parts) -> list[Shape]:
    """A shape for each colour. The URDF's colour is used unless the mesh has several of its own."""
    main, *others = sorted(parts, key=lambda color: -len(parts[color]))
    merged = {main: np.concatenate([parts[color] for color in [main, *others[MAX_COLORS - 1 :]]])}
    merged |= {color: parts[color] for color in others[: MAX_COLORS - 1]}
    colors = [color or shape.color for color in merged] if others else [shape.color or main]
    return [
        replace(shape, size=(1.0, 1.0, 1.0), mesh=_write(mesh, normals=True), color=color)
        for color, mesh in zip(colors, _simplified(list(merged.values())), strict=True)
        if len(mesh.faces)
    ]


def read_prepared(path: Path) -> Trimesh:
    return trimesh.load_mesh(path)


def _load_scene(path: Path) -> trimesh.Scene:
    """trimesh's readers of text are stricter than ROS's, so they get it as plain UTF-8."""
    kind = path.suffix.lower().lstrip(".")
    if kind not in ("obj", "dae"):
        return trimesh.load_scene(path, process=False)
    text = without_comments(decode(path.read_bytes()))
    return trimesh.load_scene(io.BytesIO(text.encode()), kind, FilePathResolver(str(path)), process=False)


def _color(mesh: Trimesh) -> Color:
    visual: Any = mesh.visual
    if not visual.defined:
        return None
    color = visual.material.main_color if visual.kind == "texture" else visual.main_color
    return (*(round(float(value) / 255, 3) for value in color[:3]), 1.0)


def _simplified(parts: list[Floats]) -> list[Trimesh]:
    """Merge the vertices in each cell of a grid, which grows until few enough faces are left."""
    points, triangles = shared_points(np.concatenate(parts))
    owners = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    corner, size = points.min(axis=0), np.ptp(points, axis=0).max()
    for cells in (100_000, *np.geomspace(200, 10, 14).astype(int)):
        grid = ((points - corner) / size * cells).astype(int)
        _, cluster = np.unique(np.ravel_multi_index(grid.T, (cells + 1,) * 3), return_inverse=True)
        faces = cluster[triangles]
        kept = np.flatnonzero((faces != np.roll(faces, 1, axis=1)).all(axis=1))
        if len(kept) <= MAX_VISUAL_FACES:
            break
    vertices = np.stack([np.bincount(cluster, axis) / np.bincount(cluster) for axis in points.T], axis=1)
    meshes = [Trimesh(vertices, faces[kept[owners[kept] == part]]) for part in range(len(parts))]
    return [
        trimesh.graph.smooth_shade(mesh, np.radians(35), None) if len(mesh.faces) else mesh for mesh in meshes
    ]


def _write(mesh: Trimesh, normals: bool) -> Path:
    text = str(
        mesh.export(file_type="obj", include_normals=normals, include_color=False, digits=6, header=None)
    )
    path = Path(_folder().name, f"{hashlib.sha256(text.encode()).hexdigest()[:16]}.obj")
    if not path.exists():  # a worker may be reading it
        path.write_text(text + "\n")
    return path


@cache
def _folder() -> tempfile.TemporaryDirectory[str]:
    """Lasts as long as this process, and so outlasts its workers."""
    return tempfile.TemporaryDirectory(prefix="reacharm-meshes-")
