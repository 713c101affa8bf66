"""A config as TOML."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from reacharm.agents.config import AgentConfig
from reacharm.agents.registry import FAMILIES
from reacharm.common.errors import InputError, unknown_name
from reacharm.experiments.runs.config import SECTIONS, Tables, merge, same
from reacharm.experiments.runs.own_code import KINDS
from reacharm.robot.config import ArmConfig
from reacharm.robot.objects import SHAPES

MAX_BYTES = 1_000_000
_RECIPE_KEYS = ("when", "priority", "steps_factor")
_MAY_BE_NONE = ("max_value", "max_jitter")
"""TOML has no None, so "none" takes back what an earlier layer set."""
# The settings that others are derived from.
_GROUNDS = ["preset", "agent", "env", *ArmConfig.model_fields, "control", "guidance", "reward", "goal"]
_GROUNDS += ["obstacles", "task", "rate", "randomize", "vary", "servo_stiffness"]
_GROUNDS += ["object", "object_size"]
_GROUNDS += ["max_speed", "max_acceleration"]


def read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over {MAX_BYTES:,} bytes, far too large for a config.")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text, as TOML must be; save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        # Inside double quotes, the backslashes of a Windows path are escapes.
        hint = " Put a Windows path in single quotes." if "scape" in str(error) or "hex" in str(error) else ""
        raise InputError(f"{path} is not valid TOML: {error}.{hint}") from None
    except RecursionError:
        raise InputError(f"{path} is not a config: it is nested too deeply.") from None


def read_config_file(path: Path) -> Tables:
    """A user's settings. A recipe serves too, and so does a run's config, known by its `record` table."""
    tables = read_toml(path)
    for name in sorted(tables.keys() - _RECIPE_KEYS):
        if not isinstance(tables[name], dict):
            raise InputError(f"In {path}, {name} must stand under one of [{'], ['.join(SECTIONS)}].")
        if name not in (*SECTIONS, "record"):
            raise InputError(f"{path}: {unknown_name('section', name, SECTIONS)}")
    if isinstance(urdf := tables.get("arm", {}).get("urdf"), str) and _beside(path, urdf).is_file():
        tables["arm"]["urdf"] = str(_beside(path, urdf))
    if isinstance(mesh := tables.get("task", {}).get("object"), str) and mesh not in SHAPES:
        # A run's is anyone's, so it names no file but its own.
        tables["task"]["object"] = str(path.parent if "record" in tables else _beside(path, mesh))
    return tables


def code_in(tables: Tables, path: Path) -> dict[str, Any]:
    """What a user's own file says of the settings that may be code. A run's is anyone's, so it has no say."""
    named = {} if "record" in tables else by_flag(tables)
    code = {kind: named[kind] for kind in KINDS if isinstance(named.get(kind), str)}
    files = {kind: text for kind, text in code.items() if ".py:" in text}
    return code | {kind: str(_beside(path, text)) for kind, text in files.items()}


def for_agent(tables: Tables, agent: type[AgentConfig]) -> Tables:
    """Resolve `[agent.NAME]` and `[run.NAME]`, which hold for that agent and those built on it, in order."""
    resolved = merge({}, tables)
    for section in ("agent", "run"):
        given = resolved[section]
        parts = {name: given[name] for name in given if name in FAMILIES and isinstance(given[name], dict)}
        values = {name: value for name, value in given.items() if name not in parts}
        for name, part in parts.items():
            values |= part if issubclass(agent, FAMILIES[name]) else {}
        resolved[section] = values | {name: None for name in _MAY_BE_NONE if values.get(name) == "none"}
    if "when" in tables:  # a recipe serves every agent
        anyones = {name for other in FAMILIES.values() for name in other.model_fields}
        for name in anyones - agent.model_fields.keys():
            resolved["agent"].pop(name, None)
    return resolved


def check_fits_run(path: Path, tables: Tables, flags: Mapping[str, Any]) -> None:
    """A run's config spells out every derived value, which would outrank what these flags should bring."""
    for name in _GROUNDS:
        if name in flags and not same(flags[name], by_flag(tables).get(name)):
            raise InputError(
                f"{path} is a run's config, whose values were derived for another {name}. "
                "Give a file with only the settings that you chose."
            )


def by_flag(tables: Tables) -> dict[str, Any]:
    """The settings by the names of their flags, where a section's `name` goes by the section's."""
    return {
        section if name == "name" else name: value
        for section in SECTIONS
        for name, value in tables.get(section, {}).items()
    }


def _beside(config: Path, name: str) -> Path:
    # Every system understands forward slashes, so a config from Windows works anywhere.
    return config.parent / Path(name.replace("\\", "/")).expanduser()
