"""A user's task from a file gets all that ours have. Only the caller's word executes the file."""

import json
import os
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from run_helpers import ROOT, assert_refused, interrupted_run, learned, reacharm, tiny_run

from reacharm.common.errors import InputError
from reacharm.envs.tasks import Task
from reacharm.experiments import load_policy, resume

ID = "reacharm.envs:Reach-v0"
MINE = """
import os
import numpy as np
from reacharm.envs.tasks import Episode, Reach, Task
from reacharm.robot.description import Shape
from reacharm.robot.scene import Scene

open("executed", "w").close()

class Ring(Task):
    def sample(self, random):
        open(f"drawn-in-{os.getpid()}", "w").close()
        turn = random.uniform(-2, 2)
        return Episode(self.free_configuration(random), [0.5 * np.cos(turn), 0.5 * np.sin(turn), 0.6])

    def observe(self, now, goal):
        return super().observe(now, goal) | {"height": now.tip[:, 2:]}

    def reward(self, outcome):
        return super().reward(outcome) | {"height": -abs(outcome.tip[:, 2] - 0.6)}

    def statistics(self, played):
        return {"highest_target": float(played.target[..., 2].max())}

class Shelf(Reach):
    def sample_target(self, random):
        open(f"drawn-in-{os.getpid()}", "w").close()
        return np.array([0.5, random.uniform(-0.3, 0.3), 0.6])

    def make_scene(self):
        ball = Shape("sphere", (0.2,), color=(1, 0, 1, 1))
        ball.origin[2, 3] = 0.8  # where the arm stands
        return Scene(decorations=(ball,))

    statistics = Ring.statistics
"""


@pytest.fixture(autouse=True)
def scratch(no_curves, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(MINE)


@pytest.mark.parametrize("task", ["mine.py:Ring", "mine.py:Shelf"])
def test_it_learns_with_hindsight_and_resumes_exactly_on_workers(task, many_cores):
    whole = tiny_run("whole", task=task, hindsight=0.5)
    interrupted_run("broken", task=task, hindsight=0.5)
    assert_equal(learned(resume("broken", task=task, cores=2, quiet=True).folder), learned(whole))
    assert {path.name for path in Path().glob("drawn-in-*")} > {f"drawn-in-{os.getpid()}"}
    assert learned(tiny_run("plain", task=task))["metrics"]["predicted_q"][-1] != pytest.approx(
        learned(whole)["metrics"]["predicted_q"][-1]
    )


@pytest.mark.parametrize("task", ["mine.py:Ring", "mine.py:Shelf"])
def test_its_run_opens_only_with_the_file_and_then_in_every_way(task, one_core):
    run = tiny_run("run", task=task)
    Path("executed").unlink()
    Path("mine.py").copy_into(run)
    record = ["record", "--episodes", 1, "--width", 64, "--height", 64, "--slow-motion", 0.1]
    export = ["export", "--force", "--out", "a.onnx"]
    for command in (["evaluate"], record, export, ["train", "--steps", 300, "--resume"]):
        assert_refused(reacharm(*command, run), "someone's own", "--task FILE.py:CLASS")
    assert_refused(reacharm("train", "--config", run / "config.toml"), "--task FILE.py:CLASS")
    with pytest.raises(InputError, match="someone's own"):
        load_policy(run)
    assert not Path("executed").exists()

    assert json.loads(reacharm("evaluate", run, "--json", "--task", task).out)["highest_target"] == 0.6
    assert [reacharm(*command, run, "--task", task).status for command in (record, export)] == [0, 0]
    policy, env = load_policy(run, task=task), gymnasium.make(ID, task=task)
    observation, info = env.reset(seed=0)
    for _ in range(5):
        torque = policy.torque(info["q"], info["qd"], info["target"])
        observation, *_, info = env.step(policy.act(observation[None])[0])
        assert_allclose(torque, info["torque"], atol=1e-4)


def test_a_decoration_is_drawn_and_never_touched():
    env = gymnasium.make(ID, task="mine.py:Shelf", render_mode="rgb_array")
    env.reset(options={"q": [0, 0, 0]})
    assert not env.step(np.zeros(3))[4]["contact"]
    red, green, blue = np.moveaxis(env.render().astype(int), 2, 0)
    assert ((red > green + 80) & (blue > green + 80)).mean() > 0.01


def test_the_planner_knows_a_tasks_own_obstacles():
    env = gymnasium.make(ID, task=f"{ROOT}/examples/buttons.py:Buttons")
    with pytest.raises(InputError, match="without touching"):
        env.reset(options={"target": [0.62, 0, 0.6]})  # inside the panel


class Flat(Task):
    def observe(self, now, goal):
        return {"height": now.tip[:, 2]}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"task": Flat}, r"height must be \(arms, width\)"),
        ({"task": dict}, "subclass of Task"),
        ({"task": "mine.py:Ring", "guidance": "ik"}, "custom:Ring would ignore guidance"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        gymnasium.make(ID, **settings)
