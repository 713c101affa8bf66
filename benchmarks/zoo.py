"""Our agents on Gymnasium's small tasks, beside the RL Baselines3 Zoo's returns after as many steps."""

from runs import each, options, print_table, train_rows

TASKS = {
    "Pendulum-v1": ("ddpg", 20_000, "-152 ± 94"),
    "CartPole-v1": ("dqn", 50_000, "500"),
    "Acrobot-v1": ("dqn", 100_000, "-77"),
}

rows = {
    env: ["--env", env, "--agent", agent, "--steps", str(steps)] for env, (agent, steps, _) in TASKS.items()
}
print_table(
    ["Env", "Agent", "Steps", "The Zoo's return", "Ours, by seed", "Spread over episodes"],
    [
        [env, *TASKS[env], each(results, "mean_return", ".0f"), each(results, "std_return", ".0f")]
        for env, results in train_rows(rows, options(__doc__, seeds=3).parse_args()).items()
    ],
)
