"""Reading an XML file that may be damaged, huge or hostile."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from xml.etree.ElementTree import Element, ParseError
from xml.parsers.expat import ExpatError

from defusedxml import DefusedXmlException, ElementTree

from reacharm.common.errors import InputError

MAX_FILE_BYTES = 10_000_000


def read_xml(path: Path) -> Element:
    """The root element."""
    with reading(path) as file:
        root: Element = ElementTree.parse(file).getroot()
    return root


@contextmanager
def reading(path: Path) -> Iterator[BinaryIO]:
    """Open a file for an XML parser, and turn what goes wrong into an `InputError`."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"the file is over the limit of {MAX_FILE_BYTES / 1e6:g} MB. Is it a URDF?")
        with path.open("rb") as file:
            yield file
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"the file cannot be read ({error.strerror}). Check its path.") from None
    except DefusedXmlException:
        raise InputError("XML entities are not allowed. Remove <!ENTITY> and write the values out.") from None
    except (ParseError, ExpatError, LookupError, ValueError) as error:
        raise InputError(f"broken XML ({error}). Mend the file there.") from None
