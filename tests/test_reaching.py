"""The main job, on half the usual budget: the default agent learns arm3, and works in MuJoCo too."""

import pytest
from in_mujoco import success_rate

from reacharm.experiments import train


def test_ddpg_learns_to_reach_and_hold_on_raw_torque(tmp_path):
    budget = {"steps": 80_000, "validate_every": 80_000, "validation_episodes": 8, "evaluation_episodes": 64}
    trained = train(tmp_path / "run", quiet=True, video=False, **budget)
    result = trained.result
    assert (result["control"], result["guidance"]) == ("torque", "ik")
    assert result["success_rate"] > 0.9
    assert result["median_error_m"] < 0.004
    assert result["jitter"] < 0.02
    assert success_rate(trained.folder, episodes=20) >= 0.9


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"agent": "td3", "steps": 14_000}, 0.02),
        ({"agent": "dqn", "steps": 12_000, "hidden": [48, 48], "control": "computed-torque"}, 0.05),
        ({"agent": "sb3-ddpg", "steps": 12_000, "control": "computed-torque"}, 0.05),
    ],
    ids=lambda each: each["agent"] if isinstance(each, dict) else "",
)
def test_the_other_agents_come_near_in_a_few_steps(settings, error, tmp_path, no_curves):
    """An arm that has learned nothing ends over half a metre away."""
    few = {"validate_every": 10**6, "validation_episodes": 1, "evaluation_episodes": 16, "cores": 1}
    result = train(tmp_path, quiet=True, video=False, **few, **settings).result
    assert result["median_error_m"] < error
