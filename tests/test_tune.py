import tomllib

import pytest
from run_helpers import edit, run_job_here

from reacharm.agents.baselines.matching import COUNTERPARTS
from reacharm.agents.registry import AGENTS
from reacharm.common.errors import InputError
from reacharm.experiments import tune
from reacharm.experiments.jobs import executors
from reacharm.experiments.runs.plan import make_plan
from reacharm.experiments.tuning import objective
from reacharm.experiments.tuning.spaces import SPACES, Range, point_of, settings_at, space_for
from reacharm.experiments.tuning.study import open_study


def test_sooner_is_better_and_so_is_a_nearer_miss():
    def value(*rows):
        names = "seconds", "success_rate", "median_error_m"
        return objective.outcome_of([dict(zip(names, row, strict=True)) for row in rows], 0.95, 60).value

    ranked = [
        value((5, 0.9, 0.01), (10, 0.95, 0.01), (15, 0.2, 0.1), (20, 1.0, 0.001)),
        value((60.1, 1.0, 0.001)),
        value((5, 0.94, 0.001)),
        value((5, 0.5, 0.001)),
        value((5, 0.0, 0.02)),
        value((5, 0.0, 0.5)),
        objective.failure("It diverged.", 60).value,
    ]
    assert ranked[0] == 10
    assert ranked == sorted(set(ranked))


@pytest.mark.parametrize("ours", COUNTERPARTS)
def test_ours_and_theirs_are_searched_equally_widely(ours):
    mine, theirs = (SPACES[AGENTS[name][0]] for name in (ours, COUNTERPARTS[ours]))
    assert len(mine) == len(theirs)
    assert all(mine[name] == theirs[name] for name in mine.keys() & theirs.keys() - {"levels"})


@pytest.mark.parametrize("agent", [name for name in AGENTS if name != "classical"])
def test_a_space_holds_the_defaults_and_its_corners_are_valid(agent):
    config = make_plan({"agent": agent}).config
    space, defaults = space_for(config), point_of(config)
    assert (
        make_plan({"agent": agent} | settings_at({name: defaults[name] for name in space})).config.agent
        == config.agent
    )
    for end in (0, 1):
        make_plan({"agent": agent} | settings_at({name: limits[end] for name, limits in space.items()}))


def test_a_study_goes_on_with_the_trial_that_was_cut_short_and_repeats_no_other(tmp_path):
    def session(finish):
        with open_study(tmp_path / "study", {"x": Range(1.0, 9.0)}, seed=0) as study:
            study.begin({"agent": "a"}, {"x": 3.0})
            for _ in range(finish):
                study.tell(study.ask(), 1.0, "", failed=False)
            return study.ask().params["x"], [trial.params["x"] for trial in study.finished()]

    cut_short, _ = session(finish=3)
    (tmp_path / "study.lock").symlink_to(tmp_path / "study")  # Optuna's own lock, as a kill would leave it
    _, tried = session(finish=3)
    assert (tried[0], tried[3]) == (3.0, cut_short)
    assert len(set(tried)) == 6
    assert (tmp_path / "study.lock").is_symlink()  # Optuna would have waited for it, and then removed it


def test_the_first_trials_stay_near_the_best_so_far(tmp_path):
    space = {"rate": Range(1e-6, 1e6), "count": Range(0, 1000, log=False)}
    with open_study(tmp_path / "study", space, seed=0) as study:
        study.begin({}, {"rate": 1.0, "count": 1000})
        for value in range(10):
            study.tell(study.ask(), value, "", failed=False)
        rates, counts = zip(*(trial.params.values() for trial in study.finished()), strict=True)
    assert len(set(rates)) == 10 and 1e-4 < min(rates) < 1 < max(rates) < 1e4
    assert 700 < min(counts) < max(counts) == 1000


def test_a_search_resumes_and_writes_what_train_takes(tmp_path, monkeypatch):
    monkeypatch.setattr(executors, "run_job", run_job_here)
    start, out = tmp_path / "start.toml", tmp_path / "best.toml"
    start.write_text('[agent]\nname = "q-learning"\nfeatures = [6, 7]\nlearning_rate = 0.25\n')
    small = {"config": start, "out": out, "steps": 8, "validation_episodes": 1, "episode_seconds": 0.5}

    assert tune(trials=1, quiet=True, **small).result["settings"]["learning_rate"] == 0.25
    result = tune(trials=2, quiet=True, **small).result
    assert result["trials"] == 2 and result["best"]["value"] <= result["first"]["value"]
    assert tomllib.loads(out.read_text())["task"] == {"name": "reach", "episode_seconds": 0.5}
    config = make_plan({}, out).config
    assert result["settings"].items() <= point_of(config).items()
    assert (config.agent.features, config.run.steps, config.run.seconds) == ((6, 7), 8, None)

    with pytest.raises(InputError, match="began with tolerance"):
        tune(trials=3, tolerance=0.02, **small)
    with pytest.raises(InputError, match="not from a search"):
        tune(**small | {"out": start})


def test_a_search_from_a_run_keeps_to_its_saved_arm(run, tmp_path, monkeypatch):
    monkeypatch.setattr(executors, "run_job", run_job_here)
    edit(run / "config.toml", 'urdf = "arm3"', 'urdf = "absent.urdf"')
    tuned = tune(
        config=run / "config.toml", out=tmp_path / "best.toml", trials=1, steps=8, validation_episodes=1
    )
    assert make_plan({}, tuned.file).arm_folder == run


def test_classical_is_not_tuned(tmp_path):
    with pytest.raises(InputError, match="no settings"):
        tune("classical", out=tmp_path / "best.toml")
