"""Train real arms with the defaults: PyBullet's three, and those listed in ROBOTS/INDEX.tsv."""

import csv
import json
from pathlib import Path

from runs import each, options, print_table, train_rows

NEEDED_FLAGS = {
    "ur5e": ["--xacro-arg", "ur_type=ur5e", "--xacro-arg", "name=ur"],
    "yumi_dual": ["--tip", "gripper_r_base"],
    "abb_irb5400": ["--config", str(Path(__file__).with_name("irb5400.toml"))],
}

parser = options(__doc__)
parser.add_argument("--robots", type=Path, help="A folder whose INDEX.tsv has the columns name and entry.")
parser.add_argument("--randomize", action="store_true", help="Train and score with domain randomisation.")
asked = parser.parse_args()
files = {name: name for name in ("kuka", "panda", "xarm6")}
if asked.robots:
    with (asked.robots / "INDEX.tsv").open() as index:
        files |= {row["name"]: asked.robots / row["entry"] for row in csv.DictReader(index, delimiter="\t")}

more = ["--randomize"] * asked.randomize
asked.out = asked.out.with_name(asked.out.name + "-randomized" * asked.randomize)
rows = {name: ["--urdf", str(file), *NEEDED_FLAGS.get(name, []), *more] for name, file in files.items()}
print_table(
    ["Arm", "Joints", "Repairs", "Success (%)", "Contact (%)", "Median error (mm)", "Whole command (s)"],
    [
        [
            name,
            len(results[0]["jitter_by_joint"]),
            len(json.loads(Path(results[0]["folder"], "robot.json").read_text())["repairs"]),
            each(results, "success_rate", ".1f", 100),
            each(results, "contact_rate", ".1f", 100),
            each(results, "median_error_m", ".1f", 1000),
            each(results, "wall_s", ".0f"),
        ]
        for name, results in train_rows(rows, asked).items()
    ],
)
