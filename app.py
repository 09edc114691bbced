"""Starts the LeafBench app. `python app.py --help` lists its options."""

import sys

from bench.cli import main

if __name__ == "__main__":
    main(["app", *sys.argv[1:]])
