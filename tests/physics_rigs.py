"""Small arms for the tests of physics, and ways to move them."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from reacharm.robot.arm import Arm
from reacharm.robot.config import ArmConfig
from reacharm.robot.description import Description, Joint, Link, Mimic, Shape
from reacharm.robot.loading import load_arm

X, Y, Z = np.eye(3)


def pose(xyz=(0, 0, 0), rpy=(0, 0, 0)):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_euler("xyz", rpy).as_matrix(), xyz
    return matrix


def chain(parts, gravity=9.81, **options):
    """An arm from (link, joint settings) pairs. Each link hangs on the one before unless told otherwise."""
    links, joints = {"base": options.pop("base", Link("base"))}, []
    for link, settings in parts:
        defaults = {"kind": "revolute", "parent": list(links)[-1], "effort": 1e3, "speed": 100.0}
        joints.append(Joint(f"to_{link.name}", child=link.name, **defaults | settings))
        links[link.name] = link
    return Arm(Description("rig", links, joints, options.pop("tip", list(links)[-1]), **options), gravity)


def arm3():
    return load_arm(ArmConfig(urdf="arm3"))


def rotor(inertia=0.1, **joint):
    """One joint about z that carries 1 kg on its axis, with no gravity."""
    link = Link("rotor", 1.0, inertia=inertia * np.eye(3))
    return chain([(link, {"kind": "continuous", "axis": Z} | joint)], gravity=0)


def rod(name, mass, length, radius):
    """A solid cylinder that stands on the link's origin."""
    across, along = mass * (3 * radius**2 + length**2) / 12, mass * radius**2 / 2
    shape = Shape("cylinder", (radius, length), pose(length / 2 * Z))
    return Link(name, mass, length / 2 * Z, np.diag([across, across, along]), [shape])


def light_wrist(effort=None, damping=0.7, friction=0.0, floor=0.0):
    """Five joints, the last 100,000 times lighter than the second. It can hit the floor and itself."""
    hand = rod("hand", 0.05, 0.06, 0.015)
    fingers = [Shape("box", (0.01, 0.01, 0.04), pose((side, 0, 0.08))) for side in (-0.02, 0.02)]
    rows = [  # link, height on its parent, axis, range, effort
        (rod("column", 3.0, 0.3, 0.05), 0.01, Z, 3.0, 40.0),
        (rod("upper", 2.0, 0.4, 0.03), 0.34, Y, 2.2, 60.0),
        (rod("fore", 1.0, 0.35, 0.025), 0.42, Y, 2.8, 30.0),
        (rod("wrist", 0.1, 0.05, 0.02), 0.37, Y, 1.8, 10.0),
        (replace(hand, collisions=hand.collisions + fingers), 0.06, Z, 3.0, 10.0),
    ]
    shared = {"speed": 3.0, "damping": damping, "friction": friction}
    parts = [
        (link, {"origin": pose(up * Z), "axis": axis, "lower": -span, "upper": span, "effort": effort or own})
        for link, up, axis, span, own in rows
    ]
    return chain([(link, joint | shared) for link, joint in parts], floor=floor)


def lump(name, random, mass=1.0):
    """A link with its centre off its origin and a full inertia tensor."""
    points = random.normal(0, 0.05, (8, 3))
    inertia = mass / 8 * ((points**2).sum() * np.eye(3) - points.T @ points)
    return Link(name, mass, random.uniform(-0.1, 0.1, 3), inertia)


def skewed_joint(random, **settings):
    axis = random.normal(size=3)
    origin = pose(random.uniform(-0.2, 0.2, 3), random.uniform(-3, 3, 3))
    return {"origin": origin, "axis": axis / np.linalg.norm(axis), "lower": -2.0, "upper": 2.0} | settings


def skewed(seed=0, **losses):
    """Every kind of joint on random axes, with a welded link and a branch."""
    random = np.random.default_rng(seed)
    joints = [
        {},
        {"kind": "prismatic", "lower": -0.3, "upper": 0.3},
        {"kind": "fixed"},
        {"kind": "continuous"},
        {},
        {"kind": "fixed", "parent": "link1"},
    ]
    parts = [
        (lump(f"link{index}", random), skewed_joint(random, **joint | losses))
        for index, joint in enumerate(joints)
    ]
    return chain(parts, tip="link4")


def with_follower(kind="revolute", multiplier=-1.7, offset=0.3, **losses):
    """Two driven joints, and between them one that mimics the first."""
    random = np.random.default_rng(1)
    follower = {"kind": kind, "mimic": Mimic("to_link0", multiplier, offset)}
    parts = [
        (lump(f"link{index}", random), skewed_joint(random, **joint | losses))
        for index, joint in enumerate([{}, follower, {}])
    ]
    return chain(parts)


def run(simulator, q, qd, torque, steps=1):
    """Hold a torque on one arm. Returns q, qd and touched after each step, stacked."""
    shape = (1, simulator.arm.joint_count)
    q, qd, torque = (np.full(shape, values, float) for values in (q, qd, torque))
    history = []
    for _ in range(steps):
        q, qd, touched = simulator.step(q, qd, torque)
        history.append((q[0], qd[0], touched[0]))
    return tuple(np.array(column) for column in zip(*history, strict=True))


def free_poses(simulator, count, random):
    poses = []
    while len(poses) < count:
        q = random.uniform(*simulator.arm.inner_range(0.9))
        if not simulator.collides(q[None]):
            poses.append(q)
    return np.array(poses)


def shake(simulator, style, arms, steps, seed=0):
    """Yield q, qd and touched after each step of random commands, from rest in free poses."""
    arm, random = simulator.arm, np.random.default_rng(seed)
    q = free_poses(simulator, arms, random)
    qd, action = np.zeros_like(q), random.uniform(-1, 1, q.shape)
    # Some arms change their command at every step; others keep it, and so run into limits and contacts.
    change_rate = np.geomspace(1, 0.02, arms)[:, None]
    for _ in range(steps):
        action = np.where(random.random(q.shape) < change_rate, random.uniform(-1, 1, q.shape), action)
        if style == "computed":
            torque = arm.computed_torque(q, qd, action * arm.speed / 0.1, simulator.period)
        else:
            torque = arm.effort * (np.sign(action) if style == "bang-bang" else action)
        q, qd, touched = simulator.step(q, qd, torque)
        yield q, qd, touched
