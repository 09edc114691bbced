"""The timed jobs. Each yields rows of seconds for one unit of work, the baseline's and ours."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

import cv2
import numpy as np
import pandas as pd
import torch

from bench.data.files.images import JPEG_QUALITY, read_photo, resize, to_bytes, write_image
from bench.data.prepared.dataset import Leaf, PreparedSet
from bench.data.prepared.prepare import prepare
from bench.data.sources.classes import Hosts, choose_pair
from bench.data.specimen import Specimen
from bench.device import mixed_precision
from bench.generation.choice import DEFAULT, DEFAULT_MODE, shipped
from bench.generation.export import DataSetFolder
from bench.generation.generate import fill
from bench.generation.harmonize import harmonize
from bench.generation.labels import Categories
from bench.generation.plan import Classes, Plan, diseases_of
from bench.metrics.features import Inception
from bench.metrics.perceptual import Lpips
from bench.metrics.timing import median_seconds, peak_bytes
from bench.models.method import FULL_SIZE, Scale
from bench.parallel import parallel_map
from bench.registry import get_method
from bench.runfolder import Entry, Run, RunSettings
from bench.runs.efficiency import example
from bench.runs.score_harmonization import score_harmonizers
from bench.seeds import SEED, seeded_rng
from bench.speed.plain import StockInception, plain_batches, plain_scores, plain_step, stock_lpips
from bench.synthesis.leaves import by_class
from bench.training.compiling import should_compile
from bench.training.data import TrainingData
from bench.training.loop import seconds_per_step
from bench.training.predict import Predictor
from bench.training.step import recipe_of

SECONDS = 5.0  # of steady work, for each side of a comparison
SCORED_MODELS = 10
LARGE_PHOTOS, LARGE_SHAPE = 12, (3000, 4000)
GENERATED, DONORS = 1000, 25


@dataclass(frozen=True)
class Setup:
    source: str | Path
    data: PreparedSet
    scratch: Path
    device: torch.device

    def target(self, cpu: float, gpu: float | None = None) -> float | None:
        return gpu if self.device.type == "cuda" else cpu


@dataclass(frozen=True)
class Timing:
    job: str
    baseline: float
    ours: float
    target: float | None
    detail: str


def _seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def training(setup: Setup) -> Iterator[Timing]:
    scale, pair = Scale(size=setup.data.size), choose_pair(setup.data.labels, None, None)
    for name, gpu_target in {"improved-dovenet": 7, "rainnet": 4, "cyclegan": 4}.items():
        method_class = get_method(name)
        data = TrainingData(setup.data, setup.device, None if method_class.harmonizes else pair)
        size = recipe_of(method_class).batch
        step, batches = plain_step(method_class, scale, setup.device), plain_batches(data, size)
        baseline = median_seconds(lambda: step(next(batches)), setup.device, SECONDS)  # noqa: B023
        compiled = should_compile(method_class, setup.device, lambda: math.inf)  # as in a long training
        ours = seconds_per_step(method_class, scale, data, SECONDS, compiled=compiled)
        detail = f"a step of {size} at {scale.size} px" + ", compiled" * compiled
        yield Timing(f"train {name}", baseline, ours, setup.target(2, gpu_target), detail)


def scoring(setup: Setup) -> Iterator[Timing]:
    """Score ten stand-in models, each of which undoes a different share of the composites' error."""
    data = setup.data
    if setup.device.type == "cpu":  # where the baseline takes too long on a whole set
        data = prepare(setup.source, setup.scratch / "few", size=data.size, limit=25)
    run, test = Run.begin(setup.scratch / "run", data, RunSettings()), data.composites("test")
    entries = [Entry(folder=run.root / str(n), model=str(n), track="harmonization") for n in range(SCORED_MODELS)]
    pairs: list[list[tuple[Path, Path]]] = [[] for _ in entries]
    for row in test:
        composite, real = (read_photo(data.root / name).astype(float) for name in (row.composite, row.real))
        for number, entry in enumerate(entries):
            path = entry.folder / "predictions" / row.name
            write_image(path, to_bytes(composite + (real - composite) * 0.07 * number))
            pairs[number].append((path, data.root / row.real))

    stock, plain = (stock_lpips().to(setup.device), StockInception().to(setup.device)), list[dict[str, float]]()
    baseline = _seconds(lambda: plain.extend(plain_scores(files, *stock, setup.device) for files in pairs))
    ours = _seconds(lambda: score_harmonizers(run, entries, Inception(setup.device), Lpips(setup.device)))
    fast = [{"lpips": x.per_image("harmonization")["lpips"].mean(), **x.scores("harmonization")} for x in entries]  # type: ignore[index, dict-item]
    lpips, fid = (max(abs(a[key] / b[key] - 1) for a, b in zip(fast, plain, strict=True)) for key in ("lpips", "fid"))
    detail = (
        f"{SCORED_MODELS} models × {len(test)} images at {data.size} px; LPIPS within {lpips:.2%}, FID within {fid:.2%}"
    )
    yield Timing("score ten models", baseline, ours, 3, detail)


@torch.inference_mode()
def _forward_seconds(name: str, device: torch.device, *, eager: bool) -> float:
    method, (image, mask) = get_method(name)(Scale()), example(FULL_SIZE, device)
    if eager:
        method, image = method.to(device).eval(), image.contiguous()
        return median_seconds(lambda: method(image, mask), device, SECONDS / 2)
    method = Predictor(method, device).method
    with mixed_precision(device):
        return median_seconds(lambda: method(image, mask), device, SECONDS / 2)


def inference(setup: Setup) -> Iterator[Timing]:
    eager = {name: _forward_seconds(name, setup.device, eager=True) for name in ("improved-dovenet", "pctnet")}
    ours, detail = _forward_seconds("improved-dovenet", setup.device, eager=False), "an image at 256 px"
    yield Timing("infer improved-dovenet", eager["improved-dovenet"], ours, 2, detail)
    ours = _forward_seconds(DEFAULT, setup.device, eager=False)
    for name, baseline in eager.items():
        yield Timing(f"infer {DEFAULT} against {name}", baseline, ours, setup.target(30), detail)


def _write_large(data: PreparedSet, leaves: Iterable[Leaf], folder: Path) -> list[tuple[Path, Path]]:
    """Write the leaves' photos, enlarged and given a sensor's noise, and their masks."""
    noise, files = seeded_rng(SEED).integers(0, 7, (*LARGE_SHAPE, 3), np.uint8), []
    for number, (photo, mask) in enumerate(map(data.read, leaves)):
        files.append((folder / "images" / f"{number}.jpg", folder / "masks" / f"{number}.png"))
        write_image(files[-1][0], cv2.add(resize(photo, *LARGE_SHAPE), noise))
        write_image(files[-1][1], resize(mask, *LARGE_SHAPE))
    return files


def _recoding_seconds(setup: Setup, photos: list[Path]) -> float:
    """Time OpenCV decoding and encoding a photo, on as many threads as we use."""

    def recode(path: Path) -> None:
        cv2.imwrite(str(setup.scratch / path.name), cv2.imread(str(path)), [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])

    return median_seconds(lambda: list(parallel_map(recode, photos)), setup.device) / len(photos)


def harmonizing(setup: Setup) -> Iterator[Timing]:
    leaves = pd.Series(setup.data.leaves()).sample(LARGE_PHOTOS, replace=True, random_state=SEED)
    files = _write_large(setup.data, leaves, folder := setup.scratch / "large")

    def ours() -> None:
        harmonize(folder / "images", folder / "masks", folder / "out", device=str(setup.device))

    peak, baseline = peak_bytes(ours), _recoding_seconds(setup, [photo for photo, _ in files])
    detail = f"a 12-megapixel JPEG in a batch of {LARGE_PHOTOS}; peak memory {peak / 2**20:.0f} MB above start-up"
    yield Timing("harmonize", baseline, median_seconds(ours, setup.device) / LARGE_PHOTOS, 0.5, detail)


def generating(setup: Setup) -> Iterator[Timing]:
    """Time the default, once it is fitted on some donors of each disease; then again, on large photos."""
    data = prepare(setup.source, setup.scratch / "photos", size=FULL_SIZE, composites=False)
    healthy = Hosts.find(data.labels).healthy
    leaves = [x for label in data.labels for x in data.leaves("train", label)[: None if label in healthy else DONORS]]
    ours = _seconds_per_image(setup, by_class(leaves, data.specimen), GENERATED, ".png")
    detail = f"an image at 256 px, of {GENERATED}; ours reads and writes its files, and CycleGAN does not"
    yield Timing("generate", _forward_seconds("cyclegan", setup.device, eager=True), ours, setup.target(20), detail)

    leaves = [x for label in data.labels for x in data.leaves("train", label)[: LARGE_PHOTOS // 3]]
    files = dict(zip(leaves, _write_large(data, leaves, setup.scratch / "hosts"), strict=True))
    ours = _seconds_per_image(
        setup, by_class(leaves, lambda leaf: Specimen(*files[leaf], leaf.source)), 2 * LARGE_PHOTOS, ".jpg"
    )
    baseline = _recoding_seconds(setup, [photo for photo, _ in files.values()])
    yield Timing("generate on large photos", baseline, ours, 0.25, "a 12-megapixel JPEG, with its masks and labels")


def _seconds_per_image(setup: Setup, classes: Classes, count: int, suffix: str) -> float:
    model, out = shipped(setup.device), Path(mkdtemp(dir=setup.scratch))
    plan = Plan(diseases_of(classes, model, Hosts.find(classes)), model, DEFAULT_MODE)
    folder = DataSetFolder(out, Categories(list(plan.diseases), [x for x in classes if x not in plan.diseases]), suffix)
    return _seconds(lambda: fill(folder, plan, count, SEED)) / len(folder.items())


# `harmonize` goes first: its peak memory would hide in what the allocator keeps from the others.
JOBS = {"harmonize": harmonizing, "train": training, "score": scoring, "infer": inference, "generate": generating}
