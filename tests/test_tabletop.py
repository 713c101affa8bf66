"""Push, pick and stack as envs: their rules, their physics, and Gymnasium's interface."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from scipy.spatial.transform import Rotation
from stable_baselines3 import DDPG, HerReplayBuffer
from stable_baselines3.common.env_checker import check_env as check_for_sb3
from tabletop_helpers import TASKS, envs_of, make, panda, play_script

from reacharm.common.errors import InputError
from reacharm.common.workers import hosts
from reacharm.envs.hindsight import Relabeller
from reacharm.envs.vector import ArmVectorEnv

SIZE, SIDE = 0.04, 0.3


def is_uniform(values, low, high):
    """By Kolmogorov and Smirnov, at about the 0.1% level."""
    shares = (np.sort(values) - low) / (high - low)
    is_inside = shares[0] > -1e-9 and shares[-1] < 1 + 1e-9
    return is_inside and abs(shares - np.linspace(0, 1, len(shares))).max() < 2 / len(shares) ** 0.5


@pytest.mark.parametrize("task", TASKS)
def test_the_pandas_scene_and_starts(task):
    envs = envs_of(task, 200)
    config, cubes, info = envs.config, envs.controller.task.scene.objects, envs.reset(seed=0)[1]
    table = config.scales.tabletop
    assert (config.tolerance, table.side, config.control) == (0.01, SIDE, "tip") and abs(table.height) < 1e-4
    assert config.episode_seconds <= 8 and len(cubes) == 1 + (task == "stack")
    for cube in cubes:
        assert cube.size == (SIZE,) * 3 and cube.mass == pytest.approx(1000 * SIZE**3) and cube.friction <= 1

    objects, target = info["objects"], info["target"]
    assert np.allclose(objects[..., 2], SIZE / 2, atol=1e-4)
    for places in (*objects.swapaxes(0, 1), target):
        assert all(is_uniform(axis, -SIDE / 2, SIDE / 2) for axis in (places[:, :2] - table.center).T)
    turns = Rotation.from_quat(objects[:, 0, 3:]).as_rotvec()
    assert is_uniform(turns[:, 2], -np.pi, np.pi) and not turns[:, :2].any()
    for other in (target, *objects[:, 1:, :3].swapaxes(0, 1)):
        assert np.linalg.norm(objects[:, 0, :3] - other, axis=1).min() >= 2 * SIZE
    if task == "pick":
        assert is_uniform(target[:, 2] - objects[:, 0, 2], SIZE, SIDE / 2)
    else:
        assert np.allclose(target[:, 2], SIZE / 2 if task == "push" else 1.5 * SIZE, atol=1e-4)
    if task != "push":
        assert np.allclose(info["q"][:, -1], 0.04, atol=1e-3)  # each finger, so 8 cm in all
    assert abs(info["tip"][:, :2] - table.center).max() <= SIDE / 2 + 1e-3 and info["tip"][:, 2].min() > SIZE


@pytest.mark.parametrize("task", TASKS)
def test_the_script_succeeds_by_the_stated_rule(task):
    played = play_script(envs_of(task, 3))
    cubes = played.objects[:, -6:, :, :3]  # half a second, with both its ends
    goal = cubes[:, :, 1] + (0, 0, SIZE) if task == "stack" else played.target[:, :1]
    assert np.linalg.norm(cubes[:, :, 0] - goal, axis=-1).max() <= 0.01 and not played.contact.any()
    assert task != "stack" or not played.touching[:, -6:].any()
    assert played.success(0.01).all()


def with_gripper(value):
    return lambda action: np.column_stack([action[:, :-1], np.full(len(action), value)])


@pytest.mark.parametrize(
    ("changes", "tamper"),
    [({}, with_gripper(1.0)), ({"object_friction": 0.0}, np.asarray), ({"object_mass": 20.0}, np.asarray)],
    ids=["open gripper", "frictionless", "too heavy"],
)
def test_only_a_real_grip_lifts_the_cube(changes, tamper):
    played = play_script(envs_of("pick", 2, episode_seconds=3.0, **changes), tamper)
    assert np.linalg.norm(played.objects[:, :, 0, :3] - played.tip, axis=-1).min(axis=1).max() < SIZE / 4
    assert played.objects[..., 2].max() < SIZE and not played.success(0.01).any()


def test_a_stack_that_is_still_held_is_no_success():
    has_closed = np.zeros(2, bool)

    def never_let_go(action):
        is_letting_go = has_closed & (action[:, -1] > 0)
        has_closed[:] |= action[:, -1] < 0
        return np.where(is_letting_go[:, None], (0, 0, 0, 0, -1), action)

    envs = envs_of("stack", 2, episode_seconds=4.5)
    played = play_script(envs, never_let_go)
    assert played.distance[:, -6:].max() <= 0.01 and not played.success(0.01).any()
    assert envs.controller.task.failures(played, 0.01)["did not let go"].all()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", ["", "Goal"])
@pytest.mark.parametrize("task", TASKS)
def test_both_checkers_pass(task, kind):
    with make(task, kind) as env:
        check_env(env.unwrapped, skip_render_check=True, skip_close_check=True)
        check_for_sb3(env.unwrapped)


@pytest.mark.parametrize("task", ["push", "pick"])
def test_only_desired_goal_depends_on_the_goal(task):
    with make(task, "Goal") as env:
        seen = []
        for y in (-0.1, 0.1):
            env.reset(seed=0, options={"target": (0.5, y, SIZE / 2)})
            seen.append(env.step(np.full(env.action_space.shape, 0.5, np.float32))[0])
    assert [key for key in seen[0] if not np.array_equal(seen[0][key], seen[1][key])] == ["desired_goal"]


def test_the_her_of_stable_baselines3_trains():
    with make("stack", "Goal", episode_seconds=0.5) as env:
        small = {
            "learning_starts": 10,
            "batch_size": 8,
            "buffer_size": 50,
            "policy_kwargs": {"net_arch": [8]},
        }
        model = DDPG("MultiInputPolicy", env, replay_buffer_class=HerReplayBuffer, seed=0, **small).learn(20)
    assert set(model.replay_buffer.sample(64).rewards.flatten().tolist()) == {0, -1}


@pytest.mark.parametrize("control", ["tip", "position", "computed-torque", "torque"])
def test_a_vector_env_is_its_single_envs(control):
    with make("stack", control=control, randomize=True) as env:
        definition = panda("stack")._replace(config=env.unwrapped.config)
        actions = np.random.default_rng(0).uniform(-0.3, 0.3, (4, 2, *env.action_space.shape))
        with hosts(2 if control == "tip" else 1) as workers:
            envs = ArmVectorEnv(2, workers, definition=definition)
            together = [envs.reset(seed=5)[0], *(envs.step(action)[0] for action in actions)]
            envs.close()
        for index in range(2):
            alone = [env.reset(seed=5 + index)[0], *(env.step(action[index])[0] for action in actions)]
            np.testing.assert_allclose(np.array(together)[:, index], alone, atol=1e-6)


def test_a_relabelled_action_moves_the_arm_the_same_way():
    definition = panda("push").changed(frame="task")
    envs = ArmVectorEnv(3, autoreset_mode=AutoresetMode.SAME_STEP, snapshots=True, definition=definition)
    action, start = np.random.default_rng(0).uniform(-1, 1, envs.action_space.shape), envs.reset(seed=0)[1]
    after = envs.step(action)[-1]
    other_goal = np.roll(start["target"], 1, axis=0)
    relabelled = Relabeller(envs.controller).action(after["snapshots"][:, 0], other_goal)
    assert abs(relabelled - action).max() > 0.1
    envs.reset(seed=0, options={"target": other_goal})
    np.testing.assert_allclose(envs.step(relabelled)[-1]["q"], after["q"], atol=1e-6)


def test_reset_places_the_cube_and_refuses_what_is_off_the_table():
    cube = [0.5, 0.1, SIZE / 2, 0, 0, 0, 1]
    with make("push", render_mode="rgb_array") as env:
        assert env.reset(seed=0, options={"objects": [cube]})[1]["objects"].tolist() == [cube]
        red, green, _ = np.moveaxis(env.render().astype(int), -1, 0)
        assert (red > 2.5 * green).sum() > 50
        for options, words in [
            ({"objects": [[500, 100, 20, 0, 0, 0, 1]]}, "millimetres"),
            ({"objects": [[0.5, 0.1, -0.1, 0, 0, 0, 1]]}, "off the table"),
            ({"target": (0.5, 0.1, 0.2)}, "stays at z = 0.02"),
        ]:
            with pytest.raises(InputError, match=words):
                env.reset(options=options)


def test_an_arm_with_no_gripper_cannot_pick():
    with pytest.raises(InputError, match="gripper"):
        gymnasium.make("reacharm.envs:Pick-v0", urdf="arm3")
