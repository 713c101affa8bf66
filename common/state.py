"""State as arrays and JSON, in one safetensors file. Reading it executes nothing."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from reacharm.common.arrays import Array
from reacharm.common.errors import InputError
from reacharm.common.files import written_whole

State = dict[str, Any]
"""Nested dictionaries whose leaves are NumPy arrays or JSON values."""


def save_state(path: Path, state: State) -> None:
    arrays: dict[str, Array] = {}
    values = _split(state, "", arrays)
    with written_whole(path) as draft:
        draft.touch()
        usual_mode = draft.stat().st_mode
        try:
            safetensors.numpy.save_file(arrays, draft, {"values": json.dumps(values)})
        except safetensors.SafetensorError as error:
            raise OSError(str(error)) from None
        draft.chmod(usual_mode)  # safetensors makes a file that only its owner can read


def load_state(path: Path) -> State:
    try:
        with safetensors.safe_open(path, "np") as file:
            state: State = json.loads(file.metadata()["values"])
            for name in file.keys():  # noqa: SIM118 (not a dict)
                *parents, leaf = name.split("/")
                branch = state
                for parent in parents:
                    branch = branch[parent]
                branch[leaf] = file.get_tensor(name)
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged: {error}") from None
    return state


def _split(state: State, prefix: str, arrays: dict[str, Array]) -> State:
    """Move the arrays into `arrays`, under their paths, and return the rest."""
    values = {}
    for key, value in state.items():
        if isinstance(value, np.ndarray):
            arrays[prefix + key] = np.require(value, requirements="C")
        else:
            values[key] = _split(value, f"{prefix}{key}/", arrays) if isinstance(value, dict) else value
    return values
