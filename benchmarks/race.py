"""Seconds to 95% success: our agents against stable-baselines3 and SBX."""

import math
from pathlib import Path

from runs import options, print_table
from sbx_agents import SBXPPO

from reacharm.experiments import compare
from reacharm.experiments.comparison.tables import as_text

OURS = ("ddpg", "dqn", "td3", "classical")
ONE_CORE, TWO_CORES = {"cores": 1, "seeds": 3}, {"cores": 2, "seeds": 5}
QUICKEST = {"agents": ["ddpg", "sb3-ddpg"], "configs": [Path(__file__).with_name("SBXDDPG.toml")]}
STOCK = Path(__file__).with_name("stock.toml")
RACES = {
    "others": ONE_CORE | {"agents": ["td3", "sb3-td3", SBXPPO, "classical"]},
    "dqn": ONE_CORE | {"agents": ["dqn", "sb3-dqn"], "seconds": 120},
    "stock": TWO_CORES | {"configs": [STOCK], "seconds": 90, "validate_every": 2000, "seeds": 3},
    "arm3": TWO_CORES | QUICKEST | {"agents": [*QUICKEST["agents"], "sb3-sac", "sb3-ppo"]},
    "kuka": TWO_CORES | QUICKEST | {"urdf": "kuka"},
    "xarm6": TWO_CORES | QUICKEST | {"urdf": "xarm6"},  # on which nobody was tuned
}

asked = options(__doc__, seeds=None).parse_args()
rows = []
for race in asked.only or RACES:
    settings = RACES[race] | {"seeds": asked.seeds or RACES[race]["seeds"], "jobs": asked.jobs}
    results = compare(**settings, validation_episodes=64, video=False, out=asked.out / race).results
    print(as_text(results), end="\n\n", flush=True)
    medians = {
        name: entry["summary"]["seconds_to_95"]["median"] or math.inf
        for name, entry in results["agents"].items()
    }
    if ours := next((medians[name] for name in OURS if name in medians), None):
        peer = min(medians.keys() - OURS, key=medians.get)
        rows.append([race, f"{ours:.1f}", peer, f"{medians[peer]:.1f}", f"{medians[peer] / ours:.2f}"])
print_table(["Race", "Ours, median (s)", "Quickest peer", "Its median (s)", "Ratio"], rows)
