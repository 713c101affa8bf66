"""Any task as a native vector env. Its results don't depend on how many processes share the arms."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from gymnasium.error import ClosedEnvironmentError, ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from reacharm.common.arrays import Array
from reacharm.common.errors import InputError, unknown_name
from reacharm.common.state import State
from reacharm.common.workers import Host, Worker
from reacharm.envs.arguments import read_arguments
from reacharm.envs.batch import Info, Step
from reacharm.envs.checks import finite_array
from reacharm.envs.display import METADATA, Display
from reacharm.envs.shard import Shard


class ArmVectorEnv(VectorEnv[Array, Array, Array]):
    def __init__(
        self,
        num_envs: int = 1,
        workers: int | Sequence[Host] = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        snapshots: bool = False,
        **settings: Any,
    ) -> None:
        """`workers` is how many processes simulate, this one included; or running hosts to borrow."""
        if num_envs < 1 or not (workers if isinstance(workers, Sequence) else workers > 0):
            raise InputError("num_envs and workers must each be at least 1.")
        self.num_envs, self.render_mode = num_envs, render_mode
        names = [mode.value for mode in AutoresetMode]
        if not isinstance(autoreset_mode, AutoresetMode) and autoreset_mode not in names:
            raise InputError(unknown_name("autoreset_mode", autoreset_mode, names))
        mode = AutoresetMode(autoreset_mode)
        definition = read_arguments(settings)
        self.arm, self.config, self.controller = definition.arm, definition.config, definition.controller()
        self.metadata = METADATA | {"autoreset_mode": mode, "render_fps": self.config.rate}
        self._display = Display(self.controller.task, render_mode)

        self._own_hosts: list[Host] = []
        if not isinstance(workers, Sequence):
            workers = self._own_hosts = [Host(), *(Worker() for _ in range(min(workers, num_envs) - 1))]
        hosts = workers[:num_envs]
        bounds = np.linspace(0, num_envs, len(hosts) + 1).astype(int).tolist()
        self._slices = [slice(*ends) for ends in pairwise(bounds)]
        self._shards = [
            host.create(Shard, definition, arms.stop - arms.start, mode, snapshots)
            for host, arms in zip(hosts, self._slices, strict=True)
        ]

        self.single_observation_space = self.controller.observation_space
        self.single_action_space = self.controller.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._reset_entries: set[str] = set()
        self._sent = False

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, Info]:
        """Arm i gets `seed + i`. An option is one value for all arms, or a row for each."""
        count, options = self.num_envs, dict(options or {})
        if seed is None and not self._reset_entries and self.np_random_seed != -1:
            seed = self.np_random_seed  # drawn at random, and there to be read by one who wants a repeat
        if isinstance(seed, int | np.integer):
            super().reset(seed=int(seed))
            seed = range(seed, seed + count)
        elif seed is not None:
            self.np_random = np.random.default_rng()  # which marks the seed as unknown
        seeds = [None] * count if seed is None else list(seed)
        mask = options.pop("reset_mask", np.ones(count, bool))
        rows = {
            name: value if _is_rows(value, 2 if name in ("path", "objects") else 1) else [value] * count
            for name, value in options.items()
        }
        for name, values in (rows | {"seed": seeds, "reset_mask": mask}).items():
            if len(values) != count:
                raise InputError(f"{name} has {len(values)} entries, but there are {count} arms.")
        each = [{name: rows[name][index] for name in rows} for index in range(count)]
        self._send("restart", mask, seeds, each)
        observation, info = self._receive()
        self._reset_entries = set(info)
        self._display.update(info)
        return observation, _with_masks(info, np.array(mask, bool))

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, Info]:
        self.send(actions)
        return self.receive()

    def send(self, actions: Array) -> None:
        """Start a step. The workers simulate while the caller does something else."""
        if not self._reset_entries:
            raise ResetNeeded("Call reset() before step().")
        self._send(
            "advance", finite_array("action", actions, (self.num_envs, self.controller.control.action_size))
        )

    def receive(self) -> Step:
        """Finish the step that `send` started."""
        step = Step(*self._receive())
        restarted, final_info = step.info.pop("restarted"), step.info.pop("final_info", None)
        self._display.update(step.info)
        # An arm that has just begun an episode has only the entries of a reset.
        everyone = np.ones(self.num_envs, bool)
        info = _with_masks(step.info, ~restarted) | {f"_{name}": everyone for name in self._reset_entries}
        if final_info is not None:
            info["_final_obs"] = restarted
            if restarted.any():
                info |= _with_masks({"final_info": _with_masks(final_info, restarted)}, restarted)
        return step._replace(info=info)

    def render(self) -> Any:
        return self._display.pictures()

    def get_state(self) -> State:
        self._send("get_state")
        state: State = self._receive()
        return state

    def set_state(self, state: State) -> None:
        for shard, arms in zip(self._shards, self._slices, strict=True):
            shard.send("set_state", {name: rows[arms] for name, rows in state.items()})
        self._sent = True
        self._receive()

    def close_extras(self, **_: Any) -> None:
        self._display.close()
        for shard in self._shards:
            shard.close()
        for host in self._own_hosts:
            host.close()

    def _send(self, method: str, *per_arm: Any) -> None:
        if self.closed:
            raise ClosedEnvironmentError("This env is closed.")
        if self._sent and method == "advance":
            raise InputError("Call receive() before the next send().")
        self._sent = True
        for shard, arms in zip(self._shards, self._slices, strict=True):
            shard.send(method, *(rows[arms] for rows in per_arm))

    def _receive(self) -> Any:
        if not self._sent:
            raise InputError("Call send() before receive().")
        self._sent = False
        return _join([shard.receive() for shard in self._shards])


def _with_masks(info: Info, arms: Array) -> Info:
    """With Gymnasium's mark, beside each entry, of the arms that it holds for."""
    return info | {f"_{name}": arms for name in info}


def _is_rows(option: Any, dimensions: int) -> bool:
    """Whether it has more dimensions than one arm's option has."""
    if isinstance(option, str) or not np.iterable(option):
        return False
    return dimensions == 0 or any(_is_rows(entry, dimensions - 1) for entry in option)


def _join(parts: list[Any]) -> Any:
    """The shards' results as one."""
    first = parts[0]
    if len(parts) == 1 or first is None:
        return first
    if isinstance(first, np.ndarray):
        return np.concatenate(parts)
    if isinstance(first, dict):
        return {name: _join([part[name] for part in parts]) for name in first}
    if isinstance(first, tuple):
        return tuple(_join(list(column)) for column in zip(*parts, strict=True))
    return [item for part in parts for item in part]
