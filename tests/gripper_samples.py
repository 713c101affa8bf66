"""A small arm of our own with a choice of hands, whose sizes are known exactly."""

from urdf_samples import box, inertial, joint, link, robot, write

from reacharm.robot.config import ArmConfig
from reacharm.robot.loading import load_arm


def limit(lower, upper, effort=1000, speed=1, mimic=None):
    follows = f'<mimic joint="{mimic[0]}" multiplier="{mimic[1]}" offset="{mimic[2]}"/>' if mimic else ""
    return f'<limit lower="{lower}" upper="{upper}" effort="{effort}" velocity="{speed}"/>{follows}'


def bar(name, length, mass=0.02, width=0.01, extra=""):
    """A box along z, from the link's origin on."""
    moments = [mass * (length**2 + width**2) / 12] * 3
    middle = f"0 0 {length / 2}"
    return link(name, inertial(mass, moments, middle), box(f"0.02 {width} {length}", middle), extra)


def arm_with(hand, palm_extra=""):
    """Five joints, and a palm that ends 3 cm out along z."""
    parts, parent = [bar("base", 0.05, 1.0)], "base"
    rows = [
        ("turret", 0.05, 0.15, 2),
        ("upper", 0.15, 0.3, 1),
        ("fore", 0.3, 0.3, 1),
        ("wrist", 0.3, 0.06, 1),
    ]
    for name, height, length, axis in [*rows, ("palm", 0.06, 0.03, 2)]:
        parts.append(bar(name, length, 0.3, *((0.1, palm_extra) if name == "palm" else (0.02,))))
        direction, limits = "0 1 0" if axis == 1 else "0 0 1", limit(-2.6, 2.6, 20, 2)
        parts.append(joint(f"{name}_turn", parent, name, xyz=f"0 0 {height}", axis=direction, inside=limits))
        parent = name
    return "".join(parts) + hand


def sliders(first, second, second_axis="0 -1 0"):
    """Fingers 5 cm long and 1 cm thick, which touch at 0."""
    return (
        bar("a", 0.05)
        + bar("b", 0.05)
        + joint("slide_a", "palm", "a", "prismatic", "0 0.005 0.03", "0 1 0", first)
        + joint("slide_b", "palm", "b", "prismatic", "0 -0.005 0.03", second_axis, second)
    )


def linkage():
    """Each side is a 5 cm knuckle that swings in by up to 30°, and a 4 cm fingertip that stays parallel."""
    text = ""
    for side, sign in (("a", 1), ("b", -1)):
        swing = limit(0, 0.523599, mimic=None if side == "a" else ("swing_a", 1, 0))
        level = limit(-1, 0, mimic=("swing_a", -1, 0))
        text += bar(side, 0.05) + bar(f"{side}_end", 0.04)
        text += joint(
            f"swing_{side}", "palm", side, xyz=f"0 {0.03 * sign} 0.03", axis=f"{sign} 0 0", inside=swing
        )
        text += joint(f"level_{side}", side, f"{side}_end", xyz="0 0 0.05", axis=f"{sign} 0 0", inside=level)
    return text


PARALLEL = arm_with(sliders(limit(0, 0.03), limit(0, 0.03, mimic=("slide_a", 1, 0))))
UNRELATED = arm_with(sliders(limit(0, 0.03, effort=0), limit(-0.03, 0, effort=0), "0 1 0"))
LINKAGE = arm_with(linkage())
# An 8 cm jaw that lies against a fixed one at 0, and swings far back.
ONE_JAW = arm_with(
    bar("jaw", 0.08)
    + joint("bite", "palm", "jaw", xyz="0 0.005 0.03", axis="1 0 0", inside=limit(-2, 0.2, speed=5)),
    box("0.02 0.01 0.08", "0 -0.005 0.07"),
)
BARE = arm_with("")


def load_sample(folder, text, gripper="driven", **settings):
    path = write(folder / "robot.urdf", robot(text))
    return load_arm(ArmConfig.parse({"urdf": str(path), **settings}), gripper)
