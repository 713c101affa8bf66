"""The tasks as Gymnasium envs. Importing this registers `Reach-v0`, `ReachGoal-v0` and the like."""

import gymnasium

for _name in ("Reach", "Push", "Pick", "Stack"):
    gymnasium.register(
        f"{_name}-v0",
        entry_point="reacharm.envs.single:ArmEnv",
        vector_entry_point="reacharm.envs.vector:ArmVectorEnv",
        kwargs={"task": _name.lower()},
    )
    gymnasium.register(f"{_name}Goal-v0", "reacharm.envs.goal_env:GoalEnv", kwargs={"task": _name.lower()})
