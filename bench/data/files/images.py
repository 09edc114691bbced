"""The one reader and writer of pictures. A photo is a uint8 array (H, W, 3) in RGB; a mask is bool (H, W)."""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import cv2
import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms, ImageOps

from bench.errors import UserError
from bench.files import atomic

SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".heic", ".heif"}
MAX_MEGAPIXELS = 256
JPEG_QUALITY = 95

pillow_heif.register_heif_opener()


class _PixelLimit:
    """Raises Pillow's process-wide limit to ours for as long as any of our threads is reading a picture."""

    def __init__(self) -> None:
        self.lock, self.readers, self.before = threading.Lock(), 0, Image.MAX_IMAGE_PIXELS

    def __enter__(self) -> None:
        with self.lock:
            if not self.readers:
                self.before, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_MEGAPIXELS * 10**6
            self.readers += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.readers -= 1
            if not self.readers:
                Image.MAX_IMAGE_PIXELS = self.before


_pixel_limit = _PixelLimit()


@contextmanager
def opened(file: Path | IO[bytes]) -> Iterator[Image.Image]:
    """Open a picture and read only its header. Any failure to decode it inside the block names the file."""
    too_large = UserError(f"{file} is over the limit of {MAX_MEGAPIXELS} megapixels.")
    try:
        with _pixel_limit, Image.open(file) as image:
            if image.width * image.height > MAX_MEGAPIXELS * 10**6:
                raise too_large
            yield image
    except Image.DecompressionBombError:
        raise too_large from None
    except FileNotFoundError:
        raise UserError(f"{file} does not exist.") from None
    except Image.UnidentifiedImageError:
        raise UserError(f"{file} is empty or not a picture.") from None
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise UserError(f"{file} cannot be read: {error}") from error


def upright_shape(path: Path) -> tuple[int, int]:
    """Return the height and width that the picture has once it is upright."""
    with opened(path) as image:
        turned = is_sideways(image) and image.format != "TIFF"  # Pillow turns a TIFF's size itself
        return image.size if turned else (image.height, image.width)


def is_sideways(image: Image.Image) -> bool:
    return image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)


def read_photo(path: Path, at_least: int | None = None) -> np.ndarray:
    """Read the upright photo in 8-bit sRGB. Given `at_least`, a JPEG may be decoded smaller, down to that side."""
    with opened(path) as image:
        if at_least:
            image.draft("RGB", (at_least, at_least))
        elif image.format in ("JPEG", "MPO") and image.mode == "RGB" and not _other_profile(image):
            pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR_RGB)  # upright too, in half the time
            if pixels is None:
                raise OSError("it is truncated or damaged")
            return pixels
        ImageOps.exif_transpose(image, in_place=True)
        return to_rgb(image)


def to_rgb(image: Image.Image) -> np.ndarray:
    if image.mode.startswith(("I", "F")):  # deep grey, which `convert` would clip to white
        white = 1 if image.mode == "F" else 65535
        return np.dstack([to_bytes(np.asarray(image) * (255 / white))] * 3)
    profile = _other_profile(image)
    if image.mode != "RGB" and not (profile and image.mode in ("CMYK", "L")):
        image = image.convert("RGBA").convert("RGB")
    if profile:
        with suppress(ImageCms.PyCMSError):  # a profile that does not fit the picture, which viewers pass over too
            return np.array(ImageCms.profileToProfile(image, profile, ImageCms.createProfile("sRGB"), outputMode="RGB"))
    return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def _other_profile(image: Image.Image) -> ImageCms.ImageCmsProfile | None:
    """Return the picture's colour profile, unless that is sRGB or damaged."""
    if data := image.info.get("icc_profile"):
        with suppress(OSError):
            profile = ImageCms.ImageCmsProfile(io.BytesIO(data))
            return None if (profile.profile.profile_description or "").startswith("sRGB") else profile
    return None


def write_image(path: Path, pixels: np.ndarray) -> None:
    """Write a photo or a mask, in the format of the suffix. Only pixels are written, never metadata."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise UserError(f"Cannot write {path}: end its name in one of {', '.join(sorted(SUFFIXES))}.")
    with atomic(path) as temporary:
        if suffix in (".heic", ".heif"):
            Image.fromarray(pixels).save(temporary, quality=JPEG_QUALITY)
        else:
            temporary.write_bytes(encode(pixels, suffix))


def encode(pixels: np.ndarray, suffix: str = ".png") -> bytes:
    """Encode a photo or a mask, losslessly in every format but JPEG."""
    stored = (
        pixels.astype(bool, copy=False).view(np.uint8) * np.uint8(255)
        if pixels.ndim == 2
        else cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    )
    if suffix in (".jpg", ".jpeg", ".jfif"):
        return cv2.imencode(".jpg", stored, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()
    options = [cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_UP] if suffix == ".png" else []  # the quickest to undo
    return cv2.imencode(suffix, stored, options)[1].tobytes()


def resize(pixels: np.ndarray, height: int, width: int | None = None) -> np.ndarray:
    """Resize to a square, unless `width` is given. A mask keeps the pixels that were at least half leaf."""
    width = width or height
    if pixels.shape[:2] == (height, width):
        return pixels
    if pixels.dtype == bool:
        return resize(pixels.view(np.uint8) * np.uint8(255), height, width) > 127
    shrinks = height * width < pixels.shape[0] * pixels.shape[1]
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)


def fit(pixels: np.ndarray, side: int) -> np.ndarray:
    """Shrink, if need be, so that no side is longer than `side`."""
    factor = min(1.0, side / max(pixels.shape[:2]))
    return resize(pixels, *(max(1, round(n * factor)) for n in pixels.shape[:2]))


def subsample(pixels: np.ndarray, stride: int) -> np.ndarray:
    """Take every `stride`-th pixel of a photo or a mask, into a contiguous array. NumPy's own copy is far slower."""
    if stride <= 1:
        return np.ascontiguousarray(pixels)
    size = [max(1, n // stride) for n in pixels.shape[1::-1]]
    return cv2.resize(pixels.view(np.uint8), size, interpolation=cv2.INTER_NEAREST).view(pixels.dtype)


def to_lab(photo: np.ndarray) -> np.ndarray:
    """Convert a photo, or pixels (N, 3), to CIELAB in float32, with L from 0 to 100."""
    rgb = photo.reshape(1, -1, 3) if photo.ndim == 2 else photo
    return cv2.cvtColor(rgb * np.float32(1 / 255), cv2.COLOR_RGB2Lab).reshape(photo.shape)


def to_bytes(values: np.ndarray) -> np.ndarray:
    """Round and clip values on the 0–255 scale to uint8."""
    return np.clip(np.rint(values), 0, 255).astype(np.uint8)
