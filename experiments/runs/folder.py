"""A run: one folder that holds all that is needed to evaluate, film and resume it, on any machine."""

import csv
import io
import math
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import version
from itertools import chain, count
from pathlib import Path

import tomli_w

from reacharm.common.errors import InputError, MachineError, damaged_if_wrong
from reacharm.common.files import drafts, locked, write_text
from reacharm.envs.config import TaskConfig
from reacharm.experiments.runs.config import Config, RunConfig
from reacharm.experiments.runs.config_file import by_flag, read_toml
from reacharm.experiments.runs.old_runs import with_missing_settings
from reacharm.experiments.runs.own_code import OwnCode
from reacharm.experiments.runs.plan import Plan, agent_model
from reacharm.robot.config import ArmConfig
from reacharm.robot.loading import open_arm, save_arm, save_object
from reacharm.robot.loading.storage import MESH_FOLDER, NOTES_FILE, OBJECT_FILE, URDF_FILE

FORMAT = 2
"""Raise this, and migrate older runs in `open_run`, when the files or the observation's layout change."""

CONFIG, POLICY, CHECKPOINT = "config.toml", "policy.safetensors", "checkpoint.safetensors"
METRICS, RESULT, CURVES, VIDEO = "metrics.csv", "result.json", "curves.png", "rollout.mp4"
TRAINING_LOG = "training.csv"
_LOCK = ".lock"
_PENDING = ".pending-config"
"""The first file of a new run, which becomes its config once the rest is there."""
_LIBRARIES = ("reacharm", "gymnasium", "numba", "numpy", "pybullet", "stable-baselines3", "torch")


def create_run(plan: Plan, out: str | Path | None) -> Path:
    """Make the folder, or fill an empty one. The config comes last, as it is what makes the folder a run."""
    folder = Path(out) if out is not None else _claim_new_folder(plan)
    _require_empty(folder)
    if folder.exists() and folder.samefile("."):
        raise InputError("A run needs a folder of its own, not the current one. Choose another --out.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with sole_writer(folder):
            _require_empty(folder)  # another process may have got here first
            try:
                (folder / _PENDING).touch()
                shutil.rmtree(folder / MESH_FOLDER, ignore_errors=True)  # of an attempt that was killed
                copy_arm(plan, folder)
                write_config(folder / _PENDING, plan.config)
                (folder / _PENDING).replace(folder / CONFIG)
            except BaseException:
                discard_if_untrained(folder)
                raise
    except OSError as error:
        raise MachineError(f"Could not make the run {folder}: {error.strerror or error}.") from error
    return folder


def discard_if_untrained(folder: Path) -> None:
    """Take back `create_run` if nothing was learned, so that the corrected command can use the same name."""
    if not (folder / POLICY).exists() and not (folder / CHECKPOINT).exists():
        with suppress(OSError):
            (folder / CONFIG).replace(folder / _PENDING)
        for name in (MESH_FOLDER, "tensorboard"):
            shutil.rmtree(folder / name, ignore_errors=True)
        with suppress(OSError):
            for name in (URDF_FILE, NOTES_FILE, OBJECT_FILE, _PENDING, _LOCK):
                (folder / name).unlink(missing_ok=True)
            folder.rmdir()


def write_config(path: Path, config: Config) -> None:
    tables = config.tables()
    record = {"format": FORMAT, "versions": {name: version(name) for name in _LIBRARIES}}
    if "task" in tables:
        record["scales"] = tables["task"].pop("scales")
    write_text(path, tomli_w.dumps(tables | {"record": record}))


def open_run(folder: Path, own: OwnCode) -> Plan:
    """Read a run's config and arm. Nothing in the folder is executed or imported."""
    path = file_in(folder, CONFIG)
    if not path.is_file():
        cause = f"it has no {CONFIG}" if folder.is_dir() else "there is no such folder"
        raise InputError(f"{folder} is not a run: {cause}.")
    tables = read_toml(path)
    with damaged_if_wrong(path):
        run_format = tables["record"]["format"]
        if type(run_format) is not int or run_format < 1:
            raise InputError(f"there is no format {run_format!r}.")
    if run_format > FORMAT:
        raise InputError(
            f"{folder} has format {run_format}, and this reacharm reads up to {FORMAT}; upgrade it."
        )
    with damaged_if_wrong(path):
        recorded, agent_name = by_flag(tables), tables["agent"]["name"]
    for kind, name in own.names.items():  # a run goes on with the code that it began with
        if name != recorded.get(kind):
            raise InputError(
                f"This run's {kind} is {recorded.get(kind, 'not set')}, so it cannot take {name}."
            )
    model = agent_model(agent_name, own)
    with damaged_if_wrong(path):
        tables = with_missing_settings(tables, model)
        run, agent = RunConfig.parse(tables["run"], "run"), model.parse(tables["agent"], "agent")
        config = Config(None, None, agent, run)
        if run.env is None:
            task = TaskConfig.parse(tables["task"] | {"scales": tables["record"]["scales"]}, "task")
            config = Config(ArmConfig.parse(tables["arm"], "arm"), task, agent, run)
    if config.arm is None:
        return Plan(config, None, own)
    return Plan(config, open_arm(folder), own, folder, object_folder=folder.resolve())


def write_metrics(folder: Path, rows: Sequence[Mapping[str, float]], name: str = METRICS) -> None:
    """It has the last row's columns. What an earlier row lacks is NaN."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [rows[-1].keys(), *([row.get(key, math.nan) for key in rows[-1]] for row in rows)]
    )
    write_text(folder / name, text.getvalue())


def read_metrics(folder: Path, name: str = METRICS) -> list[dict[str, float]]:
    """A row for each validation; or the rows of `TRAINING_LOG`."""
    path = file_in(folder, name)
    with damaged_if_wrong(path), path.open(newline="", encoding="utf-8") as file:
        return [{key: float(value) for key, value in row.items()} for row in csv.DictReader(file)]


def kept_policy(folder: Path, steps: int) -> Path:
    """Where `keep_policies` puts the policy that was validated after this many steps."""
    return file_in(folder, f"policies/{steps}.safetensors")


def file_in(folder: Path, name: str) -> Path:
    """A run's file. A link could lead anywhere, and reading a pipe would never end."""
    path = folder / name
    is_linked = any((folder / part).is_symlink() for part in (Path(name), *Path(name).parents[:-1]))
    if is_linked or (path.exists() and not path.is_file() and not path.is_dir()):
        raise InputError(f"{path} is a link or a device, where a run has a plain file.")
    return path


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    with locked(file_in(folder, _LOCK), f"Another process is training {folder}."):
        for name in (_PENDING, CONFIG, POLICY, CHECKPOINT, METRICS, TRAINING_LOG, RESULT, CURVES, VIDEO):
            for draft in drafts(folder / name):
                shutil.rmtree(draft, ignore_errors=True)
        yield


def unused_path(path: Path) -> Path:
    """`path`, or the first of path-2, path-3... that doesn't exist."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return next(other for other in chain([path], numbered) if not os.path.lexists(other))


def _claim_new_folder(plan: Plan) -> Path:
    """Under runs/, named after the arm or env. Runs that start at the same moment each get their own."""
    arm, env = plan.config.arm, str(plan.config.run.env)
    subject = Path(arm.urdf).name.split(".")[0] if arm else env.rpartition(":")[2]
    first = Path("runs", re.sub(r"[^\w-]+", "-", subject).strip("-") or "run")
    first.parent.mkdir(exist_ok=True)
    while True:
        with suppress(FileExistsError):
            (folder := unused_path(first)).mkdir()
            return folder


def copy_arm(plan: Plan, folder: Path) -> None:
    if plan.arm is not None:
        save_arm(plan.arm, folder)
    if plan.config.task is not None and plan.config.task.has_mesh:
        save_object(plan.definition.controller().task.scene.objects[0], folder)
    if plan.arm_folder is not None:  # writing an arm anew rounds its angles
        for name in (URDF_FILE, NOTES_FILE):
            shutil.copyfile(plan.arm_folder / name, folder / name)


def _require_empty(folder: Path) -> None:
    """What a kill left of a run that was being made does not count."""
    ours = {_LOCK}
    if (folder / _PENDING).is_file():
        ours |= {
            _PENDING,
            URDF_FILE,
            NOTES_FILE,
            OBJECT_FILE,
            MESH_FOLDER,
            *(d.name for d in drafts(folder / _PENDING)),
        }
    if folder.exists() and (not folder.is_dir() or any(entry.name not in ours for entry in folder.iterdir())):
        hint = f", or continue it with --resume {folder}" if (folder / CONFIG).exists() else ""
        raise InputError(f"{folder} already exists and is not empty. Choose another --out{hint}.")
