"""Errors that a user can mend. The commands print them as a sentence, with no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A setting, file or argument is wrong. The message names the cause and the fix."""


class RunError(RuntimeError):
    """The work could not go on, such as after a diverging loss or a dead worker."""


def unknown_name(kind: str, name: str, valid: Iterable[str]) -> str:
    """A sentence that suggests the nearest valid name, or else lists them all."""
    names = list(valid)
    nearest = get_close_matches(name, names, n=1)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(names)}."
    return f"Unknown {kind} {name!r}: {hint}"
