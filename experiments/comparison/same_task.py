"""Scores can be ranked only if they come from the same arm, task and evaluation episodes."""

import hashlib
import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from reacharm.common.errors import InputError
from reacharm.experiments.runs.plan import Plan
from reacharm.robot.loading import save_arm
from reacharm.robot.loading.storage import NOTES_FILE, URDF_FILE

_TRAINING_ONLY = {"reward", "terminate_on_success", "scales", "randomize", "history", "frame"}


def scored_task(plan: Plan, run: Path | None = None) -> dict[str, Any]:
    """All that a score depends on besides the policy, as JSON values. `run` is a finished run's folder."""
    assert plan.arm is not None and plan.config.task is not None
    with tempfile.TemporaryDirectory() as scratch:
        if run is None:
            save_arm(plan.arm, run := Path(scratch))
        notes = json.loads((run / NOTES_FILE).read_bytes())
        del notes["repairs"]  # they may name the folder that the arm came from
        checksum = hashlib.sha256((run / URDF_FILE).read_bytes() + json.dumps(notes).encode()).hexdigest()
    task = plan.config.task.model_dump(mode="json", exclude=_TRAINING_ONLY)
    if plan.config.task.has_mesh:  # wherever its file was
        meshes = (shape.mesh for shape in plan.definition.controller().task.scene.objects[0].shapes)
        contents = b"".join(mesh.read_bytes() for mesh in meshes if mesh)
        task["object"] = f"the mesh {hashlib.sha256(contents).hexdigest()[:12]}"
    return {
        "arm": plan.arm.description.name,
        "arm_checksum": checksum[:12],
        **task,
        "evaluation_episodes": plan.config.run.evaluation_episodes,
    }


def check_same(tasks: Mapping[str, Mapping[str, Any]]) -> None:
    """`tasks` are `scored_task`s, by whose they are."""
    (first_name, first), *others = tasks.items()
    for name, task in others:
        for key, one, other in differences(first, task):
            raise InputError(
                f"Runs scored on different tasks cannot be ranked: {key} is {one} for {first_name} and "
                f"{other} for {name}."
            )


def differences(one: Mapping[str, Any], other: Mapping[str, Any]) -> list[tuple[str, Any, Any]]:
    """Each setting that differs, with its two values."""
    return [(key, one.get(key), other.get(key)) for key in {**one, **other} if one.get(key) != other.get(key)]
