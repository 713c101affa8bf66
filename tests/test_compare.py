import csv
import json
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from reacharm.agents.agent import Agent
from reacharm.common.errors import InputError, RunError
from reacharm.common.state import save_state
from reacharm.experiments import compare
from reacharm.experiments.comparison import charts, entries, tables
from reacharm.experiments.comparison.same_task import scored_task
from reacharm.experiments.comparison.summary import interquartile_mean
from reacharm.experiments.evaluation.results import write_csv
from reacharm.experiments.jobs import timed_run
from reacharm.experiments.problems.arm_problem import ArmProblem
from reacharm.experiments.runs.folder import kept_policy, read_metrics
from reacharm.experiments.runs.plan import make_plan

ODD_NAME = "=1+$a_b$ <img src=x> & 50%"
SMALL = {"steps": 64, "validate_every": 32, "validation_episodes": 2, "evaluation_episodes": 4}
SMALL |= {"episode_seconds": 1.6, "seeds": 1, "quiet": True}


def own_agent(name, broken_while):
    class Limp(Agent):
        def act(self, observations):
            return np.zeros((len(observations), 3))

        def explore(self, observations, steps):
            if broken_while.exists():
                raise RunError("It <b>broke</b>.")
            return self.act(observations)

        def remember(self, transitions):
            pass

        def get_policy(self):
            return {}

        def set_policy(self, policy):
            pass

    Limp.__name__ = name
    return Limp


@pytest.fixture(scope="module")
def race(tmp_path_factory):
    """A race in which a user's agent fails, and the same race again once that is mended."""
    root = tmp_path_factory.mktemp("race")
    config, broken, out = root / f"{ODD_NAME}.toml", root / "broken", root / "out"
    config.write_text('[agent]\nname = "classical"\n')
    arguments = {"agents": [own_agent("Limp", broken)], "configs": [config], "out": out} | SMALL
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tempfile, "tempdir", str(root))  # core locks of its own
        broken.touch()
        first = compare(**arguments, video=False).results
        first_page = (out / "report.html").read_text()
        broken.unlink()
        patch.setattr("reacharm.experiments.comparison.report.FILMED_EPISODES", 1)
        second = compare(**arguments).results
    return SimpleNamespace(out=out, arguments=arguments, first=first, first_page=first_page, second=second)


def test_a_failed_run_loses_no_other_and_only_it_is_run_again(race):
    assert race.first["agents"]["Limp"]["failures"] == {"0": "It <b>broke</b>."}
    assert "It &lt;b&gt;broke" in race.first_page
    assert race.second["agents"]["Limp"]["seeds"] == [0]
    assert not race.second["agents"]["Limp"]["failures"]
    assert race.second["agents"][ODD_NAME] == race.first["agents"][ODD_NAME]  # to the millisecond


def test_results_hold_each_seeds_success_and_time(race):
    agents = json.loads((race.out / "results.json").read_text())["agents"]
    assert (agents["Limp"]["success_rate"], agents["Limp"]["seconds_to_95"]) == ([0.0], [None])
    assert agents["Limp"]["steps"] == [64]
    assert agents[ODD_NAME]["success_rate"] == [1.0]
    assert agents[ODD_NAME]["seconds_to_95"] == [
        read_metrics(race.out / agents[ODD_NAME]["runs"][0])[0]["seconds"]
    ]
    assert "never" in tables.as_text(race.second).splitlines()[2]


def test_the_report_stands_alone_and_names_stay_text(race):
    page = (race.out / "report.html").read_text()
    assert "<img src=x>" not in page and "&lt;img src=x&gt; &amp; 50%" in page
    assert page.count('src="') == page.count('src="data:') == 4
    assert all(
        (race.out / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        for name in ("curves", "returns", "outcomes")
    )
    with (race.out / "table.csv").open(newline="") as file:
        assert [row["agent"] for row in csv.DictReader(file)] == ["Limp", f"'{ODD_NAME}"]
    latex = r"{=1+\$a\_b\$ \textless{}img src=x\textgreater{} \& 50\%} & "
    assert latex in (race.out / "table.tex").read_text()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"steps": 96}, "trained with steps = 64, not 96"),
        ({"tolerance": 0.02}, "different tasks cannot be ranked: tolerance"),
        ({"joints": {"elbow": {"effort": 9.0}}}, "different tasks cannot be ranked: arm_checksum"),
        ({"agents": ["ddpg", "ddpg"]}, "Two entries"),
        ({"matched": True}, "Limp is neither"),
        ({"learning_rate": 0.1}, "Unknown setting"),
    ],
)
def test_another_race_is_not_mixed_in(race, change, words):
    before = (race.out / "results.json").read_bytes()
    with pytest.raises(InputError, match=words):
        compare(**race.arguments | change)
    assert (race.out / "results.json").read_bytes() == before


def test_the_caption_names_the_tasks_options():
    task = scored_task(make_plan({"urdf": "kuka", "goal": "pose", "obstacles": "posts", "randomize": True}))
    caption = tables.caption({"task": task, "conditions": None})
    assert caption.endswith(
        "ik guidance · pose goal · obstacles · randomised · 1,000 episodes at 10 mm and 5°"
    )


def test_the_report_has_returns_the_task_in_words_and_tuning_budgets(race):
    limp, page = race.second["agents"]["Limp"], (race.out / "report.html").read_text()
    assert limp["curves"][0]["episode_return"] == [
        row["episode_return"] for row in read_metrics(Path(limp["runs"][0]))
    ]
    for words in (
        "Reach a point and hold still",
        "lasts 1.6 s",
        "within 10 mm",
        "the same 4 episodes",
        "Not stated",
    ):
        assert words in page


def test_a_curve_is_the_interquartile_mean_of_its_seeds_within_its_interval(race):
    seeds = [{"steps": [0, 10], "seconds": [1, 2], "running_return": [0, end]} for end in (-90, 1, 2, 6, 50)]
    results = race.second | {"agents": {"a": race.second["agents"]["Limp"] | {"training_curves": seeds}}}
    *_, against_steps, _ = charts.returns(results).axes
    assert against_steps.lines[0].get_ydata()[[0, -1]].tolist() == [0, 3]
    band = against_steps.collections[0].get_paths()[0].vertices[:, 1]
    assert -90 <= band.min() < 0 and 3 < band.max() <= 50


def test_a_budget_is_stated_only_for_what_was_searched(tmp_path):
    assert entries.from_agent("sb3-ddpg", {}).tuning.startswith("128 trials")
    assert entries.from_agent("sb3-ddpg", {"guidance": "none"}).tuning == "Not stated"
    assert entries.from_agent("td3", {}).tuning == "Not stated"
    assert entries.from_agent("sb3-ddpg:stock", {}).tuning.startswith("Untuned")
    (file := tmp_path / "tuned.toml").write_text("# Trial 3, the best of 12 by reacharm tune.\n")
    assert "12 trials" in entries.from_file(file, {}).tuning


def test_a_variant_differs_in_its_settings_alone(tmp_path):
    usual = dict(entries.from_agent("ddpg", {}).plan.config.agent)
    changes = {"hidden": (8, 4), "n_steps": 3, "loss": "squared", "max_value": None, "layer_norm": True}
    typed = entries.from_agent(
        "ddpg,hidden=[8, 4], n-steps=3,loss=squared,max_value=none,layer_norm=true", {}
    )
    assert dict(typed.plan.config.agent) == usual | changes != usual
    assert entries.from_agent(("ddpg", changes), {}).plan.config == typed.plan.config

    (code := tmp_path / "a,b.py").write_text("from reacharm.agents.td3 import TD3\nclass Mine(TD3): pass\n")
    own = entries.from_agent(f"{code}:Mine,discount=0.5", {})
    assert (own.name, own.plan.config.agent.discount) == ("Mine,discount=0.5", 0.5)


@pytest.mark.parametrize(
    ("variant", "words"),
    [
        ("ddpg,hindsigth=0", "In ddpg,hindsigth=0: Unknown setting 'hindsigth': did you mean 'hindsight'"),
        ("ddpg,dqn", "AGENT,SETTING=VALUE"),
        ("n_steps=3", "AGENT,SETTING=VALUE"),
        ("ddpg,discount=2", "discount: must be"),
        ("ddpg,discount=none", "discount cannot be none"),
        ("ddpg,seed=3", "The race sets seed for all"),
        ("ddpg,guidance=none", "different tasks cannot be ranked"),
    ],
)
def test_a_wrong_variant_is_refused_before_any_run(variant, words, tmp_path):
    with pytest.raises(InputError, match=words):
        compare(["ddpg", variant], out=tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_a_folder_that_is_no_comparison_is_refused(tmp_path):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(InputError, match="not a comparison"):
        compare("classical", out=tmp_path)


def test_finished_runs_are_grouped_by_seed_and_must_share_a_task(race, tmp_path):
    def copy(name, old="", new=""):
        folder = shutil.copytree(race.second["agents"][ODD_NAME]["runs"][0], tmp_path / name)
        (folder / "config.toml").write_text((folder / "config.toml").read_text().replace(old, new))
        (folder / "timing.json").unlink()
        return folder

    runs = [copy("a"), copy("b", "seed = 0", "seed = 7")]
    results = compare(runs=runs, out=tmp_path / "out", video=False, quiet=True).results
    assert {name: entry["seeds"] for name, entry in results["agents"].items()} == {"a": [0, 7]}
    assert tables.cells(results)[1][:4] == ["a", "2", "100.0", "n/a"]
    with pytest.raises(InputError, match="different tasks"):
        compare(runs=[*runs, copy("c", "tolerance = 0.01", "tolerance = 0.05")], out=tmp_path / "other")


def test_time_to_95_goes_by_evaluation_and_plays_no_more_than_it_must(tmp_path, monkeypatch):
    # Each checkpoint's validation, and its misses in each of ten rounds of ten evaluation episodes.
    validation = [0.5, 1.0, 1.0, 0.9, 1.0]
    misses = [[0] * 10, [6] + [0] * 9, [0] * 9 + [6], [0] * 9 + [5], [0] * 10]
    write_csv(tmp_path / "metrics.csv", {"steps": np.arange(5), "success_rate": np.array(validation)})
    for steps in range(5):
        save_state(kept_policy(tmp_path, steps), {"steps": steps})
    policy, rounds = {}, []

    class Scripted(ArmProblem):
        def __init__(self):
            self.tolerance = 0.01

        def play(self, agent, seed, episodes):
            for missed in misses[policy["steps"]]:
                rounds.append(policy["steps"])
                success = np.arange(10) >= missed
                yield SimpleNamespace(trajectories=SimpleNamespace(success=lambda _, s=success: s))

    @contextmanager
    def runner(*_):
        yield SimpleNamespace(problem=Scripted(), agent=SimpleNamespace(set_policy=policy.update))

    monkeypatch.setattr(timed_run.Runner, "for_playing", runner)
    assert timed_run.first_to_reach_target(tmp_path, make_plan({"evaluation_episodes": 100}))["steps"] == 3
    assert rounds == [1] + [2] * 10 + [3] * 10


def test_matched_pairs_share_their_settings_and_ours_lose_their_extras(tmp_path):
    config = tmp_path / "theirs.toml"
    config.write_text(
        '[agent]\nname = "sb3-ddpg"\nlearning_rate = 0.0042\nweight_decay = 0.1\n[run]\nenvs = 12'
    )
    pair = entries.match_pairs([entries.from_agent("ddpg", {}), entries.from_file(config, {})], {})
    ours, theirs = (entry.plan.config for entry in pair)
    assert ours.run == theirs.run and ours.run.envs == 12
    assert ours.agent.learning_rate == ours.agent.actor_learning_rate == theirs.agent.learning_rate == 0.0042
    assert (ours.agent.max_value, ours.agent.saturation_penalty, ours.agent.policy_rate) == (None, 0, 1)
    assert ours.agent.weight_decay == theirs.agent.weight_decay == 0.1
    assert ours.agent.updates_per_step * 12 == pytest.approx(theirs.agent.updates_per_round(12))


def test_the_interquartile_mean_ignores_outliers_and_keeps_never():
    middle, low, high = interquartile_mean(np.array([-100, 1, 2, 3, 4, 5, 6, 1000.0]))
    assert low < middle == 3.5 < high
    assert interquartile_mean(np.array([1, 2, 3, 4, np.inf]))[[0, 2]].tolist() == [3, np.inf]
    assert interquartile_mean(np.array([1, 2, 3, np.inf, np.inf]))[0] == np.inf


def test_the_commands_start_without_heavy_imports():
    code = "import sys, reacharm.scripts.compare, reacharm.scripts.tune, reacharm.scripts.train;"
    code += "print(*{'torch', 'optuna', 'distributed', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-P", "-c", code], text=True).strip() == ""
