"""Arms that differ from their file, and servos, against Pinocchio and an adaptive solver."""

import json

import numpy as np
import physics_rigs as rigs
import pinocchio as pin
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from physics_reference import Reference
from pytest import approx
from run_helpers import assert_refused, reacharm, tiny_run
from scipy.integrate import solve_ivp

from reacharm.common.errors import InputError
from reacharm.envs.single import ArmEnv
from reacharm.envs.vector import ArmVectorEnv
from reacharm.experiments import evaluate, load_policy
from reacharm.experiments.evaluation.results import describe
from reacharm.robot.arm import Perturbation
from reacharm.robot.simulator.randomized import RandomizedSimulator

BENT = {"q": [0.3, 0.6, 0.9], "target": [0.3, 0.2, 0.6]}
CLASSICAL = {
    "agent": "classical",
    "cores": 1,
    "video": False,
    "validation_episodes": 1,
    "evaluation_episodes": 6,
}


def changed_reference(arm, deviation):
    reference = Reference(arm)
    model = reference.model
    for joint, factor in enumerate(deviation.mass, start=1):
        old = model.inertias[joint]
        model.inertias[joint] = pin.Inertia(factor * old.mass, old.lever, factor * old.inertia)
    tip = model.frames[reference.tip_frame]
    model.inertias[tip.parentJoint] += pin.Inertia(
        deviation.payload, tip.placement.translation, np.zeros((3, 3))
    )
    model.damping[:] *= deviation.damping
    model.friction[:] += deviation.friction
    return reference


def play(env, actions, **options):
    infos = [env.reset(seed=0, options=BENT | options)[1]]
    infos += [env.step(action)[4] for action in actions]
    return {name: np.array([info[name] for info in infos[1:]]) for name in infos[-1]}


def test_each_arm_moves_with_its_own_masses_payload_damping_friction_and_strength():
    arm, random = rigs.arm3(), np.random.default_rng(0)
    simulator, count = RandomizedSimulator(arm, 0.02), 4
    deviations = [
        Perturbation(
            random.uniform(0.5, 1.5, 3),
            payload,
            *random.uniform([[0], [0], [0.3]], [[3], [0.5], [0.6]], (3, 3)),
        )
        for payload in (0.0, 0.3, 1.0, 0.1)
    ]
    for index, deviation in enumerate(deviations):
        simulator.vary(index, deviation)
    q, qd = random.uniform(-0.8, 0.8, (count, 3)), random.choice([-3.0, 3.0], (count, 3))
    torque = random.uniform(-1, 1, (count, 3)) * arm.effort * [0.2, 1, 0.4]
    new_qd = simulator.step(q, qd, torque)[1]
    for index, deviation in enumerate(deviations):
        given = torque[index].clip(*np.outer([-1, 1], deviation.strength * arm.effort))
        expected = changed_reference(arm, deviation).after(0.02, q[index], qd[index], given)[1]
        nominal = Reference(arm).after(0.02, q[index], qd[index], torque[index])[1]
        assert abs(new_qd[index] - expected).max() < 0.1 * abs(nominal - expected).max()


def test_the_controller_knows_nothing_of_a_payload():
    """Computed torque holds the file's arm, so the real one falls by the payload's weight."""
    env = ArmEnv(control="computed-torque", vary={"payload": 0.3})
    played, q = play(env, np.zeros((1, 3))), np.array(BENT["q"])
    holding = Reference(env.arm).rigid_torque(q, 0 * q, 0 * q)
    assert_allclose(played["torque"][0], holding, atol=1e-9)
    loaded = changed_reference(env.arm, Perturbation(np.ones(3), 0.3, 1, 0, 1))
    assert_allclose(played["qd"][0], loaded.after(0.02, q, 0 * q, holding)[1], atol=0.003)
    assert abs(played["qd"][0]).max() > 0.05


def test_a_delayed_weak_motor_gives_a_part_of_an_earlier_command():
    actions = np.random.default_rng(0).uniform(-0.5, 0.5, (8, 3))
    varied = play(ArmEnv(vary={"delay": 2, "strength": 0.7}), actions)
    exact = play(ArmEnv(), np.vstack([np.zeros((2, 3)), 0.7 * actions[:-2]]))
    assert_allclose(varied["q"], exact["q"], atol=1e-6)
    assert_allclose(varied["torque"], actions * [10, 20, 8])


def test_noise_reaches_the_observation_and_not_the_score():
    env, errors = ArmEnv(control="position", vary={"noise": 0.01}), []
    env.reset(seed=0, options=BENT)
    for _ in range(140):
        observation, *_, info = env.step(np.zeros(3))
        errors.append(
            [observation[:3] * [3, 1.6, 2.4] - info["q"], observation[3:6] * [6, 4, 6] - info["qd"]]
        )
        assert info["distance"] == approx(
            np.linalg.norm(env.arm.forward_kinematics(info["q"]) - BENT["target"])
        )
    assert np.std(errors, axis=(0, 2)) == approx([0.01, 0.01 / 0.02], rel=0.12)


def test_episodes_draw_from_the_whole_of_each_range_and_keep_their_starts_and_targets():
    varied, exact = ArmVectorEnv(200, randomize=True, vary={"mass": [0.5, 0.6]}), ArmVectorEnv(200)
    for name in ("q", "target"):
        assert_array_equal(varied.reset(seed=0)[1][name], exact.reset(seed=0)[1][name])
    drawn = varied.get_state()
    assert varied.config.vary.mass == (0.5, 0.6) and set(drawn["delay"]) == {0, 1}
    for name in ("mass", "payload", "damping", "friction", "strength", "noise"):
        low, high = np.transpose(getattr(varied.config.vary, name))
        shares = (drawn[name] - low) / (high - low)
        assert 0 <= shares.min() < 0.05 and 0.95 < shares.max() <= 1
    assert not varied.arm.friction.any() and drawn["friction"].min() > 0
    varied.reset()
    assert not np.isin(varied.get_state()["mass"], drawn["mass"]).any()


def test_a_servo_is_a_spring_and_a_damper_within_the_effort_limit():
    stiffness, damping = np.array([60.0, 150.0, 40.0]), np.array([4.0, 8.0, 2.0])
    env = ArmEnv(control="position", servo_stiffness=stiffness, servo_damping=damping)
    played = play(env, [[0.4, -0.5, 0.3]] * 10 + [[0, 0, 0]] * 70)
    assert_allclose(played["servo_target"][2] - BENT["q"], 3 * 1.25 * 0.02 * np.array([2.4, -2.0, 1.8]))
    reference, state = Reference(env.arm), np.append(BENT["q"], np.zeros(3))

    def rates(_, state, goal):
        q, qd = state.reshape(2, 3)
        torque = (stiffness * (goal - q) - damping * qd).clip(-env.arm.effort, env.arm.effort)
        return np.append(qd, reference.acceleration(q, qd, torque))

    for goal, q in zip(played["servo_target"], played["q"], strict=True):
        state = solve_ivp(rates, (0, 0.02), state, args=[goal], rtol=1e-5).y[:, -1]
        assert_allclose(q, state[:3], atol=0.02)  # under half of a step's travel
    # At rest it sags until the spring carries the weight.
    assert_allclose(stiffness * (goal - q), reference.rigid_torque(q, 0 * q, 0 * q), atol=0.05)
    assert_allclose(played["torque"][-1], stiffness * (goal - q), atol=0.05)


def test_one_number_sets_every_servo():
    config = ArmEnv(control="position", servo_stiffness=20, servo_damping=0.5).config
    assert (config.servo_stiffness, config.servo_damping) == ((20, 20, 20), (0.5, 0.5, 0.5))


def test_a_factor_on_no_damping_is_refused():
    with pytest.raises(InputError, match="no damping"):
        ArmEnv(arm=rigs.skewed(), vary={"damping": 2})


def test_a_servos_target_stays_near_a_blocked_joint_and_within_its_range():
    table = {"box": [0.6, 0.6, 0.1], "center": [-0.6, 0, 0.6]}
    played = play(ArmEnv(control="position", obstacles=[table]), [[1, 1, 0]] * 60, q=[2.8, 0.3, 0])
    assert played["contact"][-1] and played["servo_target"][-1, 0] <= 3.0
    assert played["servo_target"][-1, 1] - played["q"][-1, 1] < 0.6


def test_a_position_policy_gives_joint_targets_and_no_torque(tmp_path, shared_run, no_curves):
    policy = load_policy(tiny_run(tmp_path / "run", control="position"))
    assert policy.joint_targets([0, 0.5, 1], [0, 0, 0], BENT["target"]) == approx([0, 0.5, 1], abs=0.15)
    with pytest.raises(InputError, match="call joint_targets"):
        policy.torque([0, 0.5, 1], [0, 0, 0], BENT["target"])
    with pytest.raises(InputError, match="call torque"):
        load_policy(shared_run).joint_targets([0, 0.5, 1], [0, 0, 0], BENT["target"])


@pytest.mark.parametrize("control", ["torque", "position"])
def test_only_an_integral_term_lets_the_classical_controller_carry_an_unknown_load(
    tmp_path, no_curves, control
):
    gains = {"stiffness": 0.25, "control": control} | ({"speed_gain": 0.45} if control == "torque" else {})
    errors = [
        evaluate(tiny_run(tmp_path / str(rate), CLASSICAL | gains, integral=rate), vary={"payload": 0.8})
        for rate in (0, 4)
    ]
    assert errors[0]["median_error_m"] > 0.003 > 0.0005 > errors[1]["median_error_m"]


def test_robustness_is_printed_and_drawn_and_agrees_with_single_scores(tmp_path, no_curves, one_core):
    run = tiny_run(tmp_path / "run", CLASSICAL, episode_seconds=1.3)
    outcome = reacharm("evaluate", run, "--robustness", "--episodes", 3, "--json", "--out", tmp_path / "out")
    result = json.loads(outcome.out)
    curves = result["robustness"]["curves"]
    assert list(curves) == ["mass", "payload", "damping", "friction", "strength", "noise", "delay"]
    assert curves["delay"]["success_rate"][0] == result["success_rate"] > 0.5
    late = json.loads(reacharm("evaluate", run, "--vary", "delay", 3, "--episodes", 3, "--json").out)
    assert late["vary"] == {"delay": [3, 3]}
    mixed = evaluate(run, episodes=1, vary={"delay": 1, "friction": [[0, 0.1], [0.1, 0.3], [0, 0]]})
    assert describe(mixed).endswith("Randomised     friction 0 to 0.3, delay 1")
    assert curves["delay"]["success_rate"][3] == late["success_rate"] == 0
    assert (tmp_path / "out/robustness.png").stat().st_size > 10_000


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("mas 1", "did you mean 'mass'"),
        ("mass 1.2 0.8", "low first"),
        ("mass 0", "vary.mass"),
        ("payload", "one number, or two"),
        ("payload 1 2 3", "one number, or two"),
        ("delay 0.5", "integer"),
        ("noise nan", "finite"),
    ],
)
def test_a_wrong_range_is_refused(shared_run, words, message):
    assert_refused(reacharm("evaluate", shared_run, "--vary", *words.split()), message)
