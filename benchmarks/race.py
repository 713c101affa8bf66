"""Seconds to 95% success: our DDPG against stable-baselines3 and SBX, one run at a time on two cores."""

import math
from pathlib import Path

from runs import options, print_table
from sbx_agents import SBXDDPG, SBXPPO

from reacharm.experiments import compare
from reacharm.experiments.comparison.tables import as_text

# The quickest peer, tuned again on the KUKA. Nobody was tuned on the xArm6.
FOR_MANY_JOINTS = Path(__file__).with_name("sb3-ddpg-kuka.toml")
PEERS = ["sb3-ddpg", "sb3-td3", "sb3-sac", "sb3-ppo", SBXDDPG, SBXPPO]
RACES = {
    "arm3": {"agents": ["ddpg", "td3", *PEERS, "classical"]},
    "kuka": {"agents": ["ddpg"], "configs": [FOR_MANY_JOINTS], "urdf": "kuka"},
    "xarm6": {"agents": ["ddpg"], "configs": [FOR_MANY_JOINTS], "urdf": "xarm6"},
    "dqn": {"agents": ["dqn", "sb3-dqn"], "cores": 1, "seconds": 120},
    # One env leaves it no use for a second core. It is stopped long after 30 times our time, and three
    # seeds that never get there settle the median of five.
    "stock": {"agents": ["sb3-ddpg:stock"], "cores": 1, "seconds": 180, "validate_every": 4000, "seeds": 3},
}
OURS, NO_PEER = ("ddpg", "dqn"), ("ddpg", "td3", "dqn", "classical")

parser = options(__doc__, seeds=5)
asked = parser.parse_args()
rows = []
for race in asked.only or RACES:
    usual = {"seeds": asked.seeds, "jobs": asked.jobs, "cores": 2, "validation_episodes": 64, "video": False}
    results = compare(**usual | RACES[race], out=asked.out / race).results
    print(as_text(results), end="\n\n", flush=True)
    medians = {
        name: entry["summary"]["seconds_to_95"]["median"] or math.inf
        for name, entry in results["agents"].items()
    }
    ours = next((medians[name] for name in OURS if name in medians), math.nan)
    peer = min(medians.keys() - NO_PEER, key=medians.get)
    rows.append([race, f"{ours:.1f}", peer, f"{medians[peer]:.1f}", f"{medians[peer] / ours:.2f}"])
print_table(["Race", "Ours, median (s)", "Quickest peer", "Its median (s)", "Ratio"], rows)
