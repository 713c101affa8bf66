"""Reading XML as leniently as ROS and PyBullet do, but never a file that is cut short."""

import logging
import re
from pathlib import Path
from typing import NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from bs4 import UnicodeDammit

from reacharm.common.errors import InputError

MAX_FILE_BYTES = 10_000_000
# They say nothing about the robot, and people break XML's rules for them.
_COMMENT_OR_DECLARATION = re.compile(r"<!--.*?(?:-->|\Z)|<\?xml\s[^<>]*>", re.DOTALL)

logging.getLogger("bs4").addHandler(logging.NullHandler())


def read_xml(path: Path) -> Element:
    """The root element."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"the file is over the limit of {MAX_FILE_BYTES / 1e6:g} MB. Is it a URDF?")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"the file cannot be read ({error.strerror}). Check its path.") from None
    return parse_xml(decode(content))


def decode(content: bytes) -> str:
    return UnicodeDammit(content, user_encodings=["utf-8"]).unicode_markup or ""


def without_comments(text: str) -> str:
    """Also without the declaration. Each line keeps its number."""
    return _COMMENT_OR_DECLARATION.sub(lambda found: "\n" * found[0].count("\n"), text)


def parse_xml(text: str) -> Element:
    """Namespaces play no part: a tag is what is written, such as "xacro:macro"."""
    tree, parser = TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = tree.start, tree.end
    parser.CharacterDataHandler, parser.EntityDeclHandler = tree.data, _refuse_entity
    try:
        parser.Parse(without_comments(text), True)
    except expat.ExpatError as error:
        cause = f"{expat.ErrorString(error.code)}, on line {error.lineno}"
        raise InputError(f"broken XML ({cause}). Mend the file there.") from None
    return tree.close()


def _refuse_entity(*_: object) -> NoReturn:
    raise InputError("XML entities are not allowed. Remove <!ENTITY> and write the values out.")
