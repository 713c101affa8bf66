"""Episodes made by formula, for drawing."""

import numpy as np

from reacharm.envs.trajectories import Trajectories


def scripted_episodes(arm, starts, goals, seconds=3.0, period=0.02):
    """The arm eases from each of `starts` (episodes, joints) to its goal, in about a second."""
    starts, goals = np.array(starts, float)[:, None], np.array(goals, float)[:, None]
    phase = 9 * period * np.arange(round(seconds / period) + 1)[:, None]
    q = goals + (starts - goals) * (1 + phase) * np.exp(-phase)
    tip = arm.forward_kinematics(q)
    target = np.broadcast_to(arm.forward_kinematics(goals), tip.shape)
    qd = np.gradient(q, period, axis=1)
    contact, distance = np.zeros(q.shape[:2], bool), np.linalg.norm(target - tip, axis=2)
    return Trajectories(period, target, tip, q, qd, arm.gravity_torque(q), contact, distance)
