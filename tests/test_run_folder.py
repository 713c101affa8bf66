"""A run can move, and someone else's can be opened safely."""

import os
import pickle
import shutil
import sys

import numpy as np
import pytest
import trimesh
from run_helpers import ROOT, TINY, assert_refused, edit, learned, reacharm, tiny_run

from reacharm.common.errors import InputError
from reacharm.common.state import load_state, save_state
from reacharm.experiments import evaluate, load_policy, record, resume

pytestmark = pytest.mark.usefixtures("no_curves", "one_core")
POLICY, CHECKPOINT = "policy.safetensors", "checkpoint.safetensors"


def test_a_moved_run_needs_nothing_else(tmp_path):
    source = tmp_path / "source"
    source.mkdir()
    trimesh.creation.box((0.03, 0.03, 0.03)).export(source / "hand.stl")
    geometry = '<geometry><mesh filename="hand.stl"/></geometry>'
    urdf = shutil.copy(ROOT / "urdf/arm3.urdf", source / "mine.urdf")
    edit(
        urdf,
        '<link name="tip">',
        f'<link name="tip"><visual>{geometry}</visual><collision>{geometry}</collision>',
    )
    steady = TINY | {"urdf": urdf, "final_learning_rate": 1.0}
    long = learned(tiny_run(source / "long", steady, steps=300))
    moved = tiny_run(source / "short", steady).rename(tmp_path / "élsewhere [1]")
    result = evaluate(moved)
    shutil.rmtree(source)

    assert list((moved / "meshes").iterdir())
    assert evaluate(moved) == result
    again = tiny_run(tmp_path / "again", {"config": moved / "config.toml"})
    np.testing.assert_equal(learned(again), learned(moved))
    assert record(moved, episodes=1, width=64, height=64).stat().st_size > 1000
    np.testing.assert_equal(learned(resume(moved, 300, quiet=True).folder), long)


def flip_last_byte(path):
    data = path.read_bytes()
    path.write_bytes(data[:-1] + bytes([data[-1] ^ 1]))


DAMAGE = {
    "empty": lambda path: path.write_bytes(b""),
    "cut short": lambda path: os.truncate(path, path.stat().st_size // 2),
    "noise": lambda path: path.write_bytes(np.random.default_rng(0).bytes(500)),
    "one bit": flip_last_byte,
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
@pytest.mark.parametrize("name", ["config.toml", "robot.urdf", "robot.json", POLICY, CHECKPOINT])
def test_a_damaged_file_is_named(name, damage, run):
    damage(run / name)
    command = ["train", "--resume"] if name == CHECKPOINT else ["evaluate"]
    assert_refused(reacharm(*command, run), name)


def test_the_checkpoint_mends_a_lost_policy(run):
    policy = (run / POLICY).read_bytes()
    (run / POLICY).unlink()
    assert_refused(reacharm("evaluate", run), "--resume")
    resume(run, quiet=True)
    assert (run / POLICY).read_bytes() == policy


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("format = 2", "format = 99\nnew = true", "format 99, and this reacharm reads up to"),
        ("format = 2", 'format = "1"', "is damaged"),
        ("format = 2", "format = 0", "is damaged"),
        ("[task]", "[tusk]", "is damaged: it lacks 'task'"),
        ("envs = 4", "envs = -4", "is damaged: run.envs"),
        ("    8,", "    9,", "belongs to another config"),
        ("    8,", "    1000000, 1000000,", "GB"),
        ('name = "ddpg"', 'name = "planted:Agent"', "Unknown agent"),
        ('name = "ddpg"', 'name = "custom:planted"', "someone's own"),
        ('name = "ddpg"', 'name = "\\u001b]0;title\\u0007"', "Unknown agent"),
        ("[run]", '[run]\nenv = "planted:Thing-v0"', "someone's own code"),
        ("[run]", "[run]\nx = " + "[" * 5000, "nested too deeply"),
    ],
    ids=lambda text: text[:30],
)
def test_a_config_that_is_wrong_or_hostile(old, new, words, run, monkeypatch):
    (run / "planted.py").write_text("")
    monkeypatch.syspath_prepend(run)
    edit(run / "config.toml", old, new)
    for command in ("evaluate", "record"):
        assert_refused(reacharm(command, run), words)
    assert "planted" not in sys.modules


def test_a_checkpoint_of_another_config_is_named(run):
    edit(run / "config.toml", "envs = 4", "envs = 2")
    assert_refused(reacharm("train", "--resume", run), CHECKPOINT, "another config")


def test_the_configs_paths_and_reward_are_only_a_record(run):
    expected = evaluate(run)
    edit(run / "config.toml", 'urdf = "arm3"', 'urdf = "../absent.xacro"')
    edit(run / "config.toml", 'reward = "dense"', 'reward = "planted:reward"')
    assert evaluate(run) == expected
    assert_refused(reacharm("train", "--resume", run, "--steps", 400), "Unknown reward")


def test_a_pickle_is_not_loaded(run, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    (run / POLICY).write_bytes(pickle.dumps(Trap()))
    with pytest.raises(InputError, match="is damaged"):
        load_policy(run)
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize("name", ["config.toml", "robot.urdf", POLICY, CHECKPOINT, ".lock"])
def test_links_and_pipes_are_not_followed(name, run, tmp_path):
    command = ["train", "--resume", run] if name in (CHECKPOINT, ".lock") else ["evaluate", run]
    (run / name).touch()
    outside = (run / name).rename(tmp_path / "outside")
    (run / name).symlink_to(outside)
    assert_refused(reacharm(*command), name)
    (run / name).unlink()
    os.mkfifo(run / name)
    assert_refused(reacharm(*command), name)


def test_nothing_is_written_through_a_link(run, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (run / "policies").symlink_to(outside)
    edit(run / "config.toml", "keep_policies = false", "keep_policies = true")
    assert reacharm("train", "--resume", run, "--steps", 300).status == 2
    (run / "recording.mp4").symlink_to(outside / "video")
    assert record(run, episodes=1, width=64, height=64).name == "recording-2.mp4"
    assert not list(outside.iterdir())


def test_weights_that_are_not_numbers_are_named(run):
    save_state(run / POLICY, {"weights": load_state(run / POLICY)["weights"] * np.nan})
    assert_refused(reacharm("evaluate", run), POLICY, "NaN")


def test_names_from_a_run_cannot_command_the_terminal(run):
    edit(run / "robot.json", '"repairs": []', '"repairs": ["\\u001b[2J\\r"]')
    assert "Repair: \\x1b[2J\\r\n" in reacharm("train", "--resume", run, "--steps", 204).err


def test_a_users_state_comes_back_as_it_was(tmp_path):
    state = {
        "layers/0": {"a.b": np.eye(2)[::-1], "none": np.zeros((0, 3)), "one": np.array(True)},
        "count": np.int64(3),
        "large": 2**100,
        "error": np.nan,
    }
    save_state(tmp_path / "state", state)
    np.testing.assert_equal(load_state(tmp_path / "state"), state)
