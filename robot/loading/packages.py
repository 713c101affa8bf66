"""Finding ROS packages and meshes near a robot's file, with no ROS installed."""

import os
import re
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
        beside = (folder / name for folder in self._ancestors)
        return self._declared.get(name) or next(filter(os.path.isdir, beside), None)

    def find_mesh(self, address: str) -> Path:
        """The file that a mesh's address means. If there is none, a path that does not exist."""
        address = re.sub(r".*\$\(find\s+(\S+?)\)", r"package://\1", address.strip().replace("\\", "/"))
        return next(filter(os.path.isfile, self._candidates(address)), self._ancestors[0] / "(missing)")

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
                if package := self._declared.get(parts[start - 1]):
                    yield package.joinpath(*parts[start:])
                yield from (folder.joinpath(*parts[start:]) for folder in self._own_folders)
            yield from (folder.joinpath("meshes", *parts[-1:]) for folder in self._own_folders)

    @cached_property
    def _own_folders(self) -> list[Path]:
        """From the file's folder up to its package's, or else just to the next."""
        tops = (i for i, folder in enumerate(self._ancestors) if (folder / "package.xml").exists())
        return self._ancestors[: next(tops, 1) + 1]

    @cached_property
    def _declared(self) -> dict[str, Path]:
        """Folders by the name in their package.xml."""
        entries = [entry for name in PATH_VARIABLES for entry in os.environ.get(name, "").split(os.pathsep)]
        tops = [folder for folder in self._ancestors if folder.name] + [
            Path(e).absolute() for e in entries if e
        ]
        packages: dict[str, Path] = {}
        seen: set[Path] = set()
        for top in tops:
            for folder, files in islice(_walk(top, seen), MAX_FOLDERS):
                if "package.xml" in files:
                    with suppress(InputError):  # someone else's broken package
                        name = read_xml(folder / "package.xml").findtext("name", "")
                        packages.setdefault(name.strip(), folder)
        return packages


def _walk(top: Path, seen: set[Path]) -> Iterator[tuple[Path, list[str]]]:
    """Each folder under `top` that is not in `seen`, with its files, the shallowest first."""
    queue = [top]
    for folder in queue:
        if folder not in seen:
            seen.add(folder)
            _, children, files = next(folder.walk(follow_symlinks=True), (folder, [], []))
            queue += [folder / child for child in sorted(children) if not child.startswith(".")]
            yield folder, files
