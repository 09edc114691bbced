"""`python -m bench`."""

import sys
from pathlib import Path

# Python puts the working folder first on the path, where a user's own `models` package would hide ours.
if Path(sys.path[0]).resolve() == Path.cwd().resolve() != Path(__file__).resolve().parents[1]:
    del sys.path[0]

from bench.cli import main

main()
