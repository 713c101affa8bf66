"""`reacharm inspect`, as a user runs it."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from urdf_samples import inertial, rig, robot, write

SCRIPT = Path(__file__).parents[1] / "scripts" / "inspect_arm.py"


def inspect(*args):
    command = [sys.executable, "-X", "utf8", SCRIPT, *args]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=False)


def test_flags_and_config_reach_the_json(tmp_path):
    path = write(tmp_path / "rig.xacro", robot(rig(inertial("$(arg mass)"), axis="0 0 2")))
    config = write(
        tmp_path / "arm.toml", '[arm]\ntip = "tool"\n[arm.joints.spin]\neffort = 7'.encode("utf-8-sig")
    )
    flags = ["--xacro-arg", "mass=3", "--tip", "rotor", "--tip-offset", "-0.5", "0", "0", "--config", config]
    result = inspect(path, *flags, "--json")
    facts = json.loads(result.stdout)
    assert (facts["tip"], facts["moving_mass"], facts["joints"][0]["effort"]) == ("rotor_offset", 3, 7)
    assert (len(facts["repairs"]), result.stderr) == (1, "")


def test_the_text_and_the_picture(tmp_path):
    text = inspect("arm3", "--picture", tmp_path / "arm.png").stdout
    assert all(words in text for words in ("tip tip", "shoulder", "can hold", "Repairs: none"))
    assert "\x1b" not in text
    red, _, blue = np.moveaxis(np.asarray(Image.open(tmp_path / "arm.png"), int), -1, 0)
    assert (red > blue + 100).sum() > 100  # the arm's orange rings


def test_a_mistake_is_one_line_on_standard_error(tmp_path):
    result = inspect(tmp_path / "absent.urdf", "--json")
    assert (result.returncode != 0, result.stdout, result.stderr.count("\n")) == (True, "", 1)
    assert "absent.urdf: no such file" in result.stderr
