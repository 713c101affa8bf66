"""What helps the classic recipe? One change at a time, each for the same number of steps."""

import gymnasium
import numpy as np
from runs import each, options, print_table, train_rows

from reacharm.envs.rewards import REST_SPEED
from reacharm.experiments import load_policy
from reacharm.experiments.problems.problem import EVALUATION_SEED

CLASSIC = "--preset classic --bfloat16"
PLAIN = f"{CLASSIC} --reward distance"
ROWS = {
    "plain": PLAIN,
    "next-state": f"{PLAIN} --critic-sees-next-state",
    "larger": f"{PLAIN} --hidden 800 600",
    "noisier": f"{PLAIN} --noise-scale 0.4",
    "dense-reward": CLASSIC,
    "ours-no-guidance": "--guidance none",
    "ours": "--agent ddpg",
}


def rest_rate(result, episodes=1000):
    """The share of the evaluation episodes in which the tip comes to rest within 5 cm."""
    policy = load_policy(result["folder"])
    settings = {"arm": policy.arm, "guidance": result["guidance"], "autoreset_mode": "Disabled"}
    envs = gymnasium.make_vec("reacharm.envs:Reach-v0", episodes, **settings)
    observations, _ = envs.reset(seed=EVALUATION_SEED)
    rested, truncated = np.zeros((2, episodes), bool)
    while not truncated.all():
        observations, _, _, truncated, info = envs.step(policy.act(observations))
        tip_speed = np.linalg.norm(policy.arm.tip_state(info["q"], info["qd"])[1], axis=1)
        rested |= (info["distance"] <= 0.05) & (tip_speed < REST_SPEED)
    envs.close()
    return rested.mean()


parser = options(__doc__, seeds=3)
parser.add_argument("--steps", type=int, default=200_000)
asked = parser.parse_args()
budget = f"--steps {asked.steps} --validate-every {asked.steps // 10} --no-video"
print_table(
    [
        "Flags",
        "At rest within 5 cm (%)",
        "Holds 5 cm (%)",
        "Holds 1 cm (%)",
        "Median error (mm)",
        "Jitter (%)",
    ],
    [
        [
            f"`{ROWS[name]}`",
            ", ".join(f"{100 * rest_rate(result):.0f}" for result in results),
            each(results, "success_rate_5cm", ".0f", 100),
            each(results, "success_rate", ".0f", 100),
            each(results, "median_error_m", ".0f", 1000),
            each(results, "jitter", ".1f", 100),
        ]
        for name, results in train_rows(
            {name: f"{ROWS[name]} {budget}".split() for name in ROWS}, asked
        ).items()
    ],
)
