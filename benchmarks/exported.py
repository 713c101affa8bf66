"""Drive a run's arm in MuJoCo from its ONNX file, as the example does, beside `load_policy`.

Usage: python benchmarks/exported.py RUN [EPISODES]
"""

import runpy
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

from reacharm.envs.obstacles import Obstacle
from reacharm.experiments import export, load_policy
from reacharm.robot.simulator import Simulator

Robot = runpy.run_path(str(Path(__file__).parents[1] / "examples/drive_in_mujoco.py"))["Robot"]


def largest_difference(robot, policy, moves, steps=150):
    """As a part of the effort limit. The file drives, and each side keeps its own memory.

    A move is a start pose and a pose that gives the target. A moving target swings about that.
    """
    facts, data, arm, largest = robot.facts, robot.data, policy.arm, 0.0
    ask = policy.joint_targets if facts["control"] == "position" else policy.torque
    # A servo turns a difference in its target into one in torque.
    weight = np.array(facts.get("servo_stiffness", 1.0)) / facts["effort"]
    for start, end in moves:
        data.qpos[:], data.qvel[:], robot.memory = start, 0.0, None
        policy.reset()
        for step in range(steps):
            pose = end + (facts["goal"] == "moving") * 0.05 * np.sin(2 * step * policy.period)
            target = arm.forward_kinematics(pose)
            if facts["goal"] == "pose":
                target = np.append(target, arm.tip_orientation(pose))
            before, expected = policy.joint_goal, ask(data.qpos, data.qvel, target)
            speed = 0.0 if before is None else (policy.joint_goal - before) / policy.period
            limit = np.array(facts["cruising_speed"])
            command = robot.command(target, policy.joint_goal, np.clip(speed, -limit, limit))
            largest = np.maximum(largest, (weight * abs(command - expected)).max())
            robot.hold(command)
    return largest


def free_moves(arm, count, obstacles=()):
    """Pairs of poses (count, 2, joints) that touch nothing."""
    shapes = [Obstacle(**obstacle).shape for obstacle in obstacles]
    with closing(Simulator(arm, 0.02, obstacles=shapes)) as simulator:
        poses = np.random.default_rng(0).uniform(*arm.inner_range(0.8), (100 * count, arm.joint_count))
        free = (pose for pose in poses if not simulator.collides(pose[None]))
        return np.array([[next(free), next(free)] for _ in range(count)])


def main(run, episodes=20):
    policy = load_policy(run)
    with tempfile.TemporaryDirectory() as folder:
        robot = Robot(export(run, Path(folder, "policy.onnx"), force=True), Path(run, "robot.urdf"))
    moves = free_moves(policy.arm, int(episodes), robot.facts.get("obstacles", ()))
    print(f"{largest_difference(robot, policy, moves):.1e}")


if __name__ == "__main__":
    main(*sys.argv[1:])
