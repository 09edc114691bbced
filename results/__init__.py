"""The published tables and plots, installed as `bench.results`."""

from pathlib import Path


def published() -> list[Path]:
    """List the folders of published results."""
    return sorted(path.parent for path in Path(__file__).parent.glob("*/leaderboard.md"))
