"""Settings that follow from the task, and the named recipes."""

import pytest

from reacharm.common.errors import InputError
from reacharm.experiments.runs.folder import create_run
from reacharm.experiments.runs.plan import make_plan


def test_classic_ddpg_is_the_plain_recipe_on_the_plain_task():
    config = make_plan({"preset": "classic", "urdf": "kuka"}).config
    task, agent = config.task, config.agent
    assert (task.control, task.guidance, task.reward, task.terminate_on_success) == (
        "torque",
        "none",
        "dense",
        True,
    )
    assert (agent.hidden, agent.n_steps, agent.actor_delay, agent.loss) == ((400, 300), 1, 1, "squared")
    assert (agent.noise, agent.noise_spread, agent.final_learning_rate) == ("gaussian", 1, 1)
    assert not any([agent.hindsight, agent.saturation_penalty, agent.smoothness_penalty, agent.bfloat16])
    assert agent.max_value is None


def test_classic_dqn_has_a_flat_head_and_a_frozen_target():
    agent = make_plan({"preset": "classic", "agent": "dqn"}).config.agent
    assert (agent.head, agent.double, agent.dueling, agent.loss) == ("flat", False, False, "squared")
    assert agent.target_rate == 1 and agent.target_interval > 1


def test_a_users_reward_is_neither_capped_nor_relabelled():
    agent = make_plan({"reward": lambda outcome: outcome.distance}).config.agent
    assert (agent.max_value, agent.hindsight) == (None, 0)


@pytest.mark.parametrize(
    "flags",
    [
        *({"preset": "classic"}, {"guidance": "none"}, {"reward": abs}, {"vary": {"delay": 2}}),
        *({"urdf": "kuka"}, {"tip_offset": (0, 0, 0.1)}, {"obstacles": "posts"}),
    ],
)
def test_a_runs_config_cannot_silently_outrank_what_a_flag_would_derive(tmp_path, flags):
    file = create_run(make_plan({}), tmp_path / "run") / "config.toml"
    assert make_plan({"guidance": "ik", "agent": "ddpg", "seed": 3}, file).config.run.seed == 3
    with pytest.raises(InputError, match=f"derived for another {next(iter(flags))}"):
        make_plan(flags, file)
