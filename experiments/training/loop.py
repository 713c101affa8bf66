"""The one training loop."""

import numpy as np

from reacharm.agents.agent import Agent, TrainingEnvs, Transitions
from reacharm.common.errors import RunError
from reacharm.common.state import State


class Loop:
    def __init__(self, agent: Agent, envs: TrainingEnvs) -> None:
        self.agent, self._envs, self.steps = agent, envs, 0
        self._observations, _ = envs.reset(seed=agent.setup.env_seeds)

    def advance(self) -> int:
        """Step every env once, and give the steps so far. The agent learns while the workers simulate."""
        actions = self.agent.explore(self._observations, self.steps)
        if not np.isfinite(actions).all():
            raise RunError(f"The actions diverged at step {self.steps:,}; try a lower learning_rate.")
        self._envs.send(actions)
        self.agent.learn(self.steps)
        observations, rewards, terminated, truncated, info = self._envs.receive()
        # Where an episode has ended, `observations` already belong to the next one.
        outcome = info["final_obs"], terminated, truncated, info.get("snapshots")
        self.agent.remember(Transitions(self._observations, actions, rewards, *outcome))
        self._observations = observations
        self.steps += len(observations)
        return self.steps

    def get_state(self) -> State:
        parts = {"agent": self.agent.get_state(), "envs": self._envs.get_state()}
        return parts | {"observations": self._observations, "steps": self.steps}

    def set_state(self, state: State) -> None:
        if state["observations"].shape != self._observations.shape:
            raise ValueError(f"its observations have shape {state['observations'].shape}")
        self.agent.set_state(state["agent"])
        self._envs.set_state(state["envs"])
        self._observations, self.steps = state["observations"], int(state["steps"])
