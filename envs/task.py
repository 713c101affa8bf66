"""The reach task, written once over a batch of arms. The single and vector envs are faces on it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from reacharm.common.arrays import Array, Flags, Floats
from reacharm.common.errors import InputError, unknown_name
from reacharm.common.state import State
from reacharm.envs.checks import finite_array, pose_within_limits
from reacharm.envs.config import PERIOD, TaskConfig
from reacharm.envs.controller import Controller, Measurement
from reacharm.envs.episodes import Episodes
from reacharm.envs.judge import Facts, Judge
from reacharm.envs.rewards import Reward
from reacharm.robot.arm import Arm

RESET_OPTIONS = ("q", "qd", "target")
Info = dict[str, Any]


class Step(NamedTuple):
    observation: Array
    reward: Floats
    terminated: Flags
    truncated: Flags
    info: Info


class ReachTask:
    _STATE: tuple[str, ...] = ("q", "qd", "goal", "torque", "steps")

    def __init__(self, arm: Arm, config: TaskConfig, count: int, reward: Reward | None = None) -> None:
        self.arm = arm
        self.controller = controller = Controller(arm, config)
        self.judge = Judge(controller, reward)
        self._episodes = Episodes(config, controller.simulator, controller.joint_goals)
        self._step_limit = round((controller.config.episode_seconds or 0) / PERIOD)
        self.randoms = [np.random.default_rng() for _ in range(count)]
        self.q: Floats = np.zeros((count, arm.joint_count))
        self.qd: Floats = np.zeros_like(self.q)
        self.torque: Floats = np.zeros_like(self.q)
        self.goal = np.zeros((count, controller.goal_size))
        self.steps = np.zeros(count, np.int64)

    def reset(
        self, arms: Sequence[int], options: Sequence[Mapping[str, Any]] | None = None
    ) -> tuple[Array, Info]:
        """Start new episodes for `arms`, each with its options. Returns every arm's observation and info."""
        for index, own in zip(arms, options or [{}] * len(arms), strict=True):
            self.q[index], self.qd[index], self.goal[index] = self._draw(self.randoms[index], own)
            self.torque[index], self.steps[index] = 0.0, 0
        now = self.controller.measure(self.q, self.qd)
        return self.controller.observe(now, self.goal), self._info(now, *self.judge.arrival(now, self.goal))

    def step(self, action: Floats) -> Step:
        """Advance every arm by one period, for finite float64 actions (arms, joints)."""
        controller = self.controller
        action = np.minimum(np.maximum(action, -1.0), 1.0)
        torque = controller.command(action, self.q, self.qd)
        self.q, self.qd, contact = controller.simulator.step(self.q, self.qd, torque)
        # The first torque of an episode has none before it to differ from.
        change = (torque - self.torque) / self.arm.effort * (self.steps > 0)[:, None]
        self.torque = torque
        self.steps += 1

        now = controller.measure(self.q, self.qd)
        self.facts = Facts(now, action, change, contact)
        verdict = self.judge.judge(self.facts, self.goal)
        info = self._info(now, verdict.distance, verdict.is_success)
        info |= {"torque": torque.copy(), "contact": contact}
        info |= {f"reward_{name}": term for name, term in verdict.terms.items()}
        truncated = self.steps >= self._step_limit
        return Step(controller.observe(now, self.goal), verdict.reward, verdict.terminated, truncated, info)

    def get_state(self) -> State:
        arrays = {name: getattr(self, name).copy() for name in self._STATE}
        return arrays | {"randoms": [random.bit_generator.state for random in self.randoms]}

    def set_state(self, state: State) -> None:
        for name in self._STATE:
            getattr(self, name)[:] = state[name]
        for random, saved in zip(self.randoms, state["randoms"], strict=True):
            random.bit_generator.state = saved

    def close(self) -> None:
        self.controller.close()

    def _draw(self, random: np.random.Generator, options: Mapping[str, Any]) -> tuple[Floats, Floats, Floats]:
        for name in options:
            if name not in RESET_OPTIONS:
                raise InputError(unknown_name("reset option", name, RESET_OPTIONS))
        given = {name: value for name, value in options.items() if value is not None}
        # Both are always drawn, so that giving one doesn't change the other.
        q, target = self._episodes.start(random), self._episodes.target(random)
        if "q" in given:
            q = pose_within_limits("option q", given["q"], self.arm)
        qd = finite_array("option qd", given["qd"], q.shape) if "qd" in given else np.zeros_like(q)
        if "target" in given:
            target = finite_array("target", given["target"], (3,))
        return q, qd, self.controller.goal_for(q, target, known_reachable="target" not in given)

    def _info(self, now: Measurement, distance: Floats, is_success: Flags) -> Info:
        return {
            "q": now.q.copy(),
            "qd": now.qd.copy(),
            "tip": now.tip,
            "target": self.goal[:, :3].copy(),
            "distance": distance,
            "is_success": is_success,
        }
