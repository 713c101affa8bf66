"""Runs' policies near the joint limits: how far the tip strays, and how long the slowest call takes.

Usage: python benchmarks/controller.py RUN...   Times are CPU time, so that a busy machine adds nothing.
"""

import sys
import time

import numpy as np
from runs import print_table

from reacharm.experiments import load_policy
from reacharm.robot.simulator import Simulator

TRIALS, STEPS, NOISE = 200, 100, 5e-4


def ways(arm, simulator, random):
    """Configurations (STEPS, joints) within 98% of the ranges. Every second one stands still."""
    lower, upper = arm.inner_range(0.98)
    while True:
        end = random.uniform(lower, upper)
        joint = random.integers(arm.joint_count)
        end[joint] = random.choice([lower[joint], upper[joint]])
        creeping = np.linspace((end + random.normal(0, 0.1, end.shape)).clip(lower, upper), end, STEPS)
        if not simulator.collides(creeping):
            yield from (creeping, np.tile(end, (STEPS, 1)))


def measure(run):
    policy, random = load_policy(run), np.random.default_rng(0)
    arm, simulator, strays, seconds = policy.arm, Simulator(policy.arm), [], []
    for _, way in zip(range(TRIALS), ways(arm, simulator, random), strict=False):
        q, qd, targets = way[:1], np.zeros_like(way[:1]), arm.forward_kinematics(way)
        policy.reset()
        policy.plan(q[0], targets[0])
        for target in targets:
            noisy, started = random.normal(target, NOISE), time.thread_time()
            torque = policy.torque(q[0], qd[0], noisy)
            seconds.append(time.thread_time() - started)
            q, qd, _ = simulator.step(q, qd, torque[None])
            strays.append(np.linalg.norm(arm.forward_kinematics(q[0]) - target))
    figures = max(strays), np.median(seconds), max(seconds)
    return [arm.description.name, *(f"{1000 * figure:.2f}" for figure in figures)]


print_table(["Arm", "Largest error (mm)", "Median call (ms)", "Slowest (ms)"], map(measure, sys.argv[1:]))
