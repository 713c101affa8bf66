"""Push, pick and stack with the defaults, on each arm that can: ddpg, and beside it classical."""

import csv
from pathlib import Path

import pybullet_data
from runs import each, options, print_table, train_rows

TASKS = ("push", "pick", "stack")
AGENTS = ("ddpg", "classical")
FROM_INDEX = ("so100", "open_manipulator_x", "widowx_rl_reach", "kinova_gen3_2f85")
WITH_NO_GRIPPER = ("arm3", "kuka")

parser = options(__doc__)
parser.add_argument("--robots", type=Path, help="A folder whose INDEX.tsv has the columns name and entry.")
parser.add_argument("--arms", nargs="+", help="Only these arms.")
parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
parser.add_argument("--agents", nargs="+", default=AGENTS)
parser.add_argument("--randomize", action="store_true", help="Train and score with domain randomisation.")
asked = parser.parse_args()
files = {"panda": "panda", "xarm6": Path(pybullet_data.getDataPath(), "xarm/xarm6_with_gripper.urdf")}
if asked.robots:
    with (asked.robots / "INDEX.tsv").open() as index:
        entries = {row["name"]: asked.robots / row["entry"] for row in csv.DictReader(index, delimiter="\t")}
    files |= {name: entries[name] for name in FROM_INDEX}
files |= {name: name for name in WITH_NO_GRIPPER}
if unknown := set(asked.arms or ()) - files.keys():
    parser.error(f"There is no arm {min(unknown)}; with --robots as given, there are {', '.join(files)}.")

asked.out = asked.out.with_name(asked.out.name + "-randomized" * asked.randomize)
rows = {
    f"{arm}-{task}-{agent}": ["--urdf", str(files[arm]), "--task", task, "--agent", agent]
    + ["--randomize"] * asked.randomize
    for arm in asked.arms or files
    for task in asked.tasks
    for agent in asked.agents
    if task == "push" or arm not in WITH_NO_GRIPPER
}
print_table(
    ["Arm", "Task", "Agent", "Success (%)", "Median error (mm)", "Steps", "Whole command (s)"],
    [
        [
            *name.split("-", 2),
            each(results, "success_rate", ".1f", 100),
            each(results, "median_error_m", ".1f", 1000),
            each(results, "steps", ",d"),
            each(results, "wall_s", ".0f"),
        ]
        for name, results in train_rows(rows, asked).items()
    ],
)
