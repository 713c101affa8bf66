"""Meshes whose size does not fit the arm. STL and OBJ have no unit, and CAD programs favour millimetres."""

from dataclasses import dataclass

from reacharm.common.errors import InputError
from reacharm.robot.description import Description
from reacharm.robot.loading.repairs import report
from reacharm.robot.loading.tree import arm_length

# In lengths of the arm. Between the last two, a mesh could be in centimetres, inches or millimetres.
TOO_SMALL, TOO_LARGE, SURELY_MILLIMETRES = 1 / 500, 10.0, 150.0
LARGE = 5.0  # m. A table or rail may dwarf a short arm.


@dataclass(frozen=True)
class MeshSize:
    link: str
    scale: float
    """The file's, along the axis where it is largest."""
    size: float
    """Metres along the longest side, at that scale."""


def mesh_factors(robot: Description, meshes: set[MeshSize], given: float | None) -> dict[MeshSize, float]:
    """Factors for the meshes that need one. `given` is the user's, for the odd meshes or else for all."""
    length = arm_length(robot)
    large = {mesh for mesh in meshes if mesh.size > max(TOO_LARGE * length, LARGE)}
    if 2 * len(large) > len(meshes):  # then the arm's small parts are in that unit too
        scales = {mesh.scale for mesh in large}
        large = {mesh for mesh in meshes if mesh.scale in scales}
    visible = {mesh.link for mesh in meshes if mesh.size > TOO_SMALL * length}
    small = {mesh for mesh in meshes if mesh.link not in visible and mesh.scale < 0.01}

    if given is not None:
        factors = dict.fromkeys(large | small or meshes, given)
    else:
        largest = max(large, key=lambda mesh: mesh.size, default=None)
        if largest and largest.size < SURELY_MILLIMETRES * length:
            raise InputError(
                f"a mesh of link {largest.link!r} would be {largest.size:.0f} m long on an arm of "
                f"{length:.2g} m, so it needs a scale. Pass --mesh-scale 0.01 if it is in centimetres, "
                "0.001 for millimetres, 0.0254 for inches, or 1 to keep it."
            )
        factors = dict.fromkeys(large, 0.001) | dict.fromkeys(small, 1000.0)
    for factor in sorted(set(factors.values()) - {1.0}):
        scaled = {mesh.link for mesh in factors if factors[mesh] == factor}
        report(robot, f"Scaled meshes by {factor:g} to fit the arm", (n for n in robot.links if n in scaled))
    return factors
