"""A run's arm, table and objects in MuJoCo, driven through `joint_targets` and scored by the task's rule."""

from collections import Counter
from pathlib import Path

import mujoco
import numpy as np

from reacharm.common.errors import InputError
from reacharm.envs.trajectories import HOLD_SECONDS
from reacharm.envs.vector import ArmVectorEnv
from reacharm.experiments import load_policy
from reacharm.experiments.problems.problem import EVALUATION_SEED
from reacharm.robot.simulator import FLOOR

TIME_STEP = 0.001
STIFF = {"solref": [0.004, 1.0], "solimp": [0.95, 0.99, 0.001, 0.5, 2.0]}
"""By default, MuJoCo's constraints are so soft that a gripper sinks into a light object."""


class World:
    def __init__(self, run, task):
        self.task, arm = task, task.arm
        spec = mujoco.MjSpec.from_file(str(Path(run, "robot.urdf")))
        spec.compiler.fusestatic = False
        spec.option.timestep, spec.option.integrator = TIME_STEP, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        spec.option.cone, spec.option.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, 10
        add_servos(spec, arm, task.config)
        exclude_false_contacts(spec, arm)
        add_scene(spec, task.scene)
        self.model = model = spec.compile()
        self.data = mujoco.MjData(model)
        model.geom_solref[:], model.geom_solimp[:] = STIFF["solref"], STIFF["solimp"]
        model.dof_solimp[:, :2] = 0.9999  # or else friction lets a joint creep

        self._positions = [model.joint(name).qposadr[0] for name in arm.joint_names]
        self._speeds = [model.joint(name).dofadr[0] for name in arm.joint_names]
        self._objects = [f"object {index}" for index in range(len(task.scene.objects))]
        hand = model.body(arm.bodies.placements[arm.description.tip][0]).id
        is_tool = np.arange(model.nbody) == hand
        for body in range(hand + 1, model.nbody):
            is_tool[body] = is_tool[model.body_parentid[body]]
        is_object = np.isin(np.arange(model.nbody), [model.body(name).id for name in self._objects])
        self._is_tool, self._is_object = is_tool[model.geom_bodyid], is_object[model.geom_bodyid]
        self._is_table = np.arange(model.ngeom) == model.geom("table").id
        self._is_arm = ~self._is_object & ~self._is_table

    def start(self, q, objects):
        arm, data = self.task.arm, self.data
        mujoco.mj_resetData(self.model, data)
        for joint, position in zip(arm.bodies.joints, arm.movable_positions(q), strict=True):
            data.joint(joint.name).qpos = position
        for name, pose in zip(self._objects, objects, strict=True):
            data.joint(name).qpos = pose[[0, 1, 2, 6, 3, 4, 5]]  # MuJoCo's quaternions start with w

    def read(self):
        """q, qd and the objects' poses."""
        poses = np.array([self.data.joint(name).qpos[[0, 1, 2, 4, 5, 6, 3]] for name in self._objects])
        return self.data.qpos[self._positions], self.data.qvel[self._speeds], poses

    def hold(self, targets):
        """One period. Returns whether the arm touched what it must not, and whether it touched an object."""
        self.data.ctrl[:], pairs = targets, []
        for _ in range(round(self.task.config.period / TIME_STEP)):
            mujoco.mj_step(self.model, self.data)
            pairs.append(self.data.contact.geom.copy())
        pairs = np.vstack(pairs)
        one, other = np.vstack([pairs, pairs[:, ::-1]]).T
        is_allowed = self._is_object[other] | (self._is_tool[one] & self._is_table[other])
        return (self._is_arm[one] & ~is_allowed).any(), (self._is_arm[one] & self._is_object[other]).any()


def add_servos(spec, arm, config):
    """PD servos with the run's gains, and each mimic joint tied to its leader."""
    for name, effort, stiffness, damping in zip(
        arm.joint_names, arm.effort, config.servo_stiffness, config.servo_damping, strict=True
    ):
        servo = spec.add_actuator(
            trntype=mujoco.mjtTrn.mjTRN_JOINT, target=name, forcerange=[-effort, effort]
        )
        servo.set_to_position(kp=stiffness, kv=damping)
    for equality in list(spec.equalities):  # newer versions read the mimics themselves
        spec.delete(equality)
    for joint in arm.bodies.joints:
        if mimic := joint.mimic:
            tie = spec.add_equality(
                type=mujoco.mjtEq.mjEQ_JOINT, name1=joint.name, name2=mimic.leader, **STIFF
            )
            tie.data[:5] = mimic.offset, mimic.multiplier, 0, 0, 0


def exclude_false_contacts(spec, arm):
    """Those that the run's robot.json lists, and neighbours, as MuJoCo lets a link touch a fixed parent."""
    links = {body: [] for body in arm.bodies.links}
    for link, (body, _) in arm.bodies.placements.items():
        links[body].append(link)
    links[FLOOR] = ["table"]
    neighbours = [(joint.parent, joint.child) for joint in arm.bodies.joints]
    for one, other in {tuple(sorted(pair)) for pair in [*neighbours, *arm.description.ignored_pairs]}:
        for first in links[one]:
            for second in links[other]:
                spec.add_exclude(bodyname1=first, bodyname2=second)


def add_scene(spec, scene):
    table = spec.worldbody.add_body(name="table", pos=scene.table.origin[:3, 3])
    table.add_geom(name="table", type=mujoco.mjtGeom.mjGEOM_BOX, size=np.divide(scene.table.size, 2))
    for index, thing in enumerate(scene.objects):
        body = spec.worldbody.add_body(name=f"object {index}")
        body.add_freejoint(name=f"object {index}")
        if [shape.kind for shape in thing.shapes] != ["box"]:
            raise ValueError("This benchmark builds only cubes and boxes.")
        geom = body.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=np.divide(thing.size, 2), mass=thing.mass)
        geom.friction[0], geom.priority = thing.friction, 1  # so that the object's own friction acts


def outcomes(run, definition, episodes):
    """How many of the evaluation episodes ended in each way."""
    envs, policy = ArmVectorEnv(episodes, definition=definition), load_policy(run)
    starts, world = envs.reset(seed=EVALUATION_SEED)[1], World(run, envs.controller.task)
    envs.close()
    episodes = zip(starts["q"], starts["target"], starts["objects"], strict=True)
    return Counter(play(world, policy, *start) for start in episodes)


def play(world, policy, q, target, objects):
    task, config = world.task, world.task.config
    world.start(q, objects)
    policy.reset()
    is_right = []
    for _ in range(config.step_limit):
        q, qd, objects = world.read()
        try:
            is_forbidden, is_touching = world.hold(policy.joint_targets(q, qd, target, objects=objects))
        except InputError:
            return "was refused a command"
        if is_forbidden:
            return "touched itself or the table"
        moved, *lower = world.read()[2][:, :3]
        goal = lower[0] + (0, 0, task.object_height) if lower else target
        is_right.append(np.linalg.norm(moved - goal) <= config.tolerance and not (lower and is_touching))
    return "succeeded" if all(is_right[-1 - round(HOLD_SECONDS / config.period) :]) else "missed"
