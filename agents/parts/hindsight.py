"""Hindsight relabelling: a miss is a lesson in reaching the place where the arm ended up."""

from typing import Protocol

import numpy as np

from reacharm.common.arrays import Array, Flags


class Goals(Protocol):
    """What relabelling asks of an env. `snapshots` (rows, width) is its own record of a moment."""

    def achieved(self, snapshots: Array) -> Array:
        """The goal (rows, any width) that was met at that moment."""

    def observe(self, snapshots: Array, goal: Array) -> Array:
        """What the observation would have been, had this been the goal."""

    def action(self, snapshots: Array, goal: Array) -> Array | None:
        """The action that would have done the same; None if what an action does is the same for all goals."""

    def score(self, snapshots: Array, goal: Array) -> tuple[Array, Flags]:
        """What the reward and the terminated flag of the step that led there would have been."""


def relabel(goals: Goals, before: Array, after: Array, later: Array) -> tuple[Array, Array, Array, Flags]:
    """Score windows of steps again, as if their goal had been what was achieved `later` (rows, width).

    `before` (rows, width) is the moment before each window, and `after` (rows, steps, width) follows
    each of its steps. Returns the first observation, the goal, and each step's reward and terminated flag.
    """
    rows, steps, width = after.shape
    goal = goals.achieved(later)
    rewards, terminated = goals.score(after.reshape(-1, width), goal.repeat(steps, axis=0))
    return goals.observe(before, goal), goal, rewards.reshape(rows, steps), terminated.reshape(rows, steps)


def moved_on(goals: Goals, episode: Array) -> Flags:
    """Which steps of an episode's snapshots (steps, 2, width) began short of what it achieved in the end.

    The reward is the measure, so this needs no units. Relabelling any other step gives a goal for free.
    """
    moments = np.concatenate([episode[:, 0], episode[-1:, 1]])
    rewards, _ = goals.score(moments, goals.achieved(moments[-1:]).repeat(len(moments), axis=0))
    return np.asarray(rewards[:-1] < rewards[-1] - 1e-3)  # a resting object still trembles
