"""Other people's arms, as they ship them."""

from contextlib import closing
from functools import cache
from pathlib import Path
from xml.etree.ElementTree import tostring

import numpy as np
import pytest
from urdf_samples import check_against_pinocchio, real_config

from reacharm.common.errors import InputError
from reacharm.robot.config import ArmConfig
from reacharm.robot.files.xacro_file import expand_xacro
from reacharm.robot.inspection import report
from reacharm.robot.loading import load_arm
from reacharm.robot.loading.pipeline import SHORT_NAMES
from reacharm.robot.simulator import Simulator

TIPS_AND_JOINTS = {
    "abb_irb5400": ("tool0", 6),
    "fanuc_m10ia": ("tool0", 6),
    "kinova_gen3_2f85": ("gen3_end_effector_link", 7),
    "kinova_jaco": ("j2n6s300_end_effector", 6),
    "kuka": ("lbr_iiwa_link_7", 7),
    "kuka_iiwa7": ("iiwa_link_ee", 7),
    "open_manipulator_x": ("end_effector_link", 4),
    "panda": ("panda_grasptarget", 7),
    "panda_moveit": ("panda_hand", 7),
    "planar_2link": ("endEffector", 2),
    "rrbot": ("hokuyo_link", 2),
    "scara_icube": ("tool0", 3),
    "so100": ("gripper", 5),
    "ur5e": ("tool0", 6),
    "widowx_rl_reach": ("gripper_rail_link", 5),
    "xarm6": ("link6", 6),
    "yumi_dual": ("gripper_r_base", 7),
}
REPAIRED = {"abb_irb5400", "fanuc_m10ia", "panda_moveit", "widowx_rl_reach", "xarm6"}
WITH_VALID_INERTIAS = sorted(TIPS_AND_JOINTS.keys() - REPAIRED)


@cache
def real_arm(name):
    return load_arm(real_config(name))


@pytest.mark.parametrize("name", TIPS_AND_JOINTS)
def test_it_is_ready_to_train(name):
    facts = report(real_arm(name))
    assert (facts["tip"], len(facts["joints"])) == TIPS_AND_JOINTS[name]
    assert facts["too_weak"] == (name == "abb_irb5400")
    assert facts["floor"] is not None
    assert facts["collision_free_share"] > 0.3


@pytest.mark.parametrize("name", WITH_VALID_INERTIAS)
def test_it_agrees_with_pinocchio_on_the_original_file(name):
    config = real_config(name)
    path = SHORT_NAMES.get(name, Path(config.urdf))
    if path.suffix == ".xacro":
        text = tostring(expand_xacro(path, config.xacro_args)[0], "unicode")
    else:
        text = path.read_text(encoding="utf-8")
    check_against_pinocchio(real_arm(name), text)


@pytest.mark.parametrize("name", TIPS_AND_JOINTS)
def test_random_full_torques_do_not_blow_it_up(name):
    arm, random = real_arm(name), np.random.default_rng(0)
    with closing(Simulator(arm)) as simulator:
        q = np.array([pose for pose in arm.random_poses(30) if not simulator.collides(pose[None])][:4])
        qd = np.zeros_like(q)
        for _ in range(100):
            q, qd, _ = simulator.step(q, qd, random.choice([-1, 1], q.shape) * arm.effort)
            assert (abs(qd) < 25 * arm.speed).all()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ur5e", "--xacro-arg name=.* --xacro-arg ur_type=ur5e"),
        ("yumi_dual", "gripper_r_base, gripper_l_base"),
    ],
)
def test_it_asks_for_what_it_cannot_know(name, expected):
    with pytest.raises(InputError, match=expected):
        load_arm(ArmConfig(urdf=real_config(name).urdf))
