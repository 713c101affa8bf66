"""Masses and inertias for links whose file gives none, or impossible ones."""

from dataclasses import replace

import numpy as np

from reacharm.robot.arm import Arm
from reacharm.robot.bodies import weld
from reacharm.robot.description import Description, Link, Shape
from reacharm.robot.loading.geometry import outline, solid
from reacharm.robot.loading.limits import TOLERATED_OVERLOAD, gravity_loads
from reacharm.robot.loading.repairs import report
from reacharm.robot.loading.tree import arm_length

# In kg/m³ of the outer shape. Arms are hollow metal or plastic, and come out near water.
DENSITIES = (1200.0, 900.0, 600.0, 400.0, 250.0)
# Estimated masses may take this share of a motor's effort, so that some is left to move with.
GRAVITY_SHARE = 0.6
# Shares of the whole arm's inertia: below the first a joint moves nothing, and is given the second.
NEGLIGIBLE, SMALL = 1e-9, 1e-6
LEAST_MASS = 1e-6  # kg. For a part with no material, CAD exporters write far less.
INERTIA_UNITS = {"kg·mm²": 1e-6, "g·mm²": 1e-9}


def find_unweighed(robot: Description) -> list[str]:
    """The links that should weigh something but don't. Call it while the shapes are still the file's."""
    placements = weld(robot).placements
    base = next(iter(robot.links))
    weighed = [link for link in robot.links.values() if LEAST_MASS <= link.mass < np.inf]
    with_mass = {placements[link.name][0] for link in weighed}
    # Some files keep a body's mass in a frame of its own, apart from the shapes.
    with_mass_frame = {placements[link.name][0] for link in weighed if not link.collisions + link.visuals}
    names = []
    for name, link in robot.links.items():
        body = placements[name][0]
        if LEAST_MASS <= link.mass < np.inf or not link.collisions + link.visuals:
            continue
        whole_body_missing = body not in with_mass and (body != base or link.mass != 0)
        solid_part_missing = link.mass != 0 and link.collisions and body not in with_mass_frame
        if whole_body_missing or solid_part_missing:
            names.append(name)
    return names


def repair_inertias(robot: Description, unweighed: list[str], stand_ins: list[str]) -> None:
    """Fill `unweighed` links evenly, and replace the tensors that no real body could have."""
    impossible, negative, length = [], [], arm_length(robot)
    _convert_inertias(robot, [name for name in robot.links if name not in unweighed], stand_ins)
    for name, link in robot.links.items():
        shapes = _filled_shapes(link, name in stand_ins)
        if name in unweighed and shapes:
            volume, link.center, unit_inertia = solid(shapes)
            link.mass = DENSITIES[0] * volume
            link.inertia = link.mass * unit_inertia
        elif not 0 <= link.mass < np.inf:
            negative += [] if np.isnan(link.mass) else [name]
            link.mass, link.inertia = 0.0, np.zeros((3, 3))
        elif not _is_possible(link) or (link.mass >= LEAST_MASS and not _suits(link, shapes, length)):
            impossible.append(name)
            ball = [Shape("sphere", (0.05 * length,))]
            link.inertia = link.mass * solid(shapes or ball)[2]
        _keep_clear_of_flat(link)
    report(robot, "Set an impossible mass to zero", negative)
    report(robot, "Estimated a missing or impossible inertia from the shape", impossible)


def fit_estimates_to_motors(robot: Description, unweighed: list[str], efforts: dict[str, float]) -> None:
    """Lighten the estimated links if the file's motors call for it, unless even the lightest is too much."""
    if not unweighed:
        return
    given = np.array([efforts[joint.name] for joint in robot.driven_joints])
    given[~(given > 0)] = np.inf
    links = {name: replace(robot.links[name]) for name in unweighed}

    def load_at(density: float) -> float:
        for name, link in links.items():
            set_mass(robot.links[name], link.mass * density / DENSITIES[0])
        return float((np.quantile(gravity_loads(Arm(robot)), 1 - TOLERATED_OVERLOAD, axis=0) / given).max())

    density = next((density for density in DENSITIES if load_at(density) < GRAVITY_SHARE), DENSITIES[-1])
    if load_at(density) >= 1:
        load_at(density := DENSITIES[0])
    report(robot, f"Estimated mass and inertia from the shape, at {density:g} kg/m³", unweighed)


def set_mass(link: Link, mass: float) -> None:
    """The inertia scales with it. A link that had no mass takes its inertia from its shape, if it has one."""
    if link.mass:
        link.inertia = link.inertia * (mass / link.mass)
    elif link.collisions:
        _, link.center, unit_inertia = solid(link.collisions)
        link.inertia = mass * unit_inertia
    link.mass = mass


def give_every_joint_inertia(robot: Description) -> None:
    """A joint that moves next to nothing would accelerate without bound, so add a little to its link."""
    # PyBullet moves a mimic as a joint of its own.
    arm = Arm(replace(robot, joints=[replace(joint, mimic=None) for joint in robot.joints]))
    length = arm_length(robot)
    mass = sum(body.mass for body in list(arm.bodies.links.values())[1:]) or 1.0
    whole = np.where(arm.prismatic, mass, mass * length**2)
    poses = np.vstack([arm.random_poses(64), np.clip(0, arm.lower, arm.upper)])
    matrices = arm.mass_matrix(poses) / np.sqrt(np.outer(whole, whole))
    # What a torque on the joint meets while the other joints are free to give way.
    inverses = np.linalg.inv(matrices + 1e-3 * NEGLIGIBLE * np.eye(arm.joint_count))
    felt = 1 / np.einsum("pjj->pj", inverses).max(axis=0)
    light = [joint for joint, share in zip(arm.bodies.joints, felt, strict=True) if share < NEGLIGIBLE]
    for joint in light:
        link = robot.links[joint.child]
        link.mass = max(link.mass, np.sqrt(SMALL) * mass)
        link.inertia = link.inertia + SMALL * mass * length**2 * np.eye(3)
    report(robot, "Added a little inertia where a joint moved almost none", (joint.child for joint in light))


def _convert_inertias(robot: Description, names: list[str], stand_ins: list[str]) -> None:
    """If the tensors are a million times what the shapes would give, say, they are in another unit."""
    ratios = {}
    for name in names:
        link = robot.links[name]
        shapes = _filled_shapes(link, name in stand_ins)
        if shapes and LEAST_MASS <= link.mass < np.inf and link.inertia.any():
            ratios[name] = np.trace(link.inertia) / (link.mass * np.trace(solid(shapes)[2]))
    for unit, factor in INERTIA_UNITS.items():
        alike = [name for name, ratio in ratios.items() if 0.1 < ratio * factor < 10]
        if 2 * len(alike) > len(ratios) and not any(_is_identity(robot.links[name]) for name in alike):
            for name in alike:
                robot.links[name].inertia = robot.links[name].inertia * factor
            report(robot, f"Converted the inertia from {unit} to kg·m²", alike)


def _suits(link: Link, shapes: list[Shape], arm_length: float) -> bool:
    """Whether the mass is spread about as far as the link's size allows. Rough values pass."""
    spread = np.sqrt(max(0, np.trace(link.inertia)) / 3 / link.mass)
    if not shapes:
        return bool(spread < 10 * arm_length)
    radius = np.linalg.norm(outline(shapes) - link.center, axis=1).max()
    return bool(radius / 300 < spread < (radius if _is_identity(link) else max(2 * radius, arm_length)))


def _is_identity(link: Link) -> bool:
    return np.allclose(link.inertia, np.eye(3))


def _filled_shapes(link: Link, is_stand_in: bool) -> list[Shape]:
    return link.visuals if is_stand_in else link.collisions


def _is_possible(link: Link) -> bool:
    """No principal moment may exceed the sum of the other two, beyond a file's rounding."""
    if not np.isfinite(link.inertia).all():
        return False
    least, middle, most = np.linalg.eigvalsh(link.inertia)
    return bool(least + middle >= most - 1e-3 * abs(most))


def _keep_clear_of_flat(link: Link) -> None:
    """A rod or plate sits right on that bound, and PyBullet zeroes a tensor that rounds past it."""
    least, middle, most = np.linalg.eigvalsh(link.inertia)
    link.inertia = link.inertia + max(0, (1 + 1e-7) * most - least - middle) * np.eye(3)
