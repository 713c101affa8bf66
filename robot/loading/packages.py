"""Finding ROS packages and meshes near a robot's file, with no ROS installed."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from reacharm.common.errors import InputError
from reacharm.robot.loading.xml_file import read_xml

PATH_VARIABLES = ("ROS_PACKAGE_PATH", "AMENT_PREFIX_PATH")
# The search climbs this many folders above the file's, and gives up on a large tree such as a home folder.
LEVELS_UP = 4
MAX_FOLDERS = 2000


class Packages:
    def __init__(self, robot_file: Path) -> None:
        folders = robot_file.absolute().parents
        self._ancestors = [Path(os.path.normpath(folder)) for folder in islice(folders, LEVELS_UP + 1)]

    def find(self, name: str) -> Path | None:
        """The folder of the nearest package that package.xml calls `name`, or else one of that name."""
        declared, plain = self._index
        return declared.get(name) or plain.get(name)

    def find_mesh(self, address: str) -> Path:
        """The file that a mesh's address means. If there is none, a path that does not exist."""
        candidates = self._candidates(address.strip().replace("\\", "/"))
        missing = self._ancestors[0] / "(missing)" / PurePosixPath(address).name
        return next((path for path in candidates if os.path.isfile(path)), missing)  # noqa: PTH113, never raises

    def _candidates(self, address: str) -> Iterator[Path]:
        scheme, _, location = address.rpartition("://")
        for spelling in dict.fromkeys([location, unquote(location)]):
            parts = PurePosixPath(spelling).parts
            if scheme in ("", "file"):
                yield from (folder / spelling for folder in self._ancestors)
            elif parts and (package := self.find(parts[0])):
                yield package.joinpath(*parts[1:])
            # A path from another machine: one of its folders may be a package here, or its end may fit.
            # Ends are tried only close by, since many robots have a meshes/link_1.stl.
            for start in range(1, len(parts)):
                if package := self._index[0].get(parts[start - 1]):
                    yield package.joinpath(*parts[start:])
                yield from (folder.joinpath(*parts[start:]) for folder in self._own_folders)
            yield from (folder.joinpath("meshes", *parts[-1:]) for folder in self._own_folders)

    @cached_property
    def _own_folders(self) -> list[Path]:
        """From the file's folder up to its package's, or else just to the next."""
        tops = (i for i, folder in enumerate(self._ancestors) if (folder / "package.xml").exists())
        return self._ancestors[: next(tops, 1) + 1]

    @cached_property
    def _index(self) -> tuple[dict[str, Path], dict[str, Path]]:
        """Folders by the name that their package.xml declares, and by their own name."""
        listed = [Path(entry) for name in PATH_VARIABLES for entry in _split(os.environ.get(name, ""))]
        declared: dict[str, Path] = {}
        plain: dict[str, Path] = {}
        seen: set[Path] = set()
        for top in self._ancestors + listed:
            for folder, files in islice(_walk(top, seen), MAX_FOLDERS):
                plain.setdefault(folder.name, folder)
                if "package.xml" in files:
                    with suppress(InputError):  # someone else's broken package
                        declared.setdefault(
                            read_xml(folder / "package.xml").findtext("name", "").strip(), folder
                        )
        return declared, plain


def _split(paths: str) -> list[str]:
    return [entry for entry in paths.split(os.pathsep) if entry]


def _walk(top: Path, seen: set[Path]) -> Iterator[tuple[Path, list[str]]]:
    """Each folder under `top` that is not in `seen`, with its files, the shallowest first."""
    queue = [top]
    for folder in queue:
        if folder not in seen:
            seen.add(folder)
            _, children, files = next(os.walk(folder), ("", [], []))
            queue += [folder / child for child in sorted(children) if not child.startswith(".")]
            yield folder, files
