"""`collect`: a run's episodes as a Minari dataset, for offline learning and imitation."""

import re
import tempfile
from contextlib import closing, suppress
from copy import deepcopy
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import Space
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector.utils import concatenate, create_empty_array
from pydantic import Field

from reacharm.agents.agent import Policy
from reacharm.common.errors import InputError, MachineError, say
from reacharm.common.settings import Count, Settings
from reacharm.common.user_code import CUSTOM
from reacharm.envs.tasks import TASKS
from reacharm.experiments.policy import load_policy
from reacharm.experiments.problems.gymnasium_envs import Env, make_env
from reacharm.experiments.problems.problem import COLLECTION_SEED
from reacharm.experiments.runs.config import MAX_EPISODES
from reacharm.experiments.runs.folder import copy_arm, open_run
from reacharm.experiments.runs.own_code import OwnCode
from reacharm.experiments.runs.plan import Plan

ARM, DATA = "arm", "data"
_DRAFT = ".draft-"


class CollectOptions(Settings):
    out: Path
    """A new folder for the dataset."""
    episodes: Count = Field(100, ge=1, le=MAX_EPISODES)
    """How many episodes."""
    seed: int = Field(0, ge=0, lt=2**32)
    """Each seed gives other episodes, none of which evaluation uses."""


def collect(run: str | Path, quiet: bool = False, **options: Any) -> Path:
    """Write the dataset and return its folder. `options` are those of `CollectOptions`."""
    own, options = OwnCode.split(options)
    if options.get("out") is None:
        raise InputError("Give a new folder for the dataset, as --out DIR.")
    asked, plan = CollectOptions.parse(options), open_run(Path(run), own)
    if not (find_spec("minari") and find_spec("h5py")):
        raise InputError('collect needs Minari: pip install "minari[hdf5]"')
    out, policy = asked.out, load_policy(run, **own.parts)
    if out.exists() and (not out.is_dir() or any(not each.name.startswith(_DRAFT) for each in out.iterdir())):
        raise InputError(f"{out} already exists and is not empty. Choose another --out.")

    with closing(_env_of(plan)) as env:
        try:
            out.mkdir(parents=True, exist_ok=True)
            # The data comes last and whole, so that no dataset is ever half there.
            with tempfile.TemporaryDirectory(prefix=_DRAFT, dir=out) as draft:
                _write(Path(draft, DATA), env, policy, plan, asked, quiet)
                if plan.arm is not None:
                    Path(draft, ARM).mkdir()
                    copy_arm(plan, Path(draft, ARM))
                    Path(draft, ARM).rename(out / ARM)
                Path(draft, DATA).rename(out / DATA)
        except OSError as error:
            raise MachineError(f"Could not write {out}: {error.strerror or error}.") from error
    return out


def _env_of(plan: Plan) -> Env:
    """As `gymnasium.make` gives it: in its default frame, and with a goal env's dictionaries."""
    if plan.arm is None:
        return make_env(plan.own.env_for(plan.config.run.env)).env
    task = plan.definition.config
    if task.reward.startswith(CUSTOM) and plan.own.reward is None:
        raise InputError(
            "This run's rewards come from your own function, so give it again: --reward FILE.py:NAME."
        )
    settings = task.model_dump(mode="json", exclude_none=True, exclude={"name", "frame"})
    settings |= {"task": plan.own.task or task.name, "reward": plan.own.reward or task.reward}
    name = task.name if task.name in TASKS else "reach"
    return gymnasium.make(f"{name.title()}-v0", urdf=str(plan.arm_folder), **settings)


def _spec_of(env: Env, plan: Plan, out: Path) -> EnvSpec | None:
    """What Minari makes the env from again. None if that takes code which has no name."""
    if (spec := env.spec) is None:
        return None
    if plan.config.task is not None:
        files = {kind: str(Path(text).expanduser().absolute()) for kind, text in plan.own.sources.items()}
        code = {kind: text for kind, text in files.items() if kind in spec.kwargs}
        saved = ("urdf", "object") if plan.config.task.has_mesh else ("urdf",)
        spec = replace(spec, kwargs=spec.kwargs | code | dict.fromkeys(saved, str((out / ARM).resolve())))
    with suppress(TypeError, ValueError):
        spec.to_json()
        return spec
    return None


def _write(path: Path, env: Env, policy: Policy, plan: Plan, asked: CollectOptions, quiet: bool) -> None:
    import minari
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_storage import MinariStorage

    if (spec := _spec_of(env, plan, asked.out)) is None:
        say(
            "warning: the env is made by your own code, so Minari's recover_environment cannot make it.",
            quiet,
        )
    storage = MinariStorage.new(path, env.observation_space, env.action_space, spec, jpeg_encoding=False)
    first = COLLECTION_SEED + asked.seed * MAX_EPISODES
    seeds = range(first, first + asked.episodes)
    storage.update_episodes(EpisodeBuffer(seed=seed, **_episode(env, policy, seed)) for seed in seeds)
    name = re.sub(r"[^\w-]+", "-", asked.out.resolve().name)
    storage.update_metadata(
        {
            "dataset_id": name if re.fullmatch(r".+-v\d+", name) else f"{name}-v0",
            "minari_version": minari.__version__,
            "algorithm_name": plan.config.agent.name,
            "description": f"Collected by reacharm with no exploration: {plan.config.caption}",
        }
    )


def _episode(env: Env, policy: Policy, seed: int) -> dict[str, Any]:
    """It has one more observation than it has steps."""
    observations, steps, ended = [deepcopy(env.reset(seed=seed)[0])], [], False
    policy.reset()
    while not ended:
        action = np.asarray(
            policy.act(_batch(env.observation_space, observations[-1:])), env.action_space.dtype
        )[0]
        observation, reward, terminated, truncated, _ = env.step(action.copy())
        observations.append(deepcopy(observation))  # an env may reuse its arrays
        steps.append((action, np.asarray(reward, float).item(), bool(terminated), bool(truncated)))
        ended = terminated or truncated
    names = ("actions", "rewards", "terminations", "truncations")
    columns = dict(zip(names, map(np.array, zip(*steps, strict=True)), strict=True))
    return columns | {"observations": _batch(env.observation_space, observations)}


def _batch(space: Space[Any], items: list[Any]) -> Any:
    empty: Any = create_empty_array(space, len(items))
    return concatenate(space, items, empty)
