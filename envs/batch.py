"""Episodes of any task, for a batch of arms. The single and vector envs are faces on it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from reacharm.common.arrays import Array, Flags, Floats
from reacharm.common.errors import InputError, unknown_name
from reacharm.common.state import State
from reacharm.envs.arguments import Definition
from reacharm.envs.checks import plausible_speeds
from reacharm.envs.goal_observation import GoalObserver
from reacharm.envs.measurement import Snapshot
from reacharm.envs.plant import ContactPlant, Plant
from reacharm.envs.rewards import Outcome, find_reward

Info = dict[str, Any]


class Step(NamedTuple):
    observation: Array
    reward: Floats
    terminated: Flags
    truncated: Flags
    info: Info


class Batch:
    def __init__(self, definition: Definition, count: int) -> None:
        self.controller = definition.controller(count)
        self.task, self.config = self.controller.task, definition.config
        self._reward = find_reward(self.config.reward, definition.reward)
        self._goal_observer = GoalObserver(self.controller) if definition.is_goal_env else None
        self.randoms = [np.random.default_rng() for _ in range(count)]
        kind = ContactPlant if self.task.scene.objects or self.task.scene.table else Plant
        self.plant = kind(self.task, definition.simulated_arm or definition.arm, self.randoms)
        self.task.prepare(self.plant.simulator)
        self.torque: Floats = np.zeros_like(self.plant.q)
        self.memory = self.controller.first_memory(self.plant.q)
        self.steps = np.zeros(count, np.int64)

    def reset(self, arms: Sequence[int], options: Sequence[Mapping[str, Any]] = ()) -> tuple[Array, Info]:
        """Start new episodes for `arms`, each with its options. Returns every arm's observation and info."""
        for index, own in zip(arms, options or [{}] * len(arms), strict=True):
            self._begin(index, own)
        still = self.controller.snapshot_at_rest(self.plant.truth)
        still = still._replace(object_scales=self.plant.object_scales, touching=self.plant.touching)
        return self.observe(), self._info(still, self.task.outcome(still, self.task.goal))

    def step(self, action: Floats) -> Step:
        """Advance every arm by one period, for finite float64 actions (arms, size)."""
        controller, plant, task = self.controller, self.plant, self.task
        action = controller.base_action(action, plant.sensed, task.goal)
        command, self.memory = controller.command(action, plant.sensed, self.memory)
        torque, contact, touching, gripped = plant.step(command)
        change = (torque - self.torque) / task.arm.effort
        if np.count_nonzero(self.steps) < len(change):  # an episode's first torque has none to differ from
            change[self.steps == 0] = 0.0
        self.torque, self.steps = torque, self.steps + 1
        task.advance(plant.sensed.q, self.steps)

        done = action, change, contact, touching, gripped
        self.snapshot = Snapshot(plant.truth, *done, plant.object_scales, self.memory)
        outcome = task.outcome(self.snapshot, task.goal)
        terms, info = self._reward(outcome), self._info(self.snapshot, outcome)
        info |= {"torque": torque.copy(), "contact": outcome.contact}
        if task.scene.objects:
            info |= {"touching": outcome.touching.copy(), "gripped": outcome.gripped}
        if controller.control.has_servos:
            info["servo_target"] = command.copy()
        info |= {f"reward_{name}": term for name, term in terms.items()}
        reward = sum(terms.values(), np.zeros(len(action)))
        terminated = info["is_success"] & self.config.terminate_on_success
        return Step(self.observe(), reward, terminated, self.steps >= self.config.step_limit, info)

    def observe(self) -> Any:
        if self._goal_observer is not None:
            return self._goal_observer.observe(self.plant, self.memory)
        return self.controller.observe(self.plant.sensed, self.task.goal, self.memory)

    def state(self) -> dict[str, Array]:
        own = {"torque": self.torque, "steps": self.steps, "memory": self.memory}
        return own | self.task.state() | self.plant.state()

    def get_state(self) -> State:
        arrays = {name: array.copy() for name, array in self.state().items() if array.size}
        return arrays | {"randoms": [random.bit_generator.state for random in self.randoms]}

    def set_state(self, state: State) -> None:
        for name, array in self.state().items():
            if array.size:  # or else it is of an option that is off
                array[:] = state[name]
        self.plant.restore()
        for random, saved in zip(self.randoms, state["randoms"], strict=True):
            random.bit_generator.state = saved

    def close(self) -> None:
        self.plant.simulator.close()

    def _begin(self, index: int, options: Mapping[str, Any]) -> None:
        given = {name: value for name, value in options.items() if value is not None}
        for name in sorted(given.keys() - self.task.reset_options):
            raise InputError(unknown_name("reset option", name, self.task.reset_options))
        qd = plausible_speeds("option qd", given["qd"], self.task.arm) if "qd" in given else 0.0
        episode = self.task.begin(index, self.randoms[index], given)
        self.torque[index], self.steps[index] = 0.0, 0
        self.memory[index] = self.controller.first_memory(episode.q[None])[0]
        self.plant.restart(index, episode.q, qd, episode.objects)

    def _info(self, step: Snapshot, outcome: Outcome) -> Info:
        info = {
            "q": outcome.q.copy(),
            "qd": outcome.qd.copy(),
            "tip": outcome.tip.copy(),
            "target": self.task.target(step, self.task.goal).copy(),
            "distance": outcome.distance,
            "is_success": outcome.is_success,
        }
        if outcome.angle is not None:
            info["angle"] = outcome.angle
        if (conditions := self.task.conditions(outcome)) is not None:
            info["conditions_met"] = conditions
        if self.config.vary and self.config.vary.object_size:
            info["object_scales"] = step.object_scales.copy()
        return info | {"objects": outcome.objects.copy()} if self.task.scene.objects else info
