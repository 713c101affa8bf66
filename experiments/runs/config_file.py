"""A config as TOML."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from reacharm.common.errors import InputError, unknown_name
from reacharm.experiments.runs.config import Tables
from reacharm.robot.config import ArmConfig

SECTIONS = ("arm", "task", "agent", "run")
MAX_BYTES = 1_000_000
# The settings that others are derived from.
_GROUNDS = ["preset", "agent", "env", *ArmConfig.model_fields, "control", "guidance", "reward", "goal"]
_GROUNDS += ["obstacles", "task", "rate", "randomize", "vary", "servo_stiffness"]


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


def read_config_file(path: Path, flags: Mapping[str, Any] | None = None) -> Tables:
    """A user's settings. A run's own config.toml serves too, and is known by its `record` table."""
    tables = read_toml(path)
    for name, table in tables.items():
        if not isinstance(table, dict):
            raise InputError(f"In {path}, {name} must stand under one of [{'], ['.join(SECTIONS)}].")
        if name not in (*SECTIONS, "record"):
            raise InputError(f"{path}: {unknown_name('section', name, SECTIONS)}")
    if "record" in tables:
        _refuse_new_grounds(path, tables, flags or {})
    urdf = tables.get("arm", {}).get("urdf")
    # Every system understands forward slashes, so a config from Windows works anywhere.
    if isinstance(urdf, str) and (beside := path.parent / urdf.replace("\\", "/")).is_file():
        tables["arm"]["urdf"] = str(beside)
    return tables


def _refuse_new_grounds(path: Path, tables: Tables, flags: Mapping[str, Any]) -> None:
    """A run's config spells out every derived value, which would outrank what these flags should bring."""
    saved = {name: value for table in tables.values() for name, value in table.items()}
    for name in _GROUNDS:
        flag, then = flags.get(name), tables.get(name, {}).get("name", saved.get(name))
        if flag is not None and not np.array_equal(np.array(flag, object), np.array(then, object)):
            raise InputError(
                f"{path} is a run's config, whose values were derived for another {name}. "
                "Give a file with only the settings that you chose."
            )
