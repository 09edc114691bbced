"""Pictures side by side, lossless, with one zoom for all."""

from dataclasses import dataclass

import numpy as np

from bench.data.files.images import encode
from bench.report.page import data_url
from bench.ui import look


@dataclass(frozen=True)
class Tile:
    title: str
    pixels: np.ndarray
    caption: str = ""
    under: np.ndarray | None = None  # shown left of a before/after slider

    @property
    def source(self) -> str:
        return data_url(encode(self.pixels))

    @property
    def before(self) -> str | None:
        return None if self.under is None else data_url(encode(self.under))


def side_by_side(heading: str, tiles: list[Tile]) -> str:
    return look.render("tiles.html", heading=heading, tiles=tiles)
