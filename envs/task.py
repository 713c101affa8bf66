"""The reach task, written once over a batch of arms. The single and vector envs are faces on it."""

from collections.abc import Mapping, Sequence, Sized
from typing import Any, NamedTuple

import numpy as np

from reacharm.common.arrays import Array, Flags, Floats
from reacharm.common.errors import InputError, unknown_name
from reacharm.common.state import State
from reacharm.envs.checks import checked_target, finite_array, plausible_speeds
from reacharm.envs.config import PERIOD, TaskConfig
from reacharm.envs.controller import Controller, Measurement, Steering
from reacharm.envs.episodes import Episodes
from reacharm.envs.judge import Arrival, Facts, Judge
from reacharm.envs.planning.guide import Guide
from reacharm.envs.plant import Plant, VariedPlant
from reacharm.envs.rewards import Reward
from reacharm.robot.arm import Arm
from reacharm.robot.mechanics.vectors import compiled
from reacharm.robot.simulator import Simulator

RESET_OPTIONS = ("q", "qd", "target", "path")
_TRIES = 30
Info = dict[str, Any]


class Step(NamedTuple):
    observation: Array
    reward: Floats
    terminated: Flags
    truncated: Flags
    info: Info


class ReachTask:
    _STATE: tuple[str, ...] = ("q", "qd", "goal", "torque", "steps", "memory", "path", "route", "profile")

    def __init__(self, arm: Arm, config: TaskConfig, count: int, reward: Reward | None = None) -> None:
        self.arm = arm
        self.controller = controller = Controller(arm, config, count)
        self.judge, self._guide, config = Judge(controller, reward), controller.guide, controller.config
        self._simulator = Simulator(arm, PERIOD, obstacles=[each.shape for each in config.obstacles])
        self._episodes = Episodes(config, self._simulator)
        self._step_limit = round((config.episode_seconds or 0) / PERIOD)
        self._moving, self._varies = config.goal == "moving", config.vary is not None
        self.randoms = [np.random.default_rng() for _ in range(count)]
        self.plant = (
            VariedPlant(arm, config, self.randoms) if self._varies else Plant(self._simulator, config)
        )
        self.q: Floats = np.zeros((count, arm.joint_count))
        self.qd: Floats = np.zeros_like(self.q)
        self.torque: Floats = np.zeros_like(self.q)
        self.goal, self.route, self.profile = self._guide.goal, self._guide.route, self._guide.profile
        self.memory = controller.first_memory(self.q)
        self.path = np.zeros((count, self._step_limit + 1 if self._moving else 0, 3))
        self.steps = np.zeros(count, np.int64)
        if config.target is not None:  # refused now, and not at the first reset
            self._draw(0, np.random.default_rng(0), {})

    def reset(
        self, arms: Sequence[int], options: Sequence[Mapping[str, Any]] | None = None
    ) -> tuple[Array, Info]:
        """Start new episodes for `arms`, each with its options. Returns every arm's observation and info."""
        for index, own in zip(arms, options or [{}] * len(arms), strict=True):
            self._begin(index, own)
        now = self.controller.measure(self.q, self.qd)
        return self._observe(now), self._info(now, self.judge.arrival(now, self.goal))

    def step(self, action: Floats) -> Step:
        """Advance every arm by one period, for finite float64 actions (arms, joints)."""
        controller, plant = self.controller, self.plant
        action = np.minimum(np.maximum(action, -1.0), 1.0)
        command, self.memory = controller.command(action, *plant.sense(self.q, self.qd), self.memory)
        self.q, self.qd, torque, contact = plant.step(self.q, self.qd, command)
        change = _torque_change(torque, self.torque, self.arm.effort, self.steps)
        self.torque, self.steps = torque, self.steps + 1
        self._advance_goals()

        now = controller.measure(self.q, self.qd)
        self.facts = Facts(now, action, change, contact, self.memory)
        verdict = self.judge.judge(self.facts, self.goal)
        info = self._info(now, verdict.arrival)
        info |= {"torque": torque.copy(), "contact": contact}
        if controller.has_servos:
            info["servo_target"] = command
        info |= {f"reward_{name}": term for name, term in verdict.terms.items()}
        truncated = self.steps >= self._step_limit
        return Step(self._observe(now, verdict.steering), verdict.reward, verdict.terminated, truncated, info)

    def get_state(self) -> State:
        arrays = {name: array.copy() for name, array in self._arrays().items()} | self.plant.get_state()
        return arrays | {"randoms": [random.bit_generator.state for random in self.randoms]}

    def set_state(self, state: State) -> None:
        for name, array in self._arrays().items():
            array[:] = state[name]
        self.plant.set_state(state)
        for random, saved in zip(self.randoms, state["randoms"], strict=True):
            random.bit_generator.state = saved

    def close(self) -> None:
        self.plant.close()
        self._simulator.close()

    def _arrays(self) -> dict[str, Array]:
        """The state, less the empty arrays of options that are off."""
        return {name: array for name in self._STATE if (array := getattr(self, name)).size}

    def _begin(self, index: int, options: Mapping[str, Any]) -> None:
        for name in options:
            if name not in RESET_OPTIONS:
                raise InputError(unknown_name("reset option", name, RESET_OPTIONS))
        given = {name: value for name, value in options.items() if value is not None}
        if "path" in given and ("target" in given or not self._moving):
            raise InputError("The option path is for goal moving, and takes the place of target.")
        random = self.randoms[index]
        qd = plausible_speeds("option qd", given["qd"], self.arm) if "qd" in given else 0.0
        q, path = self._draw(index, random, given)
        self.q[index], self.qd[index], self.torque[index], self.steps[index] = q, qd, 0.0, 0
        self.memory[index] = self.controller.first_memory(q[None])[0]
        if self._moving:
            self.path[index] = path[np.arange(self._step_limit + 1).clip(max=len(path) - 1)]
        self.plant.restart(index, q, random)

    def _draw(
        self, index: int, random: np.random.Generator, given: Mapping[str, Any]
    ) -> tuple[Floats, Floats]:
        """A start, and a target for each step, with a route between them. We draw until there is one."""
        episodes, guide, config = self._episodes, self._guide, self.controller.config
        tries_left = 1 if config.target and (config.home or "q" in given) else _TRIES
        is_users = bool(given.keys() & {"target", "path"})
        while True:
            # All are always drawn, so that giving one doesn't change the others.
            q = episodes.start(random)
            path = (
                episodes.path(random, self._step_limit + 1) if self._moving else episodes.target(random)[None]
            )
            if "q" in given:
                q = episodes.checked_start("option q", given["q"])
            if "target" in given:
                path = checked_target(given["target"], path.shape[1])[None]
            if "path" in given:
                path = self._checked_path(given["path"], q)
            if not (guide.guided or is_users or config.obstacles or config.target):
                self.goal[index] = path[0]
                return q, path
            try:
                guide.start(index, q, path[0])
            except InputError:
                if is_users or not (tries_left := tries_left - 1):
                    raise
            else:
                return q, path

    def _checked_path(self, points: Any, q: Floats) -> Floats:
        """A user's target for each step, from the start. The last one stays."""
        samples = len(points) if isinstance(points, Sized) else 0
        if not 0 < samples <= self._step_limit + 1:
            raise InputError(f"The option path takes 1 to {self._step_limit + 1} points, but got {samples}.")
        path, guide = (
            finite_array("option path", points, (samples, 3)),
            Guide(self.arm, self.controller.config),
        )
        for sample, point in enumerate(path):
            try:
                guide.retarget(0, guide.route[0, -1].copy(), point) if sample else guide.start(0, q, point)
            except InputError as error:
                raise InputError(f"At {sample * PERIOD:g} s of the path: {error}") from None
        return path

    def _advance_goals(self) -> None:
        guide, q = self._guide, self.plant.sense(self.q, self.qd)[0]
        if not self._moving:
            guide.advance(q)
            return
        for index, target in enumerate(self.path[np.arange(len(q)), self.steps.clip(max=self._step_limit)]):
            try:
                guide.retarget(index, q[index], target)
            except InputError:  # it has no route just now, so it waits where it was going
                self.goal[index, guide.target], self.goal[index, guide.speeds] = target, 0.0

    def _observe(self, now: Measurement, steering: Steering | None = None) -> Array:
        if self._varies:  # the controller has only what the sensors read
            now, steering = self.controller.measure(*self.plant.sense(now.q, now.qd)), None
        return self.controller.observe(now, self.goal, self.memory, steering)

    def _info(self, now: Measurement, arrival: Arrival) -> Info:
        info = {
            "q": now.q.copy(),
            "qd": now.qd.copy(),
            "tip": now.tip,
            "target": self.goal[:, self._guide.target].copy(),
            "distance": arrival.distance,
            "is_success": arrival.is_success,
        }
        return info if arrival.angle is None else info | {"angle": arrival.angle}


@compiled
def _torque_change(torque: Floats, before: Floats, effort: Floats, steps: Array) -> Floats:
    """As a fraction of the limits. The first torque of an episode has none before it to differ from."""
    change = np.zeros(torque.shape)
    for (arm, joint), value in np.ndenumerate(torque):
        if steps[arm]:
            change[arm, joint] = (value - before[arm, joint]) / effort[joint]
    return change
