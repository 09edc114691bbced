"""Contact sheets, for judging many pictures at a glance."""

from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from bench.data.files.images import resize

GAP = 4


def outlined(photo: np.ndarray, mask: np.ndarray, colour: tuple[int, int, int] = (255, 0, 255)) -> np.ndarray:
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    return cv2.drawContours(photo.copy(), contours, -1, colour, max(1, round(max(mask.shape) / 256)))


def captioned(photo: np.ndarray, text: str, side: int) -> np.ndarray:
    """Resize to a square, with a line of text across the top."""
    from matplotlib import get_data_path

    font, tile = (
        ImageFont.truetype(f"{get_data_path()}/fonts/ttf/DejaVuSans.ttf", 13),
        Image.fromarray(resize(photo, side)),
    )
    pen = ImageDraw.Draw(tile, "RGBA")
    pen.rectangle((0, 0, side, 19), (0, 0, 0, 150))
    pen.text((min(4, side - 4 - font.getlength(text)), 2), text, "white", font)  # a long name keeps its end
    return np.asarray(tile)


def contact_sheet(tiles: Sequence[np.ndarray | None], columns: int, side: int = 160) -> np.ndarray:
    """Arrange tiles in rows on white. None leaves a gap."""
    rows, pitch = -(-len(tiles) // columns), side + GAP
    sheet = np.full((rows * pitch + GAP, columns * pitch + GAP, 3), 255, np.uint8)
    for index, tile in enumerate(tiles):
        if tile is not None:
            top, left = (GAP + n * pitch for n in divmod(index, columns))
            sheet[top : top + side, left : left + side] = resize(tile, side)
    return sheet
