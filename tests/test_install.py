"""A built wheel, in a new environment that cannot see the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

from run_helpers import PATIENCE, ROOT, TINY, flags

FOLDERS = ("agents", "common", "envs", "experiments", "robot", "scripts", "urdf")


def test_the_wheel_is_complete_and_trains(tmp_path):
    def call(*command):
        variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        # Compiling the kernels anew would take far longer than running them as Python.
        variables["NUMBA_DISABLE_JIT"] = "1"
        done = subprocess.run(
            command,
            cwd=tmp_path,
            env=variables,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
            check=False,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    source = tmp_path / "source"  # a build leaves files behind, and would pack those of an earlier one
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    files = {
        f"reacharm/{path.relative_to(source).as_posix()}" for path in source.rglob("*") if path.is_file()
    }
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    pip, offline = [sys.executable, "-m", "pip"], ["--no-deps", "--no-index"]
    call(*pip, "wheel", *offline, "--no-build-isolation", source)
    shutil.rmtree(source)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == files

    # It borrows the dependencies. The editable install among them hangs on a .pth file, which is not read.
    venv.create(home := tmp_path / "environment", symlinks=True)
    python = home / "bin/python"
    call(*pip, "--python", python, "install", *offline, "--no-compile", wheel)
    (packages,) = home.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    places = call(python, "-c", "import reacharm; print(*reacharm.__path__, sep='\\n')").splitlines()
    assert list(map(Path, places)) == [packages / "reacharm"]

    settings = TINY | {"video": True, "cores": 2, "steps": 60, "episode_seconds": 0.5}
    assert json.loads(call(home / "bin/reacharm", "train", *flags(settings), "--json"))["arm"] == "arm3"
    assert all(
        (tmp_path / "runs/arm3" / name).stat().st_size > 10_000 for name in ("curves.png", "rollout.mp4")
    )
