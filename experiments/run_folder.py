"""A run: one folder that holds all that is needed to evaluate, film and resume it, on any machine."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from itertools import count
from pathlib import Path

import filelock
import tomli_w

from reacharm.common.errors import InputError
from reacharm.common.files import write_text
from reacharm.envs.config import TaskConfig
from reacharm.experiments.config import Config, RunConfig
from reacharm.experiments.config_file import read_toml
from reacharm.experiments.plan import OwnCode, Plan, agent_model
from reacharm.robot.config import ArmConfig
from reacharm.robot.loading import open_arm, save_arm

FORMAT = 1
"""Raise this, and migrate older runs in `open_run`, when the files or the observation's layout change."""

CONFIG, POLICY, CHECKPOINT = "config.toml", "policy.safetensors", "checkpoint.safetensors"
METRICS, RESULT, CURVES, VIDEO = "metrics.csv", "result.json", "curves.png", "rollout.mp4"
_LIBRARIES = ("reacharm", "gymnasium", "numba", "numpy", "pybullet", "stable-baselines3", "torch")


def create_run(plan: Plan, out: str | Path | None) -> Path:
    """Make the folder, which appears with its config and arm in it or not at all."""
    if out is None:
        subject = (
            Path(plan.config.arm.urdf).name.split(".")[0] if plan.config.arm else str(plan.config.run.env)
        )
        out = unused_path(Path("runs", subject.rpartition(":")[2].replace("/", "-") or "run"))
    folder = Path(out)
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        hint = f", or continue it with --resume {folder}" if (folder / CONFIG).exists() else ""
        raise InputError(f"{folder} already exists and is not empty. Choose another --out{hint}.")
    if folder.exists() and folder.samefile("."):
        raise InputError("A run needs a folder of its own, not the current one. Choose another --out.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=folder.parent) as scratch:
        draft = Path(scratch, "run")
        draft.mkdir()
        write_config(draft, plan.config)
        if plan.arm is not None:
            save_arm(plan.arm, draft)
        try:
            if folder.exists():
                folder.rmdir()
            draft.rename(folder)
        except OSError:
            raise InputError(f"Something else has just written to {folder}. Choose another --out.") from None
    return folder


def write_config(folder: Path, config: Config) -> None:
    tables = config.tables()
    record = {"format": FORMAT, "versions": {name: version(name) for name in _LIBRARIES}}
    if "task" in tables:
        record["scales"] = tables["task"].pop("scales")
    write_text(folder / CONFIG, tomli_w.dumps(tables | {"record": record}))


def open_run(folder: Path, own: OwnCode) -> Plan:
    """Read a run's config and arm. Nothing in the folder is executed or imported."""
    if not (folder / CONFIG).is_file():
        raise InputError(f"{folder} is not a run: it has no {CONFIG}.")
    path = file_in(folder, CONFIG)
    tables = read_toml(path)
    try:
        record = tables["record"]
        if record["format"] > FORMAT:
            raise InputError(
                f"{folder} has format {record['format']}, and this reacharm reads up to {FORMAT}; upgrade it."
            )
        model = agent_model(tables["agent"]["name"], own)
        try:
            run, agent = RunConfig.parse(tables["run"], "run"), model.parse(tables["agent"], "agent")
            if run.env is not None:
                return Plan(Config(None, None, agent, run), None, own)
            task = TaskConfig.parse(tables["task"] | {"scales": record["scales"]}, "task")
            config = Config(ArmConfig.parse(tables["arm"], "arm"), task, agent, run)
        except InputError as error:
            raise InputError(f"{path} is damaged: {error}") from None
    except (KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged: {error} is missing or wrong.") from None
    return Plan(config, open_arm(folder), own)


def file_in(folder: Path, name: str) -> Path:
    """A run's file, which a link may not swap for one elsewhere."""
    path = folder / name
    if not path.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{path} is a link that leads outside the run.")
    return path


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """The system frees this lock when the process ends, however it ends."""
    try:
        lock = filelock.FileLock(file_in(folder, ".lock")).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"Another process is training {folder}.") from None
    with lock:
        for leftover in folder.glob(".draft-*"):  # of a save that was killed
            shutil.rmtree(leftover, ignore_errors=True)
        yield


def unused_path(path: Path) -> Path:
    """`path`, or the first of path-2, path-3... that doesn't exist."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return next(other for other in numbered if not other.exists()) if path.exists() else path
