"""Closed chains, and contacts that are false or leave the arm no room."""

import numpy as np
import pytest
import trimesh
from trimesh.creation import icosphere
from urdf_samples import (
    LIMIT,
    box,
    frame,
    inertial,
    joint,
    limb,
    link,
    load,
    mesh,
    repaired,
    robot,
    shape,
    write,
)

from reacharm.common.errors import InputError
from reacharm.robot.inspection import report
from reacharm.robot.loading.surfaces import triangles_cross


def legs(count, effort):
    loose = LIMIT.replace("100", str(effort))
    return link("base") + "".join(
        limb("base", f"hip{i}") + limb(f"hip{i}", f"shin{i}", inside=loose) for i in range(count)
    )


TOOL = frame("tool", "shin0", "0 0 0.3")
GAZEBO_JOINT = '<gazebo><joint name="j"><parent>shin0</parent><child>shin1</child></joint></gazebo>'


@pytest.mark.parametrize(
    ("text", "settled"),
    [
        (legs(3, effort=0), {"shin0_joint": {"effort": 1}}),
        (legs(3, effort=0).replace('"100"', '"0"'), {"shin0_joint": {"effort": 1}}),
        (
            legs(2, 1) + frame("cut", "shin1", "0 0 0.3"),
            {f"{n}1_joint": {"lock": 0} for n in ("hip", "shin")},
        ),
        (legs(2, 1) + GAZEBO_JOINT, {f"{name}1_joint": {"lock": 0} for name in ("hip", "shin")}),
    ],
    ids=["delta", "delta with no efforts", "five-bar", "closed for Gazebo"],
)
def test_a_closed_chain_is_refused_until_its_joints_are_accounted_for(tmp_path, text, settled):
    with pytest.raises(InputError, match="closed chains are not modelled"):
        load(tmp_path, text, TOOL)
    assert load(tmp_path, text, TOOL, joints=settled).joint_count == 2


def ringed(ring_visual=""):
    """A ball on the second link sweeps through a slab on the base in three quarters of the waist's range."""
    slab = box("1 1.3 0.05", "0.45 0.55 0.3") + ring_visual
    ball = inertial() + shape('<sphere radius="0.01"/>', "0 0.2 0")
    waist = '<limit lower="-1.5" upper="0.9" effort="9" velocity="1"/>'
    return (
        link("base", box("0.1 0.1 0.1"))
        + link("cover", slab)
        + joint("fix", "base", "cover", "fixed", rpy="0 0 -0.3")
        + limb("base", "a", axis="0 0 1", inside=waist, rpy="0 0 0.7")
        + limb("a", "b", length=0, body=ball)
        + frame("tool", "b", "0 0 0.3")
    )


def test_a_sliver_is_refused_with_the_pair_to_blame(tmp_path):
    text = ringed().replace('lower="-1.5" upper="0.9"', 'lower="-1.9" upper="-0.5"')
    with pytest.raises(InputError, match=r"only \d+%.*b touches base in .*--ignore-pair b base"):
        load(tmp_path, text)
    assert report(load(tmp_path, text, ignore_pairs=[("cover", "b")]))["collision_free_share"] == 1
    with pytest.raises(InputError, match="did you mean 'cover'"):
        load(tmp_path, text, ignore_pairs=[("covr", "b")])


@pytest.mark.parametrize(("link1", "ignored"), [("cover", [("b", "base")]), ("base", [])])
def test_an_srdf_disables_only_the_links_that_it_names(tmp_path, link1, ignored):
    write(tmp_path / "config/moveit.srdf", robot(f'<disable_collisions link1="{link1}" link2="b"/>'))
    assert load(tmp_path, ringed()).description.ignored_pairs == ignored


def test_a_hollow_that_the_hulls_fill_is_no_contact(tmp_path):
    trimesh.creation.annulus(0.25, 0.3, 0.05).export(tmp_path / "ring.stl")
    hoop = ringed(mesh("ring.stl", xyz="0 0 0.3", tag="visual"))
    assert repaired(load(tmp_path, hoop), "not their real ones", "b with base")
    assert load(tmp_path, ringed()).description.ignored_pairs == []


def test_the_stages_of_a_telescope_may_overlap(tmp_path):
    slide = {"kind": "prismatic", "axis": "0 0 1", "inside": '<limit lower="0" upper="0.3"/>'}
    stage = inertial() + box("0.05 0.05 0.32", "0 0 0.16")
    arm = load(tmp_path, link("base"), limb("base", "a", "b", "c", "d", length=0.001, body=stage, **slide))
    assert report(arm)["collision_free_share"] == 1


def test_surfaces_cross_only_where_two_spheres_shells_do():
    shell = icosphere(3).triangles
    for radius, offset in np.random.default_rng(0).uniform((0.2, 0.0), (1.5, 2.6), (40, 2)):
        if min(abs(offset - 1 - radius), abs(offset - abs(1 - radius))) > 0.03:  # more than the facets' error
            other = radius * shell + offset * np.array([0.6, 0.48, 0.64])
            assert triangles_cross(shell, other) == (abs(1 - radius) < offset < 1 + radius)
