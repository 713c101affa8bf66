"""`reacharm train` with its defaults, seed by seed, and each policy again in MuJoCo."""

from in_mujoco import success_rate
from runs import options, print_table, train_rows

(results,) = train_rows({"default": []}, options(__doc__, seeds=5).parse_args()).values()
print_table(
    ["Seed", "Success", "Median error", "Jitter", "In MuJoCo", "Steps", "Whole command", "Memory"],
    [
        [
            seed,
            f"{result['success_rate']:.1%}",
            f"{1000 * result['median_error_m']:.1f} mm",
            f"{result['jitter']:.2%}",
            f"{success_rate(result['folder']):.1%}",
            f"{result['steps']:,}",
            f"{result['wall_s']:.0f} s",
            f"{result['peak_gb']:.2f} GB",
        ]
        for seed, result in enumerate(results)
    ],
)
