"""The arms of a vector env that one process simulates: a batch, with Gymnasium's ways to reset itself."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from reacharm.common.arrays import Array, Floats
from reacharm.envs.arguments import Definition
from reacharm.envs.batch import Batch, Info, Step


class Shard(Batch):
    def __init__(self, definition: Definition, count: int, mode: AutoresetMode, snapshots: bool) -> None:
        """With `snapshots`, each step's info holds what hindsight needs, from before and after the step."""
        super().__init__(definition, count)
        self._mode, self._with_snapshots = mode, snapshots
        self.ended = np.zeros(count, bool)

    def state(self) -> dict[str, Array]:
        return super().state() | {"ended": self.ended}

    def restart(
        self, mask: Sequence[bool], seeds: Sequence[int | None], options: Sequence[Mapping[str, Any]]
    ) -> tuple[Array, Info]:
        arms = np.flatnonzero(mask).tolist()
        for index in arms:
            if seeds[index] is not None:
                self.randoms[index] = np.random.default_rng(seeds[index])
        self.ended[arms] = False
        return self.reset(arms, [options[index] for index in arms])

    def advance(self, action: Floats) -> Step:
        """The info gains `restarted`: which arms began a new episode in this call."""
        # Under NextStep an arm that has ended steps along with the rest, but must draw no sensor noise.
        streams = {index: self.randoms[index].bit_generator.state for index in np.flatnonzero(self.ended)}
        before, memory = self.plant.truth, self.memory
        step = self.step(action)
        if self._with_snapshots:
            moments = self.snapshot._replace(now=before, memory=memory), self.snapshot
            step.info["snapshots"] = np.stack([moment.pack() for moment in moments], axis=1)
        for index, state in streams.items():
            self.randoms[index].bit_generator.state = state

        restarted = self.ended
        if self._mode == AutoresetMode.SAME_STEP:
            restarted = step.terminated | step.truncated
            step = step._replace(info=step.info | {"final_obs": step.observation, "final_info": step.info})
        elif self._mode == AutoresetMode.NEXT_STEP:
            if restarted.any():
                for values in (step.reward, step.terminated, step.truncated, *step.info.values()):
                    values[restarted] = 0
            self.ended = step.terminated | step.truncated
        if restarted.any():
            observation, info = self.reset(np.flatnonzero(restarted).tolist())
            step = step._replace(observation=observation, info=step.info | info)
        step.info["restarted"] = restarted
        return step
