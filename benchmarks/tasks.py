"""Pose goals, moving goals, obstacles and position control: ddpg and classical with their defaults."""

from runs import each, options, print_table, train_rows

TASKS = {
    "pose-kuka": ["--goal", "pose", "--urdf", "kuka"],
    "pose-xarm6": ["--goal", "pose", "--urdf", "xarm6"],
    "moving": ["--goal", "moving"],
    "obstacles": ["--obstacles", "posts"],
    "position": ["--control", "position"],
}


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
