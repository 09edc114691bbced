"""The side-by-side figures of a paper: chosen test images, with the outputs of chosen models."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from bench.errors import UserError, suggestion
from bench.names import normalise_name
from bench.report.side_by_side import side_by_side
from bench.report.viewer import track_viewers
from bench.runfolder import Run
from bench.seeds import SEED

DEFAULT_CASES, DEFAULT_MODELS = 4, 4


def comparisons(
    runs: Sequence[Run], tables: Mapping[str, pd.DataFrame], cases: Sequence[str], models: Sequence[str]
) -> Iterator[tuple[str, Figure]]:
    """Yield a figure for each track that has any of the cases and models. The defaults are random and the best."""
    viewers = list(track_viewers(runs, tables).values())
    known = list(dict.fromkeys(name for viewer in viewers for name in viewer.entries))
    if unknown := [name for name in models if name not in known]:
        raise UserError(f"There are no pictures of a model named {unknown[0]!r}. {suggestion(unknown[0], known)}")
    if unknown := [name for name in cases if not any(_matching(viewer.cases, name) for viewer in viewers)]:
        example = f", such as {viewers[0].cases['source'].iloc[0]}" if viewers else ""
        raise UserError(f"No test image is named {unknown[0]!r}. Name a photo of the test split{example}.")

    for viewer in viewers:
        own = [name for name in models if name in viewer.entries] if models else list(viewer.entries)[:DEFAULT_MODELS]
        images = [image for name in cases for image in _matching(viewer.cases, name)]
        if not cases:
            images = list(
                viewer.cases.sample(frac=1, random_state=SEED).drop_duplicates("source").index[:DEFAULT_CASES]
            )
        if own and images:
            yield f"side-by-side-{viewer.track}", side_by_side([viewer.tiles(image, own) for image in images])


def _matching(cases: pd.DataFrame, name: str) -> list[str]:
    """Find a test image by its own name or by its photo's, with or without the folders and the suffix."""
    name = normalise_name(name).replace("\\", "/")

    def is_named(path: str) -> bool:
        return any(f"/{x}".endswith(f"/{name}") for x in (path, path.removesuffix(Path(path).suffix)))

    own = [image for image in cases.index if is_named(image)]
    return own or list(cases[cases["source"].map(is_named)].drop_duplicates(["source", "label"]).index)
