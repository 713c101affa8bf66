import numpy as np
import pytest

from reacharm.common.errors import InputError
from reacharm.experiments import train
from reacharm.experiments.problems.runner import Runner
from reacharm.experiments.runs.plan import make_plan


@pytest.mark.parametrize("control", ["torque", "computed-torque"])
def test_it_goes_straight_to_every_target_and_holds_still(control):
    plan = make_plan({"agent": "classical", "control": control, "cores": 1})
    with Runner.for_training(plan) as runner:
        played = runner.problem.trajectories(runner.agent, 32)
    assert played.success(0.0005).all()
    assert played.jitter(plan.arm.effort).max() < 1e-4

    moved, whole = played.q - played.q[:, :1], played.q[:, -1:] - played.q[:, :1]
    progress = (moved * whole).sum(axis=2, keepdims=True) / (whole**2).sum(axis=2, keepdims=True)
    assert abs(moved - progress * whole).max() < 0.15  # radians off the line
    assert np.percentile(progress.max(axis=1), 90) < 1.01  # it seldom overshoots
    at_top_speed = (abs(whole[:, 0]) / plan.arm.speed).max(axis=1)
    assert np.median(played.settle_seconds(0.01) - at_top_speed) < 0.25


@pytest.mark.parametrize(
    ("settings", "words"), [({"guidance": "none"}, "--guidance ik"), ({"env": "Pendulum-v1"}, "an arm")]
)
def test_it_refuses_a_task_without_a_joint_goal(tmp_path, settings, words):
    with pytest.raises(InputError, match=words):
        train(tmp_path / "run", agent="classical", cores=1, **settings)
    assert not (tmp_path / "run").exists()
