"""Writing files so that a crash leaves the old one or the new one, never half of either."""

import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import filelock

from reacharm.common.errors import InputError, MachineError


def check_output(path: str | Path, suffixes: Sequence[str]) -> None:
    """Refuse a path that cannot become a file of one of these kinds."""
    if Path(path).suffix.lower() not in suffixes:
        raise InputError(f"Cannot write {path}: its name must end in {' or '.join(suffixes)}.")
    if Path(path).is_dir():
        raise InputError(f"Cannot write {path}: it is a folder.")


@contextmanager
def written_whole(path: str | Path, suffixes: Sequence[str] = ()) -> Iterator[Path]:
    """Give a draft's path, in a scratch folder of its own, and move the draft to `path` if all goes well."""
    path = Path(path)
    try:
        if suffixes:
            check_output(path, suffixes)
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=_draft_prefix(path), dir=path.parent) as folder:
            draft = Path(folder, "draft" + path.suffix.lower())
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise MachineError(f"Could not write {path}: {error.strerror or error}.") from error


def write_text(path: Path, text: str) -> None:
    with written_whole(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, values: object) -> None:
    write_text(path, json.dumps(values, indent=2) + "\n")


def drafts(path: Path) -> Iterator[Path]:
    """What a process that was killed while it wrote `path` left behind."""
    return path.parent.glob(_draft_prefix(path) + "*")


@contextmanager
def locked(path: Path, if_taken: str) -> Iterator[filelock.BaseFileLock]:
    """The system frees this lock when the process ends, however it ends."""
    try:
        held = filelock.FileLock(path).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(if_taken) from None
    with held as lock:
        yield lock


def reopen_closed_streams() -> None:
    """Point a closed standard stream at nothing, or else the next file to be opened would take its place."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def _draft_prefix(path: Path) -> str:
    return f".draft-{path.name[:32]}-"
