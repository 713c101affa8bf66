"""Finding ROS packages and meshes near a robot's file, with no ROS installed."""

import glob
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from reacharm.common.errors import InputError
from reacharm.robot.files.xml_file import read_xml

PATH_VARIABLES = ("ROS_PACKAGE_PATH", "AMENT_PREFIX_PATH")
IGNORE_MARKERS = {"COLCON_IGNORE", "CATKIN_IGNORE", "AMENT_IGNORE"}
# The search climbs this many folders above the file's, and gives up on a large tree such as a home folder.
LEVELS_UP = 4
MAX_FOLDERS = 10_000


class Packages:
    def __init__(self, robot_file: Path) -> None:
        folders = robot_file.absolute().parents
        self._ancestors = [Path(os.path.normpath(folder)) for folder in islice(folders, LEVELS_UP + 1)]
        self._declared: dict[str, Path] = {}
        self._further = self._search()
        self.not_found = "is not nearby"
        """What to say of a package that `find` does not give."""
        self.why_missing: dict[Path, str] = {}
        """For the meshes that `find_meshes` did not find."""

    @cached_property
    def own_folders(self) -> list[Path]:
        """From the file's folder up to its package's, or else just to the next."""
        tops = (i for i, folder in enumerate(self._ancestors) if (folder / "package.xml").exists())
        return self._ancestors[: next(tops, 1) + 1]

    def find(self, name: str) -> Path | None:
        """The folder of the nearest package that package.xml calls `name`, or else one of that name."""
        beside = (folder / name for folder in self._ancestors)
        return self._find_declared(name) or next(filter(_is_in_use, beside), None)

    def find_meshes(self, addresses: Iterable[str]) -> dict[str, Path]:
        """The file that each address means. If there is none, a path that is in `why_missing`."""
        parsed = {address: _package_and_path(address) for address in addresses}
        found = {address: _first_file(self._as_written(*parts)) for address, parts in parsed.items()}
        close_by = {address: _first_file(self._close_by(path)) for address, (_, path) in parsed.items()}
        # Many packages have a meshes/base.stl, so only one name may stand for the file's own package.
        names = Counter(package for address, (package, _) in parsed.items() if package and close_by[address])
        own = [name for name in names if self.find(name) in self.own_folders]
        own = own or [name for name, _ in names.most_common() if not self.find(name)][:1]
        meshes = {}
        for address, (package, path) in parsed.items():
            mesh = found[address] or (None if package else _first_file(self._in_packages(path)))
            mesh = mesh or (close_by[address] if package in ("", *own) else None)
            meshes[address] = mesh or Path("(missing)", package, *path.parts[-1:])
            if mesh is None:
                lost = package and not self.find(package)
                cause = f"the package {package} {self.not_found}" if lost else "no such file"
                self.why_missing[meshes[address]] = cause
        return meshes

    def _as_written(self, package: str, path: PurePosixPath) -> Iterator[Path]:
        if not package:
            yield from (folder / path for folder in self._ancestors)
        elif folder := self.find(package):
            yield folder / path

    def _in_packages(self, path: PurePosixPath) -> Iterator[Path]:
        """In a path from another machine, one of the folders may be a package here."""
        for start in range(1, len(path.parts)):
            if package := self._find_declared(path.parts[start - 1]):
                yield package.joinpath(*path.parts[start:])

    def _close_by(self, path: PurePosixPath) -> Iterator[Path]:
        """Ever shorter ends of the path, in the file's own package."""
        ends = [path.parts[start:] for start in range(path.is_absolute(), len(path.parts))]
        for end in [*ends, ("meshes", path.name)]:
            yield from (folder.joinpath(*end) for folder in self.own_folders)

    def _find_declared(self, name: str) -> Path | None:
        while name not in self._declared and (folder := next(self._further, None)):
            with suppress(InputError):  # someone else's broken package
                self._declared.setdefault(
                    read_xml(folder / "package.xml").findtext("name", "").strip(), folder
                )
        return self._declared.get(name)

    def _search(self) -> Iterator[Path]:
        """The folders that hold a package.xml, the nearest first."""
        entries = [entry for name in PATH_VARIABLES for entry in os.environ.get(name, "").split(os.pathsep)]
        seen: set[Path] = set()
        for top in [*(f for f in self._ancestors if f.name), *(Path(e).absolute() for e in entries if e)]:
            queue = [top]
            for folder in islice(queue, MAX_FOLDERS):
                if folder in seen:
                    continue
                seen.add(folder)
                _, children, files = next(folder.walk(follow_symlinks=True), (folder, [], []))
                if folder == top or IGNORE_MARKERS.isdisjoint(files):
                    queue += [folder / child for child in sorted(children) if not child.startswith(".")]
                    if "package.xml" in files:
                        yield folder
            if len(queue) > MAX_FOLDERS:
                self.not_found = f"is not in the first {MAX_FOLDERS:,} folders under {top}"


def _package_and_path(address: str) -> tuple[str, PurePosixPath]:
    """The package is "" for a plain path."""
    address = re.sub(r".*\$\(find\s+(\S+?)\)", r"package://\1", address.strip().replace("\\", "/"))
    scheme, _, location = address.rpartition("://")
    package, _, path = ("", "", location) if scheme in ("", "file") else location.lstrip("/").partition("/")
    return package, PurePosixPath(path.lstrip("/") if package else path)


def _first_file(paths: Iterable[Path]) -> Path | None:
    """A name may be escaped as in a URL, or in another letter case, which Windows and macOS let pass."""
    for path in paths:
        for spelling in dict.fromkeys([path, Path(unquote(str(path)))]):
            if spelling.is_file():
                return spelling
            start = next(filter(Path.is_dir, spelling.parents), spelling.parent)
            pattern = glob.escape(str(spelling.relative_to(start)))
            if file := min(filter(Path.is_file, start.glob(pattern, case_sensitive=False)), default=None):
                return file
    return None


def _is_in_use(folder: Path) -> bool:
    return folder.is_dir() and not any((folder / marker).exists() for marker in IGNORE_MARKERS)
