"""One thin file a command: parse, call, print."""

import sys
from pathlib import Path

# `python scripts/NAME.py` puts this folder on the path, where inspect.py would hide Python's own module.
sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != Path(__file__).resolve().parent]
