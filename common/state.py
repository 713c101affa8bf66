"""State as arrays and JSON, in one safetensors file. Reading it executes nothing."""

import json
import zlib
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import numpy as np
import safetensors
import safetensors.numpy

from reacharm.common.arrays import Array
from reacharm.common.errors import damaged_if_wrong
from reacharm.common.files import written_whole

State = dict[str, Any]
"""Nested dictionaries whose leaves are NumPy arrays or JSON values."""


def save_state(path: Path, state: State) -> None:
    arrays: dict[str, Array] = {}
    values = json.dumps(_split(state, "", arrays), default=_plain_number)
    # One entry: safetensors writes several in random order, and equal states should give equal files.
    notes = {"values": f"{values}\n{_checksum(values, arrays)}"}
    with written_whole(path) as draft:
        draft.touch()
        usual_mode = draft.stat().st_mode
        try:
            safetensors.numpy.save_file(arrays, draft, notes)
        except safetensors.SafetensorError as error:
            raise OSError(str(error)) from None
        draft.chmod(usual_mode)  # safetensors makes a file that only its owner can read


def load_state(path: Path) -> State:
    with damaged_if_wrong(path, "so restore it from a copy of the run"):
        try:
            with safetensors.safe_open(path, "np") as file:
                values, _, checksum = file.metadata()["values"].partition("\n")
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
        except safetensors.SafetensorError as error:
            raise ValueError(error) from None
        if checksum and checksum != _checksum(values, arrays):
            raise ValueError("its checksum has changed.")
        state: State = json.loads(values)
        for name, array in arrays.items():
            *parents, leaf = map(unquote, name.split("/"))
            reduce(getitem, parents, state)[leaf] = array
    return state


def is_finite(state: State) -> bool:
    """Whether every array is free of NaN and infinity."""
    arrays: dict[str, Array] = {}
    _split(state, "", arrays)
    return all(np.isfinite(array).all() for array in arrays.values())


def _split(state: State, prefix: str, arrays: dict[str, Array]) -> State:
    """Move the arrays into `arrays`, under their paths, and return the rest."""
    values = {}
    for key, value in state.items():
        name = prefix + quote(str(key), safe="")
        if isinstance(value, np.ndarray):
            arrays[name] = np.require(value, requirements="C")
        else:
            values[key] = _split(value, f"{name}/", arrays) if isinstance(value, dict) else value
    return values


def _plain_number(value: Any) -> Any:
    if not isinstance(value, np.generic):
        raise TypeError(f"A state holds arrays in dictionaries, and JSON values, but not this {type(value)}.")
    return value.item()


def _checksum(values: str, arrays: dict[str, Array]) -> str:
    """safetensors notices a file that was cut short, but not one in which a byte has changed."""
    checksum = zlib.crc32(values.encode())
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].data, checksum)
    return f"{checksum:08x}"
