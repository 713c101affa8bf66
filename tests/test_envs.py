"""The reach task through Gymnasium's interface."""

import pickle
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers.vector import DictInfoToList
from stable_baselines3.common.env_checker import check_env as check_env_for_sb3

from reacharm.common.errors import InputError
from reacharm.envs.wrappers import TorqueLevels

ID = "reacharm.envs:Reach-v0"
UPRIGHT = {"q": [0, 0, 0], "target": [0, 0, 1.15]}


def arm3_tip(q):
    radius = 0.4 * np.sin(q[1]) + 0.35 * np.sin(q[1] + q[2])
    return np.array(
        [radius * np.cos(q[0]), radius * np.sin(q[0]), 0.4 + 0.4 * np.cos(q[1]) + 0.35 * np.cos(q[1] + q[2])]
    )


@pytest.mark.parametrize(
    "settings", [{}, {"guidance": "none"}, {"control": "computed-torque"}, {"urdf": "kuka"}]
)
def test_both_checkers_pass_without_warnings(settings):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        env = gymnasium.make(ID, **settings).unwrapped
        check_env(env, skip_render_check=True)
        check_env_for_sb3(env)


@pytest.mark.parametrize(
    ("mode", "workers", "more"),
    [
        (AutoresetMode.NEXT_STEP, 1, {"randomize": True}),
        (AutoresetMode.SAME_STEP, 2, {}),
        (AutoresetMode.SAME_STEP, 1, {"urdf": "panda"}),
    ],
)
def test_the_vector_env_equals_single_envs_step_for_step(mode, workers, more):
    # A wide tolerance makes some episodes terminate, so that the arms fall out of step with each other.
    settings = more | {"episode_seconds": 0.5, "tolerance": 0.8, "control": "computed-torque"}
    native = DictInfoToList(gymnasium.make_vec(ID, 5, workers=workers, autoreset_mode=mode, **settings))
    # That wrapper gives each arm the entries that the masks mark as its own.
    singles = DictInfoToList(SyncVectorEnv([lambda: gymnasium.make(ID, **settings)] * 5, autoreset_mode=mode))
    np.testing.assert_equal(native.reset(seed=7), singles.reset(seed=7))
    random, ends = np.random.default_rng(0), np.zeros(2)
    for _ in range(80):
        actions = random.uniform(-1, 1, native.action_space.shape) ** 5
        ours = native.step(actions)
        np.testing.assert_equal(ours, singles.step(actions))
        ends += np.sum(ours[2:4], axis=1)
    assert ends.all()
    some = {"reset_mask": np.arange(5) < 2}
    np.testing.assert_equal(native.reset(options=dict(some))[1], singles.reset(options=some)[1])
    native.close()


def test_a_vector_env_tells_its_seed_and_has_final_info_only_at_an_end():
    envs = gymnasium.make_vec(ID, 2, autoreset_mode="SameStep")
    unseeded = envs.reset()[0]
    np.testing.assert_equal(envs.reset(seed=envs.np_random_seed)[0], unseeded)
    envs.reset(seed=7)
    assert envs.np_random_seed == 7
    assert "final_info" not in envs.step(np.zeros((2, 3)))[4]
    envs.reset(seed=[3, 1])
    assert envs.np_random_seed == -1  # Gymnasium's word for unknown


def test_starts_and_targets_are_independent_and_fill_the_inner_range():
    _, info = gymnasium.make_vec(ID, 2000, guidance="none").reset(seed=0)
    fractions = info["q"] / [3.0, 1.6, 2.4]
    assert abs(fractions).max(axis=0) == pytest.approx(0.9, abs=0.005)
    assert fractions.std(axis=0) == pytest.approx(1.8 / 12**0.5, rel=0.05)
    assert abs(np.corrcoef(info["tip"].T, info["target"].T)[:3, 3:]).max() < 0.08
    assert info["tip"] == pytest.approx(arm3_tip(info["q"].T).T)


def test_guidance_and_control_do_not_change_the_episodes():
    infos = [
        gymnasium.make(ID, **settings).reset(seed=3)[1]
        for settings in ({}, {"guidance": "none"}, {"control": "computed-torque"})
    ]
    np.testing.assert_equal(infos[1:], infos[:1] * 2)


def test_the_controller_is_given_the_point_and_not_the_pose_behind_it():
    env = gymnasium.make(ID, urdf="kuka")
    drawn, info = env.reset(seed=0)
    given, _ = env.reset(seed=1, options={"q": info["q"], "target": info["target"]})
    assert given.tolist() == drawn.tolist()


def test_the_joint_goal_is_the_nearest_of_the_poses_that_reach_the_target():
    env = gymnasium.make(ID).unwrapped
    for pose in np.array([[1.0, 0.4, 1.0], [1.0 - np.pi, -0.4, -1.0]]):
        env.reset(options={"q": pose + 0.1, "target": arm3_tip(pose)})
        assert env.task.goal[0, 3:] == pytest.approx(pose, abs=1e-4)


def test_raw_torque_is_the_action_times_the_limit_with_no_help():
    env = gymnasium.make(ID)
    env.reset(options={"q": [0, 1.0, 0]})
    info = env.step(np.array([0.5, 0.0, -7.0]))[4]
    assert info["torque"].tolist() == [5.0, 0.0, -8.0]
    assert info["qd"][1] > 0.2  # it falls


def test_computed_torque_holds_the_arm_against_gravity():
    env = gymnasium.make(ID, control="computed-torque")
    env.reset(options={"q": [0, np.pi / 2, 0]})
    for _ in range(20):
        info = env.step(np.zeros(3))[4]
    elbow = 9.81 * (1.0 * 0.175 + 0.1 * 0.35)
    assert info["torque"] == pytest.approx([0, -elbow - 9.81 * (1.5 * 0.2 + 1.1 * 0.4), -elbow], abs=1e-5)
    assert info["q"] == pytest.approx([0, np.pi / 2, 0], abs=1e-6)


@pytest.mark.parametrize(
    ("options", "settings", "ends"),
    [
        ({}, {}, True),
        ({}, {"terminate_on_success": False}, False),
        ({"qd": [0, 0.3, 0]}, {}, False),  # within the tolerance, but moving
        ({"target": [0.015, 0, 1.149]}, {}, False),
        ({"target": [0.015, 0, 1.149]}, {"tolerance": 0.02}, True),
    ],
)
def test_an_episode_terminates_near_the_target_and_at_rest(options, settings, ends):
    env = gymnasium.make(ID, **settings)
    env.reset(options=UPRIGHT | options)
    assert env.step(np.zeros(3))[2] is ends


def test_arm3_is_truncated_after_three_seconds():
    env = gymnasium.make(ID, terminate_on_success=False)
    env.reset(seed=0)
    assert [env.step(np.zeros(3))[3] for _ in range(150)] == [False] * 149 + [True]


@pytest.mark.parametrize("rate", [10, 30])
def test_the_arm_falls_alike_at_any_rate(rate):
    def fall(rate):
        env = gymnasium.make(ID, rate=rate, control="torque")
        env.reset(options={"q": [0, 0.2, 0.3]})
        return [env.step(np.zeros(3))[4] for _ in range(round(0.3 * rate))][-1]

    ours, usual = fall(rate), fall(50)
    assert abs(usual["q"] - [0, 0.2, 0.3]).max() > 0.15
    assert ours["q"] == pytest.approx(usual["q"], abs=0.003)
    assert ours["qd"] == pytest.approx(usual["qd"], abs=0.02)


def test_a_slow_arm_gets_the_time_that_it_needs():
    # The slow waist sets the time. 99% of the gaps between two uniform draws are under 0.9 of their span.
    env = gymnasium.make(ID, joints={"waist": {"speed": 0.5}}).unwrapped
    assert env.config.episode_seconds == pytest.approx(1.5 + 0.9 * 5.4 / 0.5, abs=0.4)


@pytest.mark.parametrize("guidance", ["ik", "none"])
def test_the_dense_reward_is_the_sum_of_its_terms_and_rises_towards_the_target(guidance):
    env, rewards = gymnasium.make(ID, control="computed-torque", guidance=guidance), []
    for offset in (1.0, 0.3, 0.03, 0.003, 0.0):
        env.reset(options={"q": [offset, 0.5, 1.0], "target": arm3_tip([0, 0.5, 1.0])})
        _, reward, _, _, info = env.step(np.zeros(3))
        assert reward == pytest.approx(sum(info[name] for name in info if name.startswith("reward_")))
        rewards.append(reward)
    assert rewards == sorted(set(rewards))
    assert rewards[-1] == pytest.approx(0, abs=1e-4)


def test_jitter_and_contact_are_penalised():
    env = gymnasium.make(ID, floor=0.3)
    env.reset(options={"q": [0, 1.2, 0.3]})
    infos = [env.step(np.array([waist, 0, 0]))[4] for waist in [0.1, -0.1] + [0] * 30]
    assert [info["reward_jitter"] < 0 for info in infos[:4]] == [False, True, True, False]
    assert any(info["contact"] for info in infos)
    assert all((info["reward_contact"] < 0) == info["contact"] for info in infos)


@pytest.mark.parametrize(
    ("reward", "expected"),
    [("distance", -0.5), ("sparse", -1.0), (lambda outcome: -(outcome.distance**2), -0.25)],
)
def test_other_rewards(reward, expected):
    env = gymnasium.make(ID, reward=reward)
    env.reset(options=UPRIGHT | {"target": [0.3, 0, 0.75]})
    assert env.step(np.zeros(3))[1] == pytest.approx(expected)


def test_a_users_home_and_targets():
    envs = gymnasium.make_vec(ID, 50, home=[0.1, 0.2, 0.3], target_box=[[0.5, 0.1, 0.6], [0.3, -0.1, 0.4]])
    _, info = envs.reset(seed=0)
    assert (info["q"] == [0.1, 0.2, 0.3]).all()
    assert abs(info["target"] - [0.4, 0, 0.5]).max(axis=0) == pytest.approx(0.095, abs=0.005)
    assert gymnasium.make(ID, target=[0.3, 0.2, 0.5]).reset()[1]["target"].tolist() == [0.3, 0.2, 0.5]


def test_a_vector_reset_takes_one_option_for_all_or_a_row_for_each():
    poses = [[0, 0.1, 0], [0, 0.2, 0], [0, 0.3, 0]]
    _, info = gymnasium.make_vec(ID, 3).reset(options={"q": poses, "target": [0.3, 0.2, 0.5]})
    assert (info["q"].tolist(), info["target"].tolist()) == (poses, [[0.3, 0.2, 0.5]] * 3)


def test_a_pickled_env_plays_the_same():
    env = gymnasium.make(ID, guidance="none", tolerance=0.03).unwrapped
    twin = pickle.loads(pickle.dumps(env))
    np.testing.assert_equal(twin.reset(seed=1), env.reset(seed=1))
    np.testing.assert_equal(twin.step(np.ones(3)), env.step(np.ones(3)))


def test_rgb_array_shows_the_arm_move():
    env = gymnasium.make(ID, render_mode="rgb_array")
    frames = []
    for shoulder in (0.0, 1.0, 0.0):
        env.reset(options=UPRIGHT | {"q": [0, shoulder, 0]})
        frames.append(env.render())
    assert (frames[0].dtype, frames[0].shape[2]) == (np.uint8, 3)
    assert (frames[0] == frames[2]).all()
    assert (frames[0] != frames[1]).mean() > 0.01


def test_torque_levels():
    for flat, action in ((False, [0, 1, 3]), (True, 0 * 25 + 1 * 5 + 3)):
        env = TorqueLevels(gymnasium.make(ID), levels=5, power=2, flat=flat)
        env.reset()
        assert env.step(action)[4]["torque"].tolist() == [-10, -5, 2]
    with pytest.raises(InputError, match="170,859,375 actions"):
        TorqueLevels(gymnasium.make(ID, urdf="kuka"), levels=15, flat=True)


@pytest.mark.parametrize(
    ("settings", "options", "action", "message"),
    [
        ({}, {}, [0, 0], r"action must have shape \(3,\), but has shape \(2,\)"),
        ({}, {}, [0, np.nan, 0], "action holds a NaN"),
        ({}, {"goal": [0, 0, 1]}, None, "Unknown reset option 'goal': choose from q, qd, target"),
        ({}, {"target": [2, 0, 0.4]}, None, r"\(2, 0, 0.4\) is 1.250 m out of the arm's reach"),
        ({"guidance": "none"}, {"target": [0, 0, 1.25]}, None, "0.100 m out of"),
        ({}, {"q": [0, 2, 0]}, None, "'shoulder' at 2, outside its range of -1.6 to 1.6"),
        ({"floor": 0.3, "home": [0, 1.5, 1.5]}, {}, None, "floor touches forearm"),
        ({"floor": 0.3}, {"target": [0.4, 0, 0.2]}, None, "without touching"),
        ({"tolerence": 0.1}, {}, None, "did you mean 'tolerance'"),
        ({"control": "speed"}, {}, None, "'computed-torque', 'position' or 'tip'"),
        ({"reward": "dence"}, {}, None, "did you mean 'dense'"),
        ({"reward": lambda outcome: 1.0}, {}, [0, 0, 0], r"reward must have shape \(1,\)"),
        ({"target": [5, 0, 0.4]}, {}, None, "4.250 m out of"),
        ({"target_box": [[2, 2, 2], [3, 3, 3]]}, {}, None, "almost none of target_box"),
        ({"target": [0.3, 0.2]}, {}, None, "point goal has 3 numbers"),
        ({"control": "tip"}, {}, None, "control tip"),
        ({"object_size": 0.05}, {}, None, "reach would ignore object_size"),
        ({"arm": "kuka"}, {}, None, "use urdf='kuka'"),
        ({"home": [0, 0]}, {}, None, "home configuration must have shape"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*NaN")
def test_mistakes_get_one_clear_sentence(settings, options, action, message):
    with pytest.raises(InputError, match=message) as caught:
        env = gymnasium.make(ID, **settings)
        env.reset(options=options)
        env.step(action)
    assert "\n" not in str(caught.value)


def test_a_users_reward_gets_its_own_copy_with_the_action_cut():
    def careless(outcome):
        outcome.target -= outcome.tip
        outcome.q *= 0
        return outcome.action[:, 0]

    steps = []
    for reward in (careless, "distance"):
        env = gymnasium.make(ID, reward=reward)
        env.reset(seed=0)
        steps.append([env.step(np.array([10.0, 0, 0])) for _ in range(3)][-1])
    assert steps[0][0].tolist() == steps[1][0].tolist()
    assert steps[0][1] == 1


def test_targets_from_a_box_are_really_within_reach():
    half_out = gymnasium.make_vec(ID, 100, target_box=[[0.6, -0.2, 0.2], [0.9, 0.2, 0.6]])
    assert np.linalg.norm(half_out.reset(seed=0)[1]["target"] - [0, 0, 0.4], axis=1).max() < 0.7502
    planar = {"joints": {"waist": {"lock": 0}}, "target_box": [[0.3, -0.05, 0.5], [0.5, 0.05, 0.7]]}
    assert abs(gymnasium.make_vec(ID, 20, **planar).reset(seed=0)[1]["target"][:, 1]).max() < 1e-6


def test_send_and_receive_must_take_turns():
    envs, actions = gymnasium.make_vec(ID, 2), np.zeros((2, 3))
    envs.reset(options={"target": [[0.3, 0.2, 0.5], None]})
    with pytest.raises(InputError, match=r"send\(\) before"):
        envs.receive()
    envs.send(actions)
    with pytest.raises(InputError, match=r"receive\(\) before"):
        envs.send(actions)
    envs.close()
    with pytest.raises(gymnasium.error.ClosedEnvironmentError):
        envs.step(actions)
