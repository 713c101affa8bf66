"""Each of our agents on the arm, with its defaults."""

from runs import each, options, print_table, train_rows

ROWS = {
    "classic": "--preset classic",
    "no-guidance": "--guidance none",
    "sparse": "--guidance none --reward sparse --tolerance 0.02",
    "dqn": "--agent dqn",
    "dqn-kuka": "--agent dqn --urdf kuka",
    "q-learning": "--agent q-learning",
    "td3": "--agent td3",
}

asked = options(__doc__).parse_args()
print_table(
    ["Flags", "Success (%)", "At 2 cm", "At 5 cm", "Median error (mm)", "Steps", "Whole command (s)"],
    [
        [
            f"`{ROWS[name]}`",
            *(each(results, f"success_rate{which}", ".1f", 100) for which in ("", "_2cm", "_5cm")),
            each(results, "median_error_m", ".1f", 1000),
            each(results, "steps", ","),
            each(results, "wall_s", ".0f"),
        ]
        for name, results in train_rows({name: flags.split() for name, flags in ROWS.items()}, asked).items()
    ],
)
