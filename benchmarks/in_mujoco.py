"""Drive a run's arm in MuJoCo with `policy.torque`, at a 1 ms step and with no speed limits.

Usage: python benchmarks/in_mujoco.py RUN [EPISODES]
"""

import sys
from pathlib import Path

import gymnasium
import mujoco
import numpy as np

from reacharm.experiments import load_policy
from reacharm.experiments.problems.problem import EVALUATION_SEED


def success_rate(run, episodes=1000, vary=None):
    """On the evaluation episodes. The tip and the contacts are MuJoCo's own.

    `vary` may give a range for mass, payload and strength, and a number of steps for delay.
    """
    vary = {"mass": (1, 1), "payload": (0, 0), "strength": (1, 1), "delay": 0} | (vary or {})
    policy = load_policy(run)
    description = policy.arm.description
    spec = mujoco.MjSpec.from_file(str(Path(run, "robot.urdf")))
    spec.compiler.fusestatic = False  # keeps the tip as a body of its own
    spec.option.timestep = 0.001
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1], pos=[0, 0, description.floor])
    # MuJoCo lets a link collide with its parent if that is the fixed base.
    spec.add_exclude(bodyname1=description.joints[0].parent, bodyname2=description.joints[0].child)
    payload = spec.body(description.tip).add_body(name="payload", ipos=[0, 0, 0], explicitinertial=True)
    model = spec.compile()
    model.dof_solimp[:, :2] = 0.9999  # by default, MuJoCo's joint friction lets a joint creep
    masses, inertias = model.body_mass.copy(), model.body_inertia.copy()
    data = mujoco.MjData(model)
    if [model.joint(index).name for index in range(model.njnt)] != policy.joint_names:
        raise ValueError("MuJoCo orders this arm's joints in another way.")

    env, successes = gymnasium.make("reacharm.envs:Reach-v0", arm=policy.arm), 0
    for episode in range(episodes):
        _, start = env.reset(seed=EVALUATION_SEED + episode)
        random = np.random.default_rng(episode)
        factors, strength = (
            random.uniform(*vary["mass"], model.nbody),
            random.uniform(*vary["strength"], model.nv),
        )
        model.body_mass[:], model.body_inertia[:] = factors * masses, factors[:, None] * inertias
        model.body_mass[payload.id] = random.uniform(*vary["payload"])
        mujoco.mj_setConst(model, data)
        mujoco.mj_resetData(model, data)
        data.qpos[:] = start["q"]
        policy.reset()
        distances, touched, torques = [], False, [0.0] * vary["delay"]
        for _ in range(round(env.unwrapped.config.episode_seconds / policy.period)):
            torques.append(policy.torque(data.qpos, data.qvel, start["target"]))
            data.qfrc_applied[:] = strength * torques.pop(0)
            for _ in range(round(policy.period / model.opt.timestep)):
                mujoco.mj_step(model, data)
                touched |= data.ncon > 0
            mujoco.mj_kinematics(model, data)
            distances.append(np.linalg.norm(data.body(description.tip).xpos - start["target"]))
        successes += max(distances[-1 - round(0.5 / policy.period) :]) <= 0.01 and not touched
    return successes / episodes


if __name__ == "__main__":
    print(f"{success_rate(sys.argv[1], *map(int, sys.argv[2:])):.1%}")
