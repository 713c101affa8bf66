"""Seconds to 95% success: our DDPG against stable-baselines3 and SBX, one run at a time on two cores."""

import math
from pathlib import Path

from runs import options, print_table
from sbx_agents import SBXDDPG, SBXPPO

from reacharm.experiments import compare
from reacharm.experiments.comparison.tables import as_text

# The quickest peers on arm3, tuned again on the KUKA. Nobody was tuned on the xArm6.
FOR_MANY_JOINTS = sorted(Path(__file__).with_name("peers").glob("*.toml"))
PEERS = ["sb3-ddpg", "sb3-td3", "sb3-sac", "sb3-ppo", SBXDDPG, SBXPPO]
RACES = {
    "arm3": {"agents": ["ddpg", "td3", *PEERS, "classical"]},
    "kuka": {"agents": ["ddpg"], "configs": FOR_MANY_JOINTS, "urdf": "kuka"},
    "xarm6": {"agents": ["ddpg"], "configs": FOR_MANY_JOINTS, "urdf": "xarm6"},
    "dqn": {"agents": ["dqn", "sb3-dqn"]},
    # It is stopped once it has had over 30 times as long as ours needs.
    "stock": {"agents": ["sb3-ddpg:stock"], "seconds": 130, "validate_every": 2000},
}
OURS, NO_PEER = ("ddpg", "dqn"), ("ddpg", "td3", "dqn", "classical")

parser = options(__doc__, seeds=5)
asked = parser.parse_args()
rows = []
for race in asked.only or RACES:
    each_run = {"cores": 2 if asked.jobs == 1 else 1, "validation_episodes": 64, "video": False}
    results = compare(
        **RACES[race], **each_run, seeds=asked.seeds, jobs=asked.jobs, out=asked.out / race
    ).results
    print(as_text(results), end="\n\n", flush=True)
    medians = {
        name: entry["summary"]["seconds_to_95"]["median"] or math.inf
        for name, entry in results["agents"].items()
    }
    ours = next((medians[name] for name in OURS if name in medians), math.nan)
    peer = min(medians.keys() - NO_PEER, key=medians.get)
    rows.append([race, f"{ours:.1f}", peer, f"{medians[peer]:.1f}", f"{medians[peer] / ours:.2f}"])
print_table(["Race", "Ours, median (s)", "Quickest peer", "Its median (s)", "Ratio"], rows)
