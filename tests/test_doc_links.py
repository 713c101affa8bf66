"""The docs' links lead somewhere, and a link to code still starts at the line that its title quotes."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LINK = re.compile(r'\]\((?!http)([^)# ]*)(?:#([^) ]+))?(?: "([^"]+)")?\)')


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links(page):
    for name, anchor, title in LINK.findall(page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        lines = target.read_text(encoding="utf-8").splitlines() if anchor else []
        if target.suffix == ".py" and anchor:
            first = int(anchor.split("-")[0].removeprefix("L"))
            assert title and lines[first - 1].strip().startswith(title), f"{name}#{anchor} has moved"
        elif anchor:
            headings = [re.sub(r"[^\w -]", "", line).strip() for line in lines if line.startswith("#")]
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
