"""The commands from outside: what they import, and what they print where."""

import json
import os
import pty
import re
import subprocess
import sys
import threading
from contextlib import closing, suppress
from importlib.metadata import version

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.classic_control import PendulumEnv
from gymnasium.envs.registration import EnvSpec
from PIL import Image, ImageSequence
from run_helpers import PATIENCE, PENDULUM, ROOT, TINY, assert_refused, edit, flags, reacharm, tiny_run
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from reacharm.experiments import load_policy
from reacharm.experiments.problems.problem import EVALUATION_SEED
from reacharm.experiments.runs.folder import read_metrics
from reacharm.experiments.training.progress import ProgressBar
from reacharm.scripts.cli import COMMANDS

pytestmark = pytest.mark.usefixtures("one_core")


def python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, check=False, **options)


@pytest.mark.parametrize("name", COMMANDS)
def test_each_script_runs_by_itself_and_its_help_imports_no_torch(name, tmp_path):
    (script,) = ROOT.glob(f"scripts/{name}*.py")
    done = python("-X", "importtime", script, "--help", cwd=tmp_path)
    assert done.returncode == 0 and done.stdout.startswith(f"usage: reacharm {name}")
    assert "pydantic" in done.stderr and not re.search(r"\|\s+torch$", done.stderr, re.MULTILINE)


def test_inspect_and_an_env_need_no_torch_and_pybullet_stays_silent(tmp_path):
    code = """
import sys, gymnasium
from reacharm.scripts.cli import main
sys.argv[1:] = ["inspect", "arm3", "--json"]
main()
env = gymnasium.make("reacharm.envs:Reach-v0")
env.reset(seed=0)
env.step(env.action_space.sample())
assert "torch" not in sys.modules
"""
    done = python("-c", code, cwd=tmp_path)
    assert (done.returncode, done.stderr, json.loads(done.stdout)["tip"]) == (0, "", "tip")


def test_trains_help_fits_a_screen_and_the_rest_is_on_request():
    usual, everything = reacharm("train", "--help").out, reacharm("train", "--help", "all").out
    assert len(usual.splitlines()) <= 25 and max(map(len, usual.splitlines())) <= 80
    assert "[default: dense]" in usual and "[default: 1000000]" in " ".join(everything.split())
    assert {*re.findall(r"--[\w-]+", usual)} < {*re.findall(r"--[\w-]+", everything)}


def test_inspect_shows_a_runs_saved_arm(run):
    edit(run / "config.toml", 'urdf = "arm3"', 'urdf = "absent.urdf"')
    shown = reacharm("inspect", "--config", run / "config.toml")
    assert shown == reacharm("inspect", run) and shown.out.startswith("arm3: tip tip")
    assert_refused(reacharm("inspect", run, "--tip", "forearm"), "prepared already")


def test_the_front_door():
    assert all(name in reacharm().out for name in COMMANDS)
    assert reacharm("--version").out == version("reacharm") + "\n"
    assert_refused(reacharm("trian"), "did you mean 'train'?")
    assert_refused(reacharm("evaluate"), "RUN")
    assert_refused(reacharm("record", "absent"), "no such folder")


def test_json_is_all_of_standard_output_and_a_log_is_plain(tmp_path, monkeypatch, no_curves):
    class Chatty(PendulumEnv):
        def reset(self, **options):
            print("hello")
            gymnasium.logger.warn("mind this")  # in colour
            return super().reset(**options)

    monkeypatch.setitem(gymnasium.registry, "Chatty-v0", EnvSpec("Chatty-v0", Chatty, max_episode_steps=10))
    monkeypatch.setenv("FORCE_COLOR", "1")
    trained = reacharm("train", *flags(PENDULUM | {"env": "Chatty-v0"}), "--out", tmp_path, "--json")
    assert (
        trained.out == (tmp_path / "result.json").read_text() == reacharm("evaluate", tmp_path, "--json").out
    )
    assert "warning: WARN: mind this\n" in trained.err and re.search(r"200 steps .* return -", trained.err)
    assert trained.err.replace("\n", "").isprintable()


@pytest.mark.parametrize(("terminal", "has_bar"), [("xterm", True), ("dumb", False)])
def test_progress_in_a_terminal(terminal, has_bar, monkeypatch):
    monkeypatch.setenv("TERM", terminal)
    screen, line = pty.openpty()
    seen = []

    def watch():
        with suppress(OSError):  # how Linux says that the other end has closed
            seen.extend(iter(lambda: os.read(screen, 4096), b""))

    (watcher := threading.Thread(target=watch)).start()
    with os.fdopen(line, "w", encoding="utf-8") as stream, monkeypatch.context() as patched:
        patched.setattr(sys, "stderr", stream)
        with closing(ProgressBar(2000)) as bar:
            bar.advance_to(1000)
            row = {
                "steps": 1000,
                "seconds": 1,
                "episode_return": 0,
                "success_rate": 0.5,
                "median_error_m": 0.002,
            }
            bar.show(row)
    watcher.join()
    os.close(screen)
    shown = b"".join(seen).decode()
    assert "1,000 steps" in shown and "success 50.0%, error 2.0 mm" in shown
    assert ("━" in shown) == ("\x1b[?25h" in shown) == has_bar  # the latter gives the cursor back


def test_tensorboard_holds_the_metrics(tmp_path, no_curves):
    board = EventAccumulator(str(tiny_run(tmp_path, tensorboard=True) / "tensorboard")).Reload()
    rows = read_metrics(tmp_path)
    for name in ("success_rate", "episode_return", "td_error", "predicted_q", "actual_return"):
        logged = [(event.step, event.value) for event in board.Scalars(name)]
        np.testing.assert_allclose(logged, [(row["steps"], row[name]) for row in rows], rtol=1e-6)


def test_missing_tensorboard_is_said_before_training(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch.utils.tensorboard", None)
    assert_refused(reacharm("train", *flags(TINY), "--tensorboard", "--out", tmp_path / "run"), "pip install")
    assert not (tmp_path / "run").exists()


def test_a_gymnasium_env_from_training_to_use(tmp_path, capfd):
    assert "curves.png" in reacharm("train", *flags(PENDULUM), "--out", tmp_path).out
    policy, env = load_policy(tmp_path), gymnasium.make("Pendulum-v1")
    observation, _ = env.reset(seed=EVALUATION_SEED)
    earned = 0
    for _ in range(200):
        observation, reward, *_ = env.step(policy.act(observation[None])[0])
        earned += reward
    assert f"Return  {earned:.1f} ± 0.0" in reacharm("evaluate", tmp_path, "--episodes", 1).out

    filmed = reacharm("record", tmp_path, "--episodes", 1, "--slow-motion", 0.1, "--out", tmp_path / "a.gif")
    assert (filmed.status, filmed.err, capfd.readouterr().err) == (0, "", "")
    with Image.open(tmp_path / "a.gif") as video:  # 200 steps at 30 a second, played ten times as fast
        assert sum(frame.info["duration"] for frame in ImageSequence.Iterator(video)) == pytest.approx(
            667, abs=40
        )

    assert_refused(reacharm("record", tmp_path, "--zoom", 2), "zoom is for an arm's task")
    for option in (["--csv"], ["--tolerance", 0.1], ["--figures", "pdf"]):
        assert_refused(reacharm("evaluate", tmp_path, *option), "is for an arm's task")
    assert_refused(reacharm("evaluate", tmp_path, "--env", "CartPole-v1"), "env is Pendulum-v1")
