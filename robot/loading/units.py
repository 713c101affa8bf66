"""Files that are not in metres, radians and kilograms: converted if we can tell, and refused if we cannot."""

from xml.etree.ElementTree import Element

import numpy as np

from reacharm.common.errors import InputError
from reacharm.robot.config import ArmConfig
from reacharm.robot.description import Description, Joint
from reacharm.robot.loading.repairs import report
from reacharm.robot.loading.tree import arm_length, chain_to

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
# No arm is longer in metres than the first, and hardly any in centimetres than the second.
LONGEST_IN_METRES, LONGEST_IN_CENTIMETRES = 15.0, 150.0
# A limit in this span would be from 2 to 115 turns if it were in radians.
LIKE_DEGREES = (15.0, 720.0)
FULL_TURN = 6.3  # rad, as files round it
FASTEST_TURN = 20.0  # rad/s
# An arm over this many kg, that also outweighs a cube of water as long as itself, is in grams.
HEAVY, WATER = 100.0, 1000.0


def convert_rotations(root: Element, config: ArmConfig) -> None:
    """An rpy of "0 0 90" is a fault, but its author may have built the rest of the arm around it."""
    if config.angle_unit == "rad":
        return
    for origin in root.iterfind(".//origin[@rpy]"):
        try:
            angles = np.array(origin.attrib["rpy"].split(), float)
        except ValueError:  # the reader will say so
            continue
        if config.angle_unit == "deg" and (abs(angles) > FULL_TURN).any():
            origin.set("rpy", " ".join(map(str, np.radians(angles))))
        elif angles.any() and np.isfinite(angles).all() and not (angles % 15).any():
            raise InputError(
                f'rpy="{origin.get("rpy")}" looks like degrees, but URDF takes radians. '
                "Pass --angle-unit deg to convert it, or --angle-unit rad to keep it."
            )


def convert_units(robot: Description, config: ArmConfig) -> None:
    """Call it once the tip is known, and before the overrides, which are in SI units."""
    chain = [joint for joint in chain_to(robot, robot.tip) if joint.kind != "fixed"]
    if not chain:
        return
    if config.length_unit is None:
        _check_length(robot)
    elif config.length_unit != "m":
        _scale_lengths(robot, METRES[config.length_unit])
        robot.repairs.append(f"Converted lengths from {config.length_unit} to m.")

    ranged = [j for j in chain if j.name not in config.joints or config.joints[j.name].range is None]
    if config.angle_unit == "deg" or (config.angle_unit is None and _are_in_degrees(ranged)):
        _convert_degrees(robot)

    if config.mass_unit is None:
        _check_mass(robot, [joint.child for joint in chain if joint.child not in config.links])
    elif config.mass_unit == "g":
        for link in robot.links.values():
            link.mass, link.inertia = link.mass / 1000, link.inertia / 1000
        robot.repairs.append("Converted masses from g to kg.")


def _check_length(robot: Description) -> None:
    # A slide's range may be a placeholder, so go by the joints' places alone.
    if (length := arm_length(robot, slides=False)) > LONGEST_IN_METRES:
        words, unit = ("millimetres", "mm") if length > LONGEST_IN_CENTIMETRES else ("centimetres", "cm")
        raise InputError(
            f"the arm would be {length:.0f} m long, so its lengths are probably in {words}. "
            f"Pass --length-unit {unit}, or the one that is right of {', '.join(METRES)}."
        )


def _scale_lengths(robot: Description, factor: float) -> None:
    for link in robot.links.values():
        link.center, link.inertia = link.center * factor, link.inertia * factor**2
        for shape in link.collisions + link.visuals:
            shape.size = tuple(size * factor for size in shape.size)
            shape.origin[:3, 3] *= factor
    for joint in robot.joints:
        joint.origin[:3, 3] *= factor
        if joint.kind == "prismatic":
            joint.lower, joint.upper, joint.speed = (
                v * factor for v in (joint.lower, joint.upper, joint.speed)
            )
    factors = {joint.name: factor if joint.kind == "prismatic" else 1.0 for joint in robot.joints}
    for joint in robot.joints:
        if mimic := joint.mimic:
            mimic.offset *= factors[joint.name]
            mimic.multiplier *= factors[joint.name] / factors.get(mimic.leader, 1.0)


def _are_in_degrees(chain: list[Joint]) -> bool:
    ends = {j.name: _far_end(j) for j in chain if j.kind == "revolute" and not j.mimic and _far_end(j) > 0}
    odd = {name: end for name, end in ends.items() if LIKE_DEGREES[0] <= end <= LIKE_DEGREES[1]}
    # ±100 is also a way to write "no limit".
    if len(odd) == len(ends) > 1 and set(odd.values()) != {100}:
        return True
    # Some wrists do turn many times, but then not to a whole number of radians.
    if name := next((name for name, end in odd.items() if end.is_integer()), None):
        raise InputError(
            f"joint {name!r} has a limit of {odd[name]:g}, which looks like degrees, but URDF takes radians. "
            "Pass --angle-unit deg to convert it, or --angle-unit rad to keep it."
        )
    return False


def _convert_degrees(robot: Description) -> None:
    """Such files often mix units, so a value that is plausible in radians stays."""
    turning = [joint for joint in robot.joints if joint.kind in ("revolute", "continuous")]
    ranges = [joint for joint in turning if _far_end(joint) > FULL_TURN]
    speeds = [joint for joint in ranges if joint.speed > FASTEST_TURN]
    for joint in ranges:
        joint.lower, joint.upper = np.radians([joint.lower, joint.upper]).tolist()
        if joint.mimic and abs(joint.mimic.offset) > FULL_TURN:
            joint.mimic.offset *= np.pi / 180
    for joint in speeds:
        joint.speed *= np.pi / 180
    report(robot, "Converted the range from degrees to radians", (joint.name for joint in ranges))
    report(robot, "Converted the speed limit from degrees to radians a second", (j.name for j in speeds))


def _far_end(joint: Joint) -> float:
    return float(max(abs(joint.lower), abs(joint.upper)))


def _check_mass(robot: Description, names: list[str]) -> None:
    masses = [robot.links[name].mass for name in names]
    mass, length = sum(mass for mass in masses if 0 < mass < np.inf), arm_length(robot)
    if mass > max(HEAVY, WATER * length**3):
        raise InputError(
            f"an arm of {length:.2g} m would move {mass:,.0f} kg, so its masses are probably in grams. "
            "Pass --mass-unit g to convert them, or --mass-unit kg to keep them."
        )
