"""Unmodified panda-gym with its sparse reward, by the recipe for any goal env. Needs the bench extra."""

import csv
from pathlib import Path

from runs import each, options, print_table, train_rows

SUCCESS = 0.9
# Steps to 90% of TQC with HER, in the RL Baselines3 Zoo's published training logs.
ZOO_STEPS = {"PandaPush-v3": 167_000, "PandaPickAndPlace-v3": 562_000, "PandaSlide-v3": 823_000}


def first_success(result):
    """The first validation at 90%. Its seconds leave validation out."""
    with Path(result["folder"], "metrics.csv").open() as file:
        row = next((row for row in csv.DictReader(file) if float(row["success_rate"]) >= SUCCESS), None)
    return f"{int(row['steps']):,} in {float(row['seconds']):.0f} s" if row else "never"


parser = options(__doc__, seeds=3)
parser.add_argument("--agent", default="ddpg")
asked = parser.parse_args()
flags = [
    "--agent",
    asked.agent,
    "--stop-at-success",
    "0.95",
]  # a margin, as the evaluation has other episodes
rows = {env: ["--env", f"panda_gym:{env}", *flags] for env in ZOO_STEPS}
print_table(
    [
        "Env",
        "Steps to 90% by validation",
        "Success (%)",
        "Steps",
        "Whole command (s)",
        "The Zoo's steps to 90%",
    ],
    [
        [
            env,
            "; ".join(map(first_success, results)),
            each(results, "success_rate", ".1f", 100),
            each(results, "steps", ","),
            each(results, "wall_s", ".0f"),
            f"{ZOO_STEPS[env]:,}",
        ]
        for env, results in train_rows(rows, asked).items()
    ],
)
