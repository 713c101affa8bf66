"""A run: one folder that holds all that is needed to evaluate, film and resume it, on any machine."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from itertools import chain, count
from pathlib import Path

import filelock
import tomli_w

from reacharm.common.errors import InputError, MachineError
from reacharm.common.files import drafts, remove_drafts, write_text
from reacharm.common.user_code import name_of
from reacharm.envs.config import TaskConfig
from reacharm.experiments.runs.config import Config, RunConfig
from reacharm.experiments.runs.config_file import read_toml
from reacharm.experiments.runs.old_runs import with_missing_settings
from reacharm.experiments.runs.own_code import OwnCode
from reacharm.experiments.runs.plan import Plan, agent_model
from reacharm.robot.config import ArmConfig
from reacharm.robot.loading import open_arm, save_arm
from reacharm.robot.loading.storage import MESH_FOLDER, NOTES_FILE, URDF_FILE

FORMAT = 2
"""Raise this, and migrate older runs in `open_run`, when the files or the observation's layout change."""

CONFIG, POLICY, CHECKPOINT = "config.toml", "policy.safetensors", "checkpoint.safetensors"
METRICS, RESULT, CURVES, VIDEO = "metrics.csv", "result.json", "curves.png", "rollout.mp4"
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
                _save_arm(plan, folder)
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
            for name in (URDF_FILE, NOTES_FILE, _PENDING, _LOCK):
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
    with _blaming(path):
        run_format = tables["record"]["format"]
        if type(run_format) is not int or run_format < 1:
            raise InputError(f"there is no format {run_format!r}.")
    if run_format > FORMAT:
        raise InputError(
            f"{folder} has format {run_format}, and this reacharm reads up to {FORMAT}; upgrade it."
        )
    with _blaming(path):
        name = tables["agent"]["name"]
    _require_same("agent", own.agent, name)
    model = agent_model(name, own)
    with _blaming(path):
        tables = with_missing_settings(tables, model)
        run, agent = RunConfig.parse(tables["run"], "run"), model.parse(tables["agent"], "agent")
        config = Config(None, None, agent, run)
        if run.env is None:
            task = TaskConfig.parse(tables["task"] | {"scales": tables["record"]["scales"]}, "task")
            config = Config(ArmConfig.parse(tables["arm"], "arm"), task, agent, run)
    _require_same("task", own.task, config.task and config.task.name)
    _require_same("reward", own.reward, config.task and config.task.reward)
    _require_same("env", own.env, run.env)
    return Plan(config, open_arm(folder), own, arm_folder=folder) if config.arm else Plan(config, None, own)


def file_in(folder: Path, name: str) -> Path:
    """A run's file. A link could lead anywhere, and reading a pipe would never end."""
    path = folder / name
    is_linked = any((folder / part).is_symlink() for part in (Path(name), *Path(name).parents[:-1]))
    if is_linked or (path.exists() and not path.is_file() and not path.is_dir()):
        raise InputError(f"{path} is a link or a device, where a run has a plain file.")
    return path


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """The system frees this lock when the process ends, however it ends."""
    try:
        lock = filelock.FileLock(file_in(folder, _LOCK)).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"Another process is training {folder}.") from None
    with lock:
        for name in (_PENDING, CONFIG, POLICY, CHECKPOINT, METRICS, RESULT, CURVES, VIDEO):
            remove_drafts(folder / name)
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


def _save_arm(plan: Plan, folder: Path) -> None:
    if plan.arm is not None:
        save_arm(plan.arm, folder)
    if plan.arm_folder is not None:  # writing an arm anew rounds its angles
        for name in (URDF_FILE, NOTES_FILE):
            shutil.copyfile(plan.arm_folder / name, folder / name)


def _require_empty(folder: Path) -> None:
    """What a kill left of a run that was being made does not count."""
    ours = {_LOCK}
    if (folder / _PENDING).is_file():
        ours |= {_PENDING, URDF_FILE, NOTES_FILE, MESH_FOLDER, *(d.name for d in drafts(folder / _PENDING))}
    if folder.exists() and (not folder.is_dir() or any(entry.name not in ours for entry in folder.iterdir())):
        hint = f", or continue it with --resume {folder}" if (folder / CONFIG).exists() else ""
        raise InputError(f"{folder} already exists and is not empty. Choose another --out{hint}.")


def _require_same(part: str, own: object, recorded: object) -> None:
    """A run goes on with the code that it began with."""
    name = name_of(own) if callable(own) else own
    if own is not None and name != recorded:
        raise InputError(f"This run's {part} is {recorded or 'not set'}, so it cannot take {name}.")


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path} is damaged: {error}") from None
    except KeyError as error:
        raise InputError(f"{path} is damaged: it lacks {error}.") from None
    except TypeError:
        raise InputError(f"{path} is damaged: a value stands where a table belongs.") from None
