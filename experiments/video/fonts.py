"""Fonts for names from a user's files, which may be in any script."""

import re
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

# This one comes with matplotlib, and its digits are of one width.
USUAL_FONT = str(Path(find_spec("matplotlib").origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf")  # type: ignore[arg-type, union-attr]


@lru_cache(maxsize=256)
def drawable(text: str) -> tuple[str, str]:
    """The text, and the file of an installed font that has it. If none has, code points are spelt out."""
    if re.fullmatch("[ -~·×°✓]*", text):  # the usual labels need not wait for matplotlib's import
        return text, USUAL_FONT
    from matplotlib.font_manager import fontManager, get_font

    def has(file: str, characters: str) -> bool:
        return all(get_font(file).get_char_index(ord(each)) for each in characters.replace("\n", ""))

    if has(USUAL_FONT, text):
        return text, USUAL_FONT
    for font in sorted(fontManager.ttflist, key=lambda font: (font.style != "normal", font.weight != 400)):
        # Last Resort has a box for every character.
        if "Last Resort" not in font.name and Path(font.fname).exists() and has(font.fname, text):
            return text, font.fname
    return "".join(each if has(USUAL_FONT, each) else ascii(each)[1:-1] for each in text), USUAL_FONT
