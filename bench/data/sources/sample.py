"""The built-in sample: soybean and rice leaves rendered from a seed, so that every command can be tried at once."""

from pathlib import Path

import cv2
import numpy as np

from bench.data.files.images import to_bytes, write_image
from bench.data.files.masks import depth_inside
from bench.files import write_record
from bench.parallel import in_parallel
from bench.seeds import SEED, seeded_rng

SAMPLE_RECORD = "drawn-sample.json"
SIDE = 256
CLASSES = {"soybean_healthy": 55, "soybean_septoria": 55, "rice_healthy": 15, "rice_brown_spot": 15}

_Y, _X = np.mgrid[:SIDE, :SIDE].astype(np.float32) / SIDE


def write_sample(folder: Path, classes: dict[str, int] = CLASSES) -> Path:
    """Write `images/<class>/` and `masks/<class>/`, unless they are there already."""

    def write(item: tuple[str, int]) -> None:
        label, number = item
        photo, mask = render_photo(
            seeded_rng(SEED, label, number), rice="rice" in label, diseased="healthy" not in label
        )
        write_image(folder / "images" / label / f"{number:03d}.png", photo)
        write_image(folder / "masks" / label / f"{number:03d}.png", mask)

    if not (folder / SAMPLE_RECORD).exists():
        in_parallel(write, [(label, n) for label, count in classes.items() for n in range(count)], "Rendering leaves")
        write_record(folder / SAMPLE_RECORD, {"seed": SEED, "classes": classes})
    return folder


def render_photo(rng: np.random.Generator, *, rice: bool, diseased: bool) -> tuple[np.ndarray, np.ndarray]:
    """Render one leaf over soil and blurred foliage, under a random light. Returns the photo and its mask."""
    grain = 0.16 * _noise(rng, 7) + 0.12 * _noise(rng, 40) + 0.08 * _noise(rng, 128)
    scene = (_colour(rng, (105, 80, 58)) * (1 + grain)[..., None]).astype(np.float32)
    green = _colour(rng, (92, 142, 52) if rice else (68, 128, 58))
    for _ in range(9 if rice else 6):
        leaf, mask = _leaf(rng, green * rng.uniform(0.6, 1.0), rice, rng.uniform(0, 1, 2), rng.uniform(0.5, 0.8))
        scene = _lay(leaf, mask, scene)
    scene = cv2.GaussianBlur(scene, (0, 0), rng.uniform(0.8, 1.8))

    leaf, mask = _leaf(rng, green * rng.uniform(0.95, 1.15), rice, rng.uniform(0.44, 0.56, 2), rng.uniform(0.85, 1.1))
    scene = _lay(_spotted(rng, leaf, mask, rice) if diseased else leaf, mask, scene)
    warmth = rng.uniform(-0.12, 0.16)
    light = rng.uniform(0.75, 1.35) * np.array([1 + warmth, 1, 1 - warmth]) * (1 + 0.08 * _noise(rng, 3))[..., None]
    return to_bytes(scene * light + rng.normal(0, 1.5, scene.shape)), mask


def _noise(rng: np.random.Generator, cells: int) -> np.ndarray:
    return cv2.resize(rng.standard_normal((cells, cells), np.float32), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)


def _colour(rng: np.random.Generator, rgb: tuple[int, int, int]) -> np.ndarray:
    return (np.array(rgb) * rng.uniform(0.9, 1.1, 3)).astype(np.float32)


def _blend(under: np.ndarray, over: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    return under + (over - under) * alpha.clip(0, 1)[..., None]


def _leaf(
    rng: np.random.Generator, green: np.ndarray, rice: bool, centre: np.ndarray, size: float
) -> tuple[np.ndarray, np.ndarray]:
    """Render an ovate leaf with pinnate veins, or a blade with parallel ones."""
    angle, (x, y) = rng.uniform(0, 2 * np.pi), centre.tolist()
    length, half_width = (1.15 * size, 0.075 * size) if rice else (0.74 * size, rng.uniform(0.21, 0.27) * size)
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    along = ((_X - x) * cos + (_Y - y) * sin) / length + 0.5  # 0 at the stalk, 1 at the tip
    across = ((_Y - y) * cos - (_X - x) * sin + rng.uniform(-0.25, 0.25) * (along - 0.5) ** 2) / half_width
    outline = np.sin(np.pi * along.clip(0, 1) ** 0.78).clip(0) ** (0.5 if rice else 0.8)
    mask = np.abs(across) < outline - 0.01

    ribs = np.cos(across * 16) if rice else np.cos((along - 0.2 * np.abs(across)) * rng.uniform(36, 48))
    veins = np.exp(-((across * half_width / 0.005) ** 2)) + 0.55 * np.exp((ribs - 1) * (5 if rice else 28))
    shade = 1 + rng.uniform(-0.1, 0.1) * np.tanh(6 * across) - 0.035 * ribs
    shade = shade + 0.05 * _noise(rng, 6) + 0.025 * _noise(rng, 90)
    return _blend(green * shade[..., None], green * 1.2 + np.array([38, 28, 14], np.float32), 0.6 * veins), mask


def _spotted(rng: np.random.Generator, leaf: np.ndarray, mask: np.ndarray, rice: bool) -> np.ndarray:
    """Paint ragged brown spots inside yellow halos."""
    places = np.argwhere(depth_inside(mask) > 4)
    spots = np.zeros(mask.shape, np.uint8)
    for y, x in places[rng.integers(len(places), size=rng.integers(5, 12 if rice else 24))].tolist():
        cv2.ellipse(spots, (x, y), rng.integers(2, 7, 2).tolist(), rng.uniform(0, 180), 0, 360, 1, -1)
    distance = depth_inside(spots == 0) + 0.9 * _noise(rng, 64)
    leaf = _blend(leaf, _colour(rng, (190, 178, 62)), 0.9 * np.exp(-((distance / rng.uniform(3, 7)) ** 2)))
    brown = _colour(rng, (98, 58, 30)) * (1 + 0.15 * _noise(rng, 80))[..., None]
    return _blend(leaf, brown, cv2.GaussianBlur((distance < 1).astype(np.float32), (0, 0), 0.7))


def _lay(leaf: np.ndarray, mask: np.ndarray, scene: np.ndarray) -> np.ndarray:
    """Lay the leaf over the scene, with a soft shadow."""
    cover = mask.astype(np.float32)
    shadow = cv2.blur(cover, (15, 15), anchor=(11, 12))
    return _blend(scene * (1 - 0.4 * shadow)[..., None], leaf, cv2.GaussianBlur(cover, (0, 0), 0.6))
