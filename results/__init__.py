"""The published tables and plots, installed as `bench.results`."""

from pathlib import Path


def published() -> list[Path]:
    """List the folders of published results, those with the most tables first."""
    folders = (path.parent for path in Path(__file__).parent.glob("*/leaderboard.md"))
    return sorted(folders, key=lambda folder: (-len(list(folder.glob("*.csv"))), folder.name))
