"""Flags, TOML and Python go through one validation, and a mistake gets one line."""

import shlex
import tomllib

import numpy as np
import pytest
from run_helpers import ARM, NETWORK, PENDULUM, ROOT, RUN, TINY, assert_refused, flags, reacharm, tiny_run

from reacharm.agents.config import DDPGConfig
from reacharm.agents.registry import AGENTS
from reacharm.common.errors import InputError
from reacharm.envs.config import TaskConfig
from reacharm.experiments import train
from reacharm.experiments.evaluation.evaluate import EvaluateOptions
from reacharm.experiments.recipes import choosing
from reacharm.experiments.runs.config import RunConfig
from reacharm.experiments.runs.folder import open_run
from reacharm.experiments.runs.own_code import OwnCode
from reacharm.experiments.runs.plan import make_plan
from reacharm.experiments.video.recording import RecordOptions

pytestmark = pytest.mark.usefixtures("no_curves", "one_core")


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def config_file(tmp_path, text):
    (tmp_path / "settings.toml").write_text(text)
    return tmp_path / "settings.toml"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--stpes 3", "did you mean '--steps'?"),
        ("--zzz", "Unknown option '--zzz'. See"),
        ("stray", "Unexpected 'stray'"),
        ("--steps", "expected one argument"),
        ("--steps 0", "run.steps: must be at least 1 and at most 10,000,000,000, but got 0."),
        ("--steps 1.5", "integer"),
        ("--tolerance 10", "must be above 0 and at most 1"),
        ("--tolerance nan", "finite"),
        ("--floor up", "arm.floor: must be a number, 'auto' or 'none'"),
        ("--control torq", "'computed-torque'"),
        ("--agent dpg", "did you mean 'ddpg'?"),
        ("--reward dens", "did you mean 'dense'?"),
        ("--preset clasic", "no preset 'clasic'"),
        ("--home 1 2", "shape (3,)"),
        ("--home -9 0 0", "outside its range of -3 to 3"),
        ("--target 0 0 2.15", "1.000 m out of the arm's reach"),
        ("--target-box -1 -1 0", "task.target_box: has too few values"),
        ("--target 0 0 1 --target-box 0 0 0 1 1 1", "not both"),
        ("--xacro-arg size", "K=V"),
        ("--urdf absent.urdf", "no such file"),
        ("--config absent.toml", "Cannot read absent.toml"),
        ("--replay-size 1e12", "Lower replay_size"),
        ("--batch-size 100000000000", "Lower batch_size"),
        ("--hidden 1000000 1000000", "Make them smaller"),
        ("--device cuda:99", "cannot be used here"),
        ("--agent dqn --noise-scale 1", "dqn would ignore noise_scale, which is for ddpg"),
        ("--loss squared --huber-width 0.5", "would ignore huber_width"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_no_run(arguments, words, tmp_path):
    assert_refused(reacharm("train", *flags(TINY), "--out", "run", *shlex.split(arguments)), words)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--env Pendulm-v1", "`Pendulum`"),
        ("--env a:b:c", "Cannot make the env"),
        ("--env CartPole-v1", "try dqn"),
        ("--env Pendulum-v1 --tolerance 0.1", "would ignore"),
        ("--env Pendulum-v1 --urdf kuka", "would ignore"),
        ("--env Pendulum-v1 --video", "would ignore video"),
        ("--env Pendulum-v1 --max-jitter 0.1", "would ignore max_jitter"),
        ("--env Pendulum-v1 --stop-at-success 0.9", "would ignore stop_at_success"),
        ("--env Pendulum-v1 --hindsight 0.5", "needs goals"),
        ("--env CartPole-v1 --agent dqn --levels 998", "would ignore levels"),
        ("--env FrozenLake-v1 --agent q-learning --bins 998", "would ignore bins"),
        ("--env FrozenLake-v1 --agent q-learning --device cuda", "would ignore device"),
    ],
)
def test_a_setting_that_an_env_would_ignore(arguments, words):
    assert_refused(reacharm("train", *flags(RUN), *arguments.split()), words)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[agent]\nlearning_rte = 1", "did you mean 'learning_rate'?"),
        ("[task]\ntolerence = 1", "did you mean 'tolerance'?"),
        ("[arm.joints.elbow]\nefort = 1", "did you mean 'effort'?"),
        ("[tsak]", "did you mean 'task'?"),
        ("steps = 5", "steps must stand under"),
        ("[agent]\nsteps = 5", "belongs under [run]"),
        ("[run]\nsteps = true", "steps is not a switch"),
        ("[run]\nsteps = 1,000", "line 2"),
        ('[arm]\nurdf = "C:\\Users\\me\\arm.urdf"', "single quotes"),
        ('[arm]\nurdf = "robots\\big.urdf"', "robots\\x08ig.urdf"),
    ],
)
def test_a_mistake_in_a_file(text, words, tmp_path):
    assert_refused(reacharm("train", "--config", config_file(tmp_path, text)), words)


def test_the_three_ways_in_give_one_message(tmp_path):
    with pytest.raises(InputError) as caught:
        train(discount=2)
    assert str(caught.value) == "agent.discount: must be at least 0 and at most 1, but got 2."
    from_file = reacharm("train", "--config", config_file(tmp_path, "[agent]\ndiscount = 2"))
    assert from_file.err == reacharm("train", "--discount", 2).err == f"error: {caught.value}\n"


def test_every_bounded_setting_names_its_range():
    checked = 0
    for model in (RunConfig, TaskConfig, EvaluateOptions, RecordOptions, *(m for m, _ in AGENTS.values())):
        for name in model.model_fields:
            try:
                model.parse({name: -(10**6)})
            except InputError as error:
                if "must be" in str(error):
                    checked += 1
                    assert str(error).startswith((f"{name}: must be at least ", f"{name}: must be above "))
    assert checked > 100


def test_negative_numbers_and_xacro_arguments_reach_the_run(tmp_path):
    urdf = (ROOT / "urdf/arm3.urdf").read_text().replace('effort="8"', 'effort="$(arg elbow)"')
    (tmp_path / "arm.xacro").write_text(urdf.replace('effort="10"', 'effort="$(arg waist)"'))
    config = config_file(tmp_path, "[arm.xacro_args]\nelbow = 5\nwaist = 11\n[task]\ntarget = [0, 0, 1]")
    given = "--urdf arm.xacro --xacro-arg elbow:=9 --home -1 -.5 -1e-1 --floor -0.1 --steps 4e0 --out run"
    given += " --target-box -0.3 -2e-1 0.4 0.3 0.3 0.7"
    outcome = reacharm("train", *flags(TINY), "--config", config, *given.split())
    assert outcome.status == 0 and "learn nothing" in outcome.err
    plan = open_run(tmp_path / "run", OwnCode())
    assert plan.arm.effort.tolist() == [11, 20, 9] and plan.arm.description.floor == -0.1
    assert (plan.config.task.home, plan.config.task.target) == ((-1, -0.5, -0.1), None)
    assert plan.config.task.target_box == ((-0.3, -0.2, 0.4), (0.3, 0.3, 0.7))


def test_a_box_may_be_given_corner_by_corner():
    corners = "--target-box -0.3 -0.3 0.4 --target-box 0.3 0.3 0.7 --steps 4 --out run"
    assert reacharm("train", *flags(TINY), *corners.split()).status == 0


def test_defaults_then_recipes_then_preset_then_file_then_flags(tmp_path, monkeypatch):
    layers = {"RECIPES": "replay_size = 2\nactor_delay = 2", "PRESETS": "actor_delay = 3\nn_steps = 3"}
    for folder, values in layers.items():
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "recipe.toml").write_text(f"[[when]]\n[agent]\n{values}")
        monkeypatch.setattr(choosing, folder, tmp_path / folder)
    file = config_file(tmp_path, "[run]\npreset = 'recipe'\n[agent]\nbatch_size = 4\nn_steps = 4")
    agent = make_plan({"batch_size": 5}, file).config.agent
    assert (agent.replay_size, agent.actor_delay, agent.n_steps, agent.batch_size) == (2, 3, 4, 5)
    assert agent.discount == DDPGConfig().discount


def test_a_config_saved_on_windows(tmp_path):
    (tmp_path / "project/röbots").mkdir(parents=True)
    (tmp_path / "project/röbots/new.urdf").write_bytes((ROOT / "urdf/arm3.urdf").read_bytes())
    text = "[arm]\r\nurdf = 'röbots\\new.urdf'\r\n[run]\r\nsteps = 1e6\r\n"
    (tmp_path / "project/mine.toml").write_bytes(text.encode("utf-8-sig"))
    config = make_plan({}, "project/mine.toml").config
    assert (config.arm.urdf, config.run.steps) == ("project/röbots/new.urdf", 1_000_000)
    (tmp_path / "project/mine.toml").write_bytes(text.encode("utf-16"))
    assert_refused(reacharm("train", "--config", "project/mine.toml"), "save it as UTF-8")


def test_python_takes_numpy_values():
    config = make_plan({"home": np.zeros(3), "target_box": np.eye(3)[:2], "seed": np.int64(3)}).config
    assert (config.task.home, config.task.target_box[1], config.run.seed) == ((0, 0, 0), (0, 1, 0), 3)


@pytest.mark.parametrize("settings", [RUN | NETWORK | ARM | {"seed": 7}, PENDULUM], ids=["arm", "env"])
def test_a_runs_own_config_repeats_it(settings):
    first = tiny_run("first", settings)
    second = tiny_run("second", {"config": first / "config.toml"})
    assert (first / "policy.safetensors").read_bytes() == (second / "policy.safetensors").read_bytes()
    assert tomllib.loads((second / "config.toml").read_text())["record"]["versions"]["torch"]
