"""Fonts for names from a user's files, which may be in any script."""

from functools import lru_cache
from pathlib import Path

import matplotlib
from matplotlib.font_manager import fontManager, get_font

# This one comes with matplotlib, and its digits are of one width.
USUAL_FONT = str(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"))


@lru_cache(maxsize=256)
def drawable(text: str) -> tuple[str, str]:
    """The text, and the file of an installed font that has it. If none has, code points are spelt out."""
    if _has(USUAL_FONT, text):
        return text, USUAL_FONT
    for font in sorted(fontManager.ttflist, key=lambda font: (font.style != "normal", font.weight != 400)):
        # Last Resort has a box for every character.
        if "Last Resort" not in font.name and Path(font.fname).exists() and _has(font.fname, text):
            return text, font.fname
    return "".join(each if _has(USUAL_FONT, each) else ascii(each)[1:-1] for each in text), USUAL_FONT


def _has(file: str, text: str) -> bool:
    return all(get_font(file).get_char_index(ord(each)) for each in text.replace("\n", ""))
