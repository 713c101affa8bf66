"""One tiny run, shared by all tests that only need some run."""

import shutil

import pytest


@pytest.fixture(scope="session")
def shared_run(tmp_path_factory):
    """A finished run on arm3. Read it only; `run` is a copy to change."""
    from run_helpers import tiny_run

    return tiny_run(tmp_path_factory.mktemp("shared") / "run")


@pytest.fixture
def run(shared_run, tmp_path):
    return shutil.copytree(shared_run, tmp_path / "run")


@pytest.fixture
def no_curves(shared_run, monkeypatch):
    """Drawing them takes longer than a tiny run's training. The shared run, made first, has them."""
    monkeypatch.setattr("reacharm.experiments.evaluation.figures.plot_learning_curves", lambda *_: None)


@pytest.fixture
def many_cores(monkeypatch):
    """Start as many workers as a test asks for, whatever this machine has."""
    monkeypatch.setattr("reacharm.experiments.problems.runner.usable_cores", lambda: 8)


@pytest.fixture
def one_core(monkeypatch):
    """Start no workers, which take longer to start than a tiny run does to finish."""
    monkeypatch.setattr("reacharm.experiments.problems.runner.usable_cores", lambda: 1)
