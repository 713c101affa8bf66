"""Reading an XML file that may be damaged, huge or hostile."""

from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from reacharm.common.errors import InputError

MAX_FILE_BYTES = 10_000_000


def read_xml(path: Path) -> Element:
    """The root element. Like every error of this package, ours leave it to the caller to name the robot."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"the file is over the limit of {MAX_FILE_BYTES / 1e6:g} MB. Is it a URDF?")
        root: Element = ElementTree.parse(path).getroot()
    except OSError as error:
        raise InputError(f"the file cannot be read ({error.strerror}). Check its path.") from None
    except DefusedXmlException:
        raise InputError("XML entities are not allowed. Remove <!ENTITY> and write the values out.") from None
    except (ParseError, LookupError, ValueError) as error:
        raise InputError(f"broken XML ({error}). Mend the file there.") from None
    return root
