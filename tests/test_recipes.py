"""Settings that follow from the task, and the named recipes."""

import pytest

from reacharm.agents.config import DDPGConfig
from reacharm.agents.ddpg import DDPG
from reacharm.agents.registry import AGENTS
from reacharm.common.errors import InputError
from reacharm.experiments.recipes import choosing
from reacharm.experiments.runs.config import RunConfig
from reacharm.experiments.runs.config_file import for_agent, read_config_file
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


@pytest.mark.parametrize("task", [{}, {"guidance": "none"}], ids=["guided", "unguided"])
def test_a_users_reward_gets_the_recipe_of_dense_but_is_neither_capped_nor_relabelled(task):
    dense, own = (make_plan(task | {"reward": reward}).config for reward in ("dense", abs))
    assert dense.agent.max_value == 0 and own.run == dense.run
    assert dict(own.agent) == dict(dense.agent) | {"max_value": None, "hindsight": 0}


def test_a_users_agent_gets_its_parents_recipe_and_presets():
    class Mine(DDPG):
        class Config(DDPGConfig):
            extra: int = 1

    for preset in (None, "classic"):
        ours, mine = (make_plan({"agent": agent, "preset": preset}).config for agent in ("ddpg", Mine))
        assert dict(mine.agent) == dict(ours.agent) | {"name": "custom:Mine", "extra": 1}
        assert mine.run == ours.run
    with pytest.raises(InputError, match="it has none"):
        make_plan({"agent": "td3", "preset": "classic"})


def test_recipes_build_on_one_another():
    plan = make_plan({"guidance": "none", "vary": {"delay": 4}})
    assert plan.recipes == ("reach", "reach-randomized", "reach-unguided", "randomized")
    agent, run = plan.config.agent, plan.config.run
    assert (agent.discount, agent.n_steps, run.steps, run.max_jitter) == (0.95, 5, 1_800_000, None)


@pytest.mark.parametrize("path", sorted(choosing.RECIPES.rglob("*.toml")), ids=lambda path: path.stem)
def test_a_recipe_is_valid_for_every_agent(path):
    for model, _ in AGENTS.values():
        tables = for_agent(read_config_file(path), model)
        model.parse(tables["agent"])
        RunConfig.parse(tables["run"])


def test_a_copy_of_a_recipe_is_a_config(tmp_path):
    copy = (choosing.RECIPES / "reach-guided-few-joints.toml").copy_into(tmp_path)
    assert make_plan({}, copy).config.agent == make_plan({}).config.agent
    copy.write_text(copy.read_text().replace("discount = 0.65", "discount = 0.5"))
    assert make_plan({"agent": "td3"}, copy).config.agent.discount == 0.5
    assert make_plan({"agent": "dqn"}, copy).config.agent == make_plan({"agent": "dqn"}).config.agent
    copy.write_text(copy.read_text().replace("discount", "discont"))
    with pytest.raises(InputError, match="did you mean 'discount'"):
        make_plan({}, copy)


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
