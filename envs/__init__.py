"""The reach task as Gymnasium envs. Importing this registers `Reach-v0` and `ReachGoal-v0`."""

import gymnasium

gymnasium.register(
    "Reach-v0",
    entry_point="reacharm.envs.single:ReachEnv",
    vector_entry_point="reacharm.envs.vector:ReachVectorEnv",
)
gymnasium.register("ReachGoal-v0", entry_point="reacharm.envs.goal_env:ReachGoalEnv")
