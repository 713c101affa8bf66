"""Errors that a user can mend. The commands print them as a sentence, with no traceback."""

import csv
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from difflib import get_close_matches
from pathlib import Path


class InputError(ValueError):
    """A setting, file or argument is wrong. The message names the cause and the fix."""


class RunError(RuntimeError):
    """The work could not go on, such as after a diverging loss."""


class MachineError(RunError):
    """The machine failed the work, as with a full disk or a dead worker. Another try may succeed."""


def unknown_name(kind: str, name: str, valid: Iterable[str]) -> str:
    """A sentence that suggests the nearest valid name, or else lists them all."""
    names = list(valid)
    nearest = get_close_matches(name, names, n=1)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(names)}."
    return f"Unknown {kind} {name!r}: {hint}"


@contextmanager
def damaged_if_wrong(path: Path, otherwise: str = "") -> Iterator[None]:
    """Blame `path` if what was read from it lacks a part or has the wrong shape."""
    try:
        yield
    except (
        LookupError,
        TypeError,
        AttributeError,
        ValueError,
        ArithmeticError,
        RuntimeError,
        csv.Error,
    ) as error:
        if isinstance(error, RunError) or (isinstance(error, InputError) and str(path) in str(error)):
            raise
        cause = f"it lacks {error}." if isinstance(error, KeyError) else " ".join(str(error).split())
        raise InputError(f"{path} is damaged{otherwise and f', {otherwise}'}: {cause}") from None


def say(message: str, quiet: bool = False) -> None:
    """On standard error, as standard output is for results."""
    if not quiet:
        with suppress(OSError):  # a log that is closed or full is no reason to lose the work
            print(printable(message), file=sys.stderr, flush=True)


def printable(text: str) -> str:
    """`text` without colours, and with control characters spelt out. Names from a file may hold anything."""
    plain = re.sub(r"\x1b\[[\d;]*m", "", text)
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in plain)
