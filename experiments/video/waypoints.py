"""A user's timed waypoints, from a CSV file as a spreadsheet saves it or a person types it."""

import csv
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from reacharm.common.arrays import Floats
from reacharm.common.errors import InputError

MAX_SECONDS = 600.0
"""The longest episode."""
MAX_CHARACTERS, MAX_LINES = 20_000_000, 200_000
COLUMNS = ("time", "x", "y", "z")

_SEPARATORS = "\t;,| "
# Seconds and metres stay below a thousand, so a comma in a number is a decimal mark.
_NUMBER = re.compile(r"[-+−]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_SECONDS = {"s", "sec", "secs", "second", "seconds"}
_METRES = {"m", "metre", "metres", "meter", "meters"}
_FILLERS = {"pos", "position", "target", "tip"}


@dataclass(frozen=True)
class Waypoints:
    times: Floats
    """(waypoints,), seconds since the first. They rise."""
    points: Floats
    """(waypoints, 3), metres in the base's frame."""
    lines: list[int]
    """Where each stands in its file."""

    def sampled(self, period: float) -> Floats:
        """A smooth path (samples, 3), on which no coordinate overshoots. It ends at the last waypoint."""
        from scipy.interpolate import PchipInterpolator  # slow to import, and most videos never need it

        steps = max(math.ceil(round(self.times[-1] / period, 6)), 1)
        times = (period * np.arange(steps + 1)).clip(max=self.times[-1])
        return np.asarray(PchipInterpolator(self.times, self.points)(times))

    def line_after(self, seconds: float) -> int:
        """The line of the waypoint that the path is heading for at that time."""
        return self.lines[np.searchsorted(self.times[:-1], seconds, side="right")]


class _Row(NamedTuple):
    line: int
    cells: list[str]
    """Without the empty ones at the end."""
    is_comment: bool


class _LineError(ValueError):
    """Takes the line's number, and what is wrong there."""


def read_waypoints(path: Path) -> Waypoints:
    """The columns are those that a header names, or else time, x, y and z."""
    lines = _read_lines(path)
    # A `sep=` line is passed over like any title: the numbers show what separates them.
    separator = max(_SEPARATORS, key=lambda each: _numbers_found(lines, each))
    try:
        rows = list(_rows(lines, separator))
        first = next((index for index, row in enumerate(rows) if _is_waypoint(row)), len(rows))
        body = [row for row in rows[first:] if not row.is_comment]
        if len(body) < 2:
            raise InputError(f"{path} needs at least two rows of numbers: time, x, y and z.")
        places, width = _columns(rows[:first], body[0])
        table = np.array([_values(row, places, width) for row in body])
        _check_times(table[:, 0], body)
    except _LineError as error:
        raise InputError("{}, line {}: {}".format(path, *error.args)) from None
    return Waypoints(table[:, 0] - table[0, 0], table[:, 1:], [row.line for row in body])


def _read_lines(path: Path) -> list[str]:
    try:
        # Numbers and the names that count are ASCII, so this reads Windows code pages too.
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text; it may be UTF-16 or a workbook. Save it as CSV UTF-8.")
    if len(text) > MAX_CHARACTERS or text.count("\n") > MAX_LINES:
        raise InputError(f"{path} has more than {MAX_LINES:,} lines or {MAX_CHARACTERS:,} characters.")
    return text.split("\n")


def _numbers_found(lines: list[str], separator: str) -> int:
    """How many cells at the top of the file are numbers, if this is what separates them."""
    cells = (cell for line in lines[:200] for cell in line[:1000].split(separator))
    return sum(bool(_NUMBER.fullmatch(cell.strip().strip('"'))) for cell in cells)


def _rows(lines: list[str], separator: str) -> Iterator[_Row]:
    """Those that are not blank."""
    # A comment may be the header, as NumPy writes it. A spreadsheet's #REF! or #N/A is no comment.
    bare = [re.sub(r"^#(?![A-Z]{3}|N/A) *", "", line) for line in lines]
    reader, line = csv.reader(bare, delimiter=separator, skipinitialspace=True, strict=True), 1
    try:
        for cells in reader:
            while cells and not cells[-1].strip():
                cells.pop()
            if cells:
                yield _Row(line, [cell.strip() for cell in cells], bare[line - 1] != lines[line - 1])
            line = reader.line_num + 1
    except csv.Error as error:
        raise _LineError(line, f"this is not CSV ({error}). Check its quotation marks.") from None


def _is_waypoint(row: _Row) -> bool:
    """Even a mistyped one, which must not be passed over as a title."""
    numeric = [bool(re.match(r"[-+−]?[.,]?\d", cell)) for cell in row.cells if cell]
    return not row.is_comment and (sum(numeric) > 1 or bool(_NUMBER.fullmatch(row.cells[0])))


def _columns(above: list[_Row], first: _Row) -> tuple[list[int], int]:
    """The places of time, x, y and z in a row, and how many cells a row may have."""
    headers = [row for row in above if sum(_meaning(cell)[0] in COLUMNS for cell in row.cells) > 1]
    if not headers:
        for row in above[-1:]:
            if not row.is_comment and sum(map(bool, row.cells)) >= len(COLUMNS):
                raise _LineError(row.line, "the header must name the columns time, x, y and z.")
        start = next(place for place, cell in enumerate(first.cells) if cell)
        if (count := len(first.cells) - start) != len(COLUMNS):
            raise _LineError(
                first.line, f"with no header, a row is time, x, y and z, but this has {count} values."
            )
        return list(range(start, len(first.cells))), len(first.cells)

    header = headers[-1]
    names = list(header.cells)
    for row in above[above.index(header) + 1 :]:  # units may have a row of their own
        for place, cell in enumerate(row.cells[: len(names)] if len(row.cells) > 1 else ()):
            names[place] += f" {cell}"
    return [_place_of(column, names, header.line) for column in COLUMNS], len(names)


def _place_of(column: str, names: list[str], line: int) -> int:
    places = [place for place, name in enumerate(names) if _meaning(name)[0] == column]
    if len(places) != 1:
        count = "more than one column" if places else "no column"
        raise _LineError(line, f"the header has {count} for {column}. It needs time, x, y and z, once each.")
    units, unit = (_SECONDS, "seconds") if column == "time" else (_METRES, "metres")
    if not _meaning(name := names[places[0]])[1] <= units:
        raise _LineError(line, f"{column} must be in {unit}, but its column is headed {name[:40]!r}.")
    return places[0]


def _meaning(name: str) -> tuple[str | None, set[str]]:
    """Which of `COLUMNS` a heading stands for, if any, and its other words, which should be its unit."""
    plain = name[:100].lower().replace(" in ", " ")  # "x in m", but "x (in)" is in inches
    words = [word for word in re.findall(r"[^\s_.,:/()\[\]-]+", plain) if word not in _FILLERS]
    if not words:
        return None, set()
    if words[0] in ("x", "y", "z"):
        return words[0], set(words[1:])
    # Whatever is in seconds is the time, in any language.
    is_time = words[0] in ("t", "time", "timestamp") or (words[-1] in _SECONDS and _METRES.isdisjoint(words))
    return "time" if is_time else None, set(words[1:])


def _values(row: _Row, places: list[int], width: int) -> list[float]:
    if len(row.cells) > width:
        raise _LineError(
            row.line,
            f"there are {len(row.cells)} values for {width} columns. "
            "With decimal commas, separate the values by semicolons.",
        )
    values = []
    for column, place in zip(COLUMNS, places, strict=True):
        cell = row.cells[place] if place < len(row.cells) else ""
        value = float(cell.replace(",", ".").replace("−", "-")) if _NUMBER.fullmatch(cell) else math.nan
        if not math.isfinite(value):
            found = repr(cell[:40]) if cell else "missing"
            raise _LineError(row.line, f"{column} must be a plain number, but is {found}.")
        values.append(value)
    return values


def _check_times(times: Floats, rows: list[_Row]) -> None:
    for index in np.flatnonzero(np.diff(times) < 1e-9) + 1:
        later, earlier = times[index], times[index - 1]
        raise _LineError(rows[index].line, f"times must rise, but {later:.12g} s follows {earlier:.12g} s.")
    for index in np.flatnonzero(times - times[0] > MAX_SECONDS):
        raise _LineError(
            rows[index].line,
            f"a path may last {MAX_SECONDS:g} s, but this is {times[index] - times[0]:g} s after its start. "
            "Give times in seconds.",
        )
