"""Labelled pictures side by side, as one figure for a paper."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from matplotlib.figure import Figure

from bench.report.plots import plain, styled

TILE_INCHES = 2.4
LINE_LENGTH = 38  # characters of a caption that fit under one picture


@dataclass(frozen=True)
class Tile:
    title: str
    pixels: np.ndarray | None  # uint8 RGB (H, W, 3) or a bool mask; None if the picture is missing
    caption: str = ""
    before: np.ndarray | None = None  # shown left of a before/after slider

    def as_shown(self, zoom: float, x: float, y: float, slider: float = 0.5) -> Self:
        """Crop to what a zoom about the point (x, y) shows, split at the slider. All but `zoom` are from 0 to 1."""
        if self.pixels is None:
            return self
        shape = np.array(self.pixels.shape[:2])
        size = np.rint(shape / zoom).astype(int).clip(1)
        top, left = np.rint((shape - size) * [y, x]).astype(int)
        window = np.s_[top : top + size[0], left : left + size[1]]
        pixels, split = self.pixels[window].copy(), round(slider * size[1])
        if self.before is not None:
            pixels[:, :split], pixels[:, split : split + 1] = self.before[window][:, :split], 255
        return replace(self, pixels=pixels, before=None)


@styled()
def side_by_side(rows: Sequence[Sequence[Tile]], title: str = "") -> Figure:
    """Lay out rows of tiles, without smoothing. A tile's title is left out where it repeats the one above."""
    columns = max(map(len, rows))
    figure = Figure((TILE_INCHES * columns, (TILE_INCHES + 0.6) * len(rows) + 0.3 * bool(title)), layout="constrained")
    titles = [""] * columns
    for row, tiles in enumerate(rows):
        for column, tile in enumerate(tiles):
            axes = figure.add_subplot(len(rows), columns, row * columns + column + 1, xticks=[], yticks=[])
            pixels = np.full((1, 1), 0.9) if tile.pixels is None else tile.pixels
            axes.imshow(pixels, "gray", vmin=0, vmax=1, interpolation="none")
            axes.spines[:].set_visible(False)
            axes.set_xlabel(plain(textwrap.fill(tile.caption, LINE_LENGTH)), fontsize=8)
            if tile.title != titles[column]:
                axes.set_title(plain(tile.title), fontweight="bold")
            titles[column] = tile.title
    if title:
        figure.suptitle(plain(title), fontsize=9, wrap=True)
    return figure
