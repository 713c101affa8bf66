"""Pose goals, moving goals, obstacles and position control: ddpg and classical with their defaults."""

import gymnasium
from runs import each, options, print_table, train_rows

from reacharm.experiments.problem import EVALUATION_SEED

TASKS = {
    "pose-kuka": ["--goal", "pose", "--urdf", "kuka"],
    "pose-xarm6": ["--goal", "pose", "--urdf", "xarm6"],
    "moving": ["--goal", "moving"],
    "obstacles": ["--obstacles", "posts"],
    "position": ["--control", "position"],
}


def blocked_shares(episodes=1000):
    """How often the straight move in joint space collides: to the nearest joint goal, and to every one."""
    nearest = every = 0
    with gymnasium.make("reacharm.envs:Reach-v0", obstacles="posts", guidance="none") as env:
        joint_goals = env.unwrapped.task.controller.guide.joint_goals
        for episode in range(episodes):
            _, info = env.reset(seed=EVALUATION_SEED + episode)
            goals = joint_goals.candidates(info["q"], info["target"], known_reachable=True)
            blocked = (not joint_goals.is_clear(info["q"], goal) for goal in goals)
            if next(blocked):
                nearest, every = nearest + 1, every + all(blocked)
    return nearest / episodes, every / episodes


def own_figure(results):
    if "rms_error_m" in results[0]:
        return f"{each(results, 'rms_error_m', '.1f', 1000)} mm RMS"
    if "median_angle_deg" in results[0]:
        return f"{each(results, 'median_angle_deg', '.2f')}°"
    return f"{each(results, 'contact_rate', '.1f', 100)}% touch"


asked = options(__doc__).parse_args()
rows = TASKS | {f"{name}-classical": [*flags, "--agent", "classical"] for name, flags in TASKS.items()}
print_table(
    ["Task", "Success (%)", "Median error (mm)", "Also", "Whole command (s)"],
    [
        [
            name,
            each(results, "success_rate", ".1f", 100),
            each(results, "median_error_m", ".1f", 1000),
            own_figure(results),
            each(results, "wall_s", ".0f"),
        ]
        for name, results in train_rows(rows, asked).items()
    ],
)
if "obstacles" in (asked.only or rows):
    print(
        "\nAmong the posts, the direct move collides in {:.1%}, and all do in {:.1%}.".format(
            *blocked_shares()
        )
    )
