"""A run that is of no use says so, and why."""

import pytest
from run_helpers import TINY, flags, reacharm

from reacharm.experiments.runs.plan import make_plan
from reacharm.experiments.training.diagnosis import diagnose

FAILED = {"success_rate": 0.1, "success_rate_5cm": 0.2, "contact_rate": 0.0}


def test_train_says_that_it_learned_nothing(tmp_path, no_curves):
    warning = reacharm("train", *flags(TINY), "--out", tmp_path).err.splitlines()[-1]
    assert warning.startswith("warning: this policy fails") and "0.0%" in warning
    assert "only 200 steps" in warning


@pytest.mark.parametrize(
    ("settings", "result", "last_error", "words"),
    [
        ({"warmup_steps": 10**8}, {}, 0.3, "before learning starts"),
        ({}, {}, 0.1, "still improving"),
        ({}, {"success_rate_5cm": 0.9}, 0.3, "within 5 cm"),
        ({"learning_rate": 0.5, "seed": 3}, {}, 0.3, "your own learning_rate;"),
        ({"guidance": "none"}, {}, 0.3, "no guidance"),
        ({}, {"contact_rate": 0.8}, 0.3, "touches something in 80%"),
    ],
)
def test_the_likely_cause(settings, result, last_error, words):
    plan = make_plan(settings)
    rows = [{"steps": 10**7, "median_error_m": error} for error in (0.3, 0.3, last_error)]
    assert words in diagnose(plan, FAILED | result, rows)
    assert diagnose(plan, FAILED | {"success_rate": 0.5}, rows) is None
