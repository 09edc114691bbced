"""Pascal VOC: an XML file of boxes for each photo, and pictures of classes and of objects."""

from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, fromstring

import numpy as np
from PIL import ImageOps

from bench.data.files.images import opened
from bench.data.files.marks import Annotation, from_regions
from bench.data.files.masks import filled, pieces
from bench.data.files.regions import Region, box, is_background, is_lesion, polygon, run_lengths, to_rle
from bench.errors import UserError

FORMAT = "Pascal VOC"
VOID, VOID_COLOUR = 255, 0xE0E0C0  # of the band around each object
MAX_CLASSES = 256
MIN_PIECE = 0.05  # of the largest piece of a class, for a piece to be a leaf


def read_xml(file: Path) -> Element:
    try:
        return fromstring(file.read_bytes())
    except (ParseError, ValueError, LookupError) as error:
        raise UserError(f"{file} is not valid XML: {error}") from error


def parse(file: Path, root: Element) -> Annotation:
    size = [root.findtext(f"size/{side}", "").strip() for side in ("height", "width")]
    return from_regions(
        file, FORMAT, lambda: list(map(_region, root.findall("object"))), root.findtext("filename"), size
    )


def _region(item: Element) -> Region:
    label = item.findtext("name", "").strip()
    if (outline := item.find("polygon")) is not None:  # Roboflow's x1, y1, x2, and LabelMe's points
        return polygon(label, [x.text for x in outline.iter() if x.tag.rstrip("0123456789") in ("x", "y")])
    edges = {x.tag: x.text for x in item.findall("bndbox/*")}
    return box(label, [edges[key] for key in ("xmin", "ymin", "xmax", "ymax")])


def parse_pictures(
    classes: Path | None, objects: Path | None, names: dict[int, str], colours: dict[int, str]
) -> Annotation:
    """Make a leaf of each object, or else of each piece of a class. `colours` names classes by their 0xRRGGBB."""
    file = classes or objects
    assert file

    def regions() -> list[Region]:
        numbers, named = _read_numbers(file, names, colours)
        by_class = {name: numbers == number for number, name in named.items()}
        found = [(name if classes else "", x) for name, mask in by_class.items() for x in _pieces(name, mask)]
        if objects:
            instances, listed = _read_numbers(objects, {}, {})
            if instances.shape != numbers.shape:
                raise ValueError("its pictures of classes and of objects differ in shape.")
            masks = [instances == number for number in listed]
            labels = [max(by_class, key=lambda x: np.sum(by_class[x] & mask), default="") for mask in masks]
            found = [(label if classes else "", mask) for label, mask in zip(labels, masks, strict=True)]
        return [run_lengths(label, to_rle(mask)) for label, mask in _with_their_lesions(found)]

    return from_regions(file, FORMAT, regions)


def _pieces(name: str, mask: np.ndarray) -> list[np.ndarray]:
    return [mask] if is_lesion(name) else pieces(mask, MIN_PIECE)


def _with_their_lesions(found: list[tuple[str, np.ndarray]]) -> list[tuple[str, np.ndarray]]:
    """Give each leaf back the pixels that its lesions were painted over."""
    if len(found) < 2:
        return found
    lesions = np.any([mask & is_lesion(label) for label, mask in found], 0)
    painted = np.any([mask for _, mask in found], 0)

    def whole(leaf: np.ndarray) -> np.ndarray:
        return filled(np.any([x for x in pieces(leaf | lesions) if (x & leaf).any()], 0)) & painted

    return [(label, mask if is_lesion(label) else whole(mask)) for label, mask in found]


def _read_numbers(file: Path, names: dict[int, str], colours: dict[int, str]) -> tuple[np.ndarray, dict[int, str]]:
    """Return each pixel's number, which is its colour in an RGB picture, and the name of each but the background."""
    with opened(file) as image:
        ImageOps.exif_transpose(image, in_place=True)
        numbered, palette = len(image.getbands()) == 1, image.getpalette()
        numbers = np.asarray(image).astype(int) if numbered else _packed(np.asarray(image.convert("RGB")))
    present, named = np.unique(numbers).tolist(), {}
    if len(present) > MAX_CLASSES:
        raise ValueError("it has too many colours for a picture of classes.")
    for number in present:
        colour = (
            int(_packed(np.array(palette[3 * number : 3 * number + 3]))) if palette else None if numbered else number
        )
        is_void = number == (VOID if numbered else VOID_COLOUR) and len(present) > 2
        if colour is not None and colour in colours:
            named[number] = colours[colour]
        elif number and not is_void:
            named[number] = names.get(number, f"class {number}" if numbered else f"class {number:06x}")
    return numbers, {number: name for number, name in named.items() if not is_background(name)}


def _packed(colours: np.ndarray) -> np.ndarray:
    return colours.astype(int) @ [1 << 16, 1 << 8, 1]
