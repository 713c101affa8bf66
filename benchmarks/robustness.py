"""Policies on arms that differ from their file: arm3 under torque, and the SO-100 under position control."""

from in_mujoco import success_rate
from runs import options, print_table, train_rows

from reacharm.experiments import evaluate

OFF_MODEL = {"mass": (0.8, 1.2), "payload": (0, 0.3), "strength": (0.9, 1.1), "delay": 1}
LOADED = {"payload": 0.02, "friction": 0.05}
# The gains are the best of a grid, on validation episodes of the varied arm.
CLASSICAL = ["--agent", "classical"]
ARM3 = {
    "randomized": ["--randomize"],
    "plain": [],
    "classical": CLASSICAL,
    "classical-gentle": [*CLASSICAL, "--speed-gain", "0.5", "--stiffness", "0.5"],
    "classical-integral": [*CLASSICAL, "--speed-gain", "0.45", "--stiffness", "0.25", "--integral", "4"],
}
SO100 = {
    "so100": ["--control", "position"],
    "so100-randomized": ["--control", "position", "--randomize"],
    "so100-classical": ["--control", "position", *CLASSICAL],
    "so100-classical-integral": ["--control", "position", *CLASSICAL, "--integral", "2"],
}


def cell(results, measure):
    return ", ".join(f"{100 * measure(result['folder']):.1f}" for result in results)


def in_pybullet(vary):
    return lambda folder: evaluate(folder, vary=vary)["success_rate"]


def table(rows, measures):
    trained = train_rows({name: [*flags, "--no-video"] for name, flags in rows.items()}, asked)
    cells = [
        [name, *(cell(results, each) for each in measures.values())] for name, results in trained.items()
    ]
    print_table(["Success (%)", *measures], cells)


parser = options(__doc__)
parser.add_argument("--so100", help="The SO-100's URDF file.")
asked = parser.parse_args()
table(
    ARM3,
    {
        "Exact": in_pybullet({}),
        "Varied": in_pybullet(OFF_MODEL),
        "Varied, all motors 10% weak": in_pybullet(OFF_MODEL | {"strength": 0.9}),
        "Varied, all motors 10% strong": in_pybullet(OFF_MODEL | {"strength": 1.1}),
        "Varied, in MuJoCo": lambda folder: success_rate(folder, vary=OFF_MODEL),
    },
)
if asked.so100:
    rows = {name: ["--urdf", asked.so100, *flags] for name, flags in SO100.items()}
    table(rows, {"Exact": in_pybullet({}), "20 g and 0.05 N·m": in_pybullet(LOADED)})
