"""A run's evaluation episodes through `load_policy` with no measured speeds, and the limits that it kept.

Usage: python benchmarks/limited.py RUN [EPISODES]
"""

import sys
from pathlib import Path

import numpy as np

from reacharm.envs.batch import Batch
from reacharm.experiments import load_policy
from reacharm.experiments.problems.problem import EVALUATION_SEED
from reacharm.experiments.runs.folder import open_run
from reacharm.experiments.runs.own_code import OwnCode


def main(run, episodes=1000):
    policy = load_policy(run)
    env = Batch(open_run(Path(run), OwnCode()).definition, 1)
    plant, task, period = env.plant, env.task, policy.period
    successes, speed, acceleration = 0, 0.0, 0.0
    for episode in range(int(episodes)):
        env.randoms[0] = np.random.default_rng(EVALUATION_SEED + episode)
        target = env.reset([0])[1]["target"][0]
        policy.reset()
        path, errors, touched = [plant.q[0].copy()] * 2, [], False
        for _ in range(task.config.step_limit):
            objects = plant.sensed.objects[0] if task.scene.objects else None
            path.append(policy.joint_targets(plant.sensed.q[0], None, target, objects))
            touched |= plant.step(path[-1][None])[1][0]
            errors.append(np.linalg.norm(task.achieved(plant.truth)[0][0] - target[:3]))
        successes += not touched and max(errors[-round(0.5 / period) - 1 :]) <= task.config.tolerance
        speed = max(speed, abs(np.diff(path, axis=0)).max() / period)
        acceleration = max(acceleration, abs(np.diff(path, 2, axis=0)).max() / period**2)
    print(f"Success {successes} of {episodes}; at most {speed:.9f} rad/s and {acceleration:.9f} rad/s².")


if __name__ == "__main__":
    main(*sys.argv[1:])
