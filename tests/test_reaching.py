"""The main job, on half the usual budget: the default agent learns arm3, and works in MuJoCo too."""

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
