"""The timed jobs. Each yields rows of seconds for one unit of work, the baseline's and ours."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch

from bench.data.classes import choose_pair
from bench.data.images import JPEG_QUALITY, read_photo, resize, to_bytes, write_image
from bench.data.prepare import prepare
from bench.data.prepared import PreparedSet
from bench.device import mixed_precision
from bench.generation.choice import DEFAULT, harmonizer
from bench.generation.generate import fill
from bench.generation.generator import Generator
from bench.generation.harmonize import harmonize
from bench.metrics.efficiency import example
from bench.metrics.features import Inception
from bench.metrics.perceptual import Lpips
from bench.metrics.timing import median_seconds, peak_bytes
from bench.parallel import ahead
from bench.registry import method_class
from bench.runfolder import Entry, Run
from bench.runs.score_harmonization import score_harmonizers
from bench.seeds import SEED, stream
from bench.speed.plain import StockInception, plain_batches, plain_scores, plain_step, stock_lpips
from bench.training.feed import Feed
from bench.training.loop import seconds_per_step
from bench.training.predict import Predictor
from bench.training.step import recipe_of
from models.method import FULL_SIZE, Scale

SECONDS = 5.0  # of steady work, for each side of a comparison
SCORED_MODELS = 10
LARGE_PHOTOS, LARGE_SHAPE = 12, (3000, 4000)
GENERATED = 1000


@dataclass(frozen=True)
class Bench:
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


def training(bench: Bench) -> Iterator[Timing]:
    scale, pair = Scale(size=bench.data.size), choose_pair(bench.data.labels, None, None)
    for kind in map(method_class, ("improved-dovenet", "rainnet", "cyclegan")):
        feed = Feed(bench.data, bench.device, pair if kind.track == "translation" else None)
        size = recipe_of(kind).batch
        step, batches = plain_step(kind, scale, bench.device), plain_batches(feed, size)
        baseline = median_seconds(lambda: step(next(batches)), bench.device, SECONDS)  # noqa: B023
        ours = seconds_per_step(kind, scale, feed, SECONDS)
        yield Timing(f"train {kind.name}", baseline, ours, bench.target(2, 4), f"a step of {size} at {scale.size} px")


def scoring(bench: Bench) -> Iterator[Timing]:
    """Ten stand-in models, each of which undoes a different share of the composites' error."""
    data = bench.data
    if bench.device.type == "cpu":  # where the baseline takes too long on a whole set
        data = prepare(bench.source, bench.scratch / "few", size=data.size, limit=25)
    run, test = Run.begin(bench.scratch / "run", data, {}), list(data.composites("test").itertuples())
    entries = [Entry(folder=run.root / str(n), model=str(n), track="harmonization") for n in range(SCORED_MODELS)]
    pairs: list[list[tuple[Path, Path]]] = [[] for _ in entries]
    for row in test:
        composite, real = (read_photo(data.root / name).astype(float) for name in (row.composite, row.real))
        for number, entry in enumerate(entries):
            path = entry.folder / "predictions" / Path(row.composite).name
            write_image(path, to_bytes(composite + (real - composite) * 0.07 * number))
            pairs[number].append((path, data.root / row.real))

    stock, plain = (stock_lpips().to(bench.device), StockInception().to(bench.device)), list[dict[str, float]]()
    baseline = _seconds(lambda: plain.extend(plain_scores(files, *stock, bench.device) for files in pairs))
    ours = _seconds(lambda: score_harmonizers(run, entries, Inception(bench.device), Lpips(bench.device)))
    fast = [{"lpips": x.per_image("harmonization")["lpips"].mean(), **x.scores("harmonization")} for x in entries]  # type: ignore[index, dict-item]
    lpips, fid = (max(abs(a[key] / b[key] - 1) for a, b in zip(fast, plain, strict=True)) for key in ("lpips", "fid"))
    detail = (
        f"{SCORED_MODELS} models × {len(test)} images at {data.size} px; LPIPS within {lpips:.2%}, FID within {fid:.2%}"
    )
    yield Timing("score ten models", baseline, ours, 3, detail)


@torch.inference_mode()
def _forward_seconds(name: str, device: torch.device, *, eager: bool) -> float:
    method, (image, mask) = method_class(name)(Scale()), example(FULL_SIZE, device)
    if eager:
        method, image = method.to(device).eval(), image.contiguous()
        return median_seconds(lambda: method(image, mask), device, SECONDS / 2)
    method = Predictor(method, device).method
    with mixed_precision(device):
        return median_seconds(lambda: method(image, mask), device, SECONDS / 2)


def inference(bench: Bench) -> Iterator[Timing]:
    eager = {name: _forward_seconds(name, bench.device, eager=True) for name in ("improved-dovenet", "pctnet")}
    ours, detail = _forward_seconds("improved-dovenet", bench.device, eager=False), "an image at 256 px"
    yield Timing("infer improved-dovenet", eager["improved-dovenet"], ours, 2, detail)
    ours = _forward_seconds(DEFAULT, bench.device, eager=False)
    for name, baseline in eager.items():
        yield Timing(f"infer {DEFAULT} against {name}", baseline, ours, bench.target(30), detail)


def harmonizing(bench: Bench) -> Iterator[Timing]:
    """The set's photos, enlarged and given a sensor's noise, against OpenCV on as many threads as we use."""
    images, masks, out = (bench.scratch / name for name in ("large", "large-masks", "large-out"))
    noise = stream(SEED).integers(0, 7, (*LARGE_SHAPE, 3), np.uint8)
    leaves = bench.data.all_leaves.sample(LARGE_PHOTOS, replace=True, random_state=SEED)
    for number, leaf in enumerate(leaves.itertuples()):
        photo, mask = bench.data.read(leaf)
        write_image(images / f"{number}.jpg", cv2.add(resize(photo, *LARGE_SHAPE), noise))
        write_image(masks / f"{number}.png", resize(mask, *LARGE_SHAPE))

    def recode(path: Path) -> None:
        cv2.imwrite(str(out / path.name), cv2.imread(str(path)), [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])

    def ours() -> None:
        harmonize(images, masks, out, device=str(bench.device))

    peak = peak_bytes(ours)
    baseline = median_seconds(lambda: list(ahead(recode, images.iterdir())), bench.device)
    detail = f"a 12-megapixel JPEG in a batch of {LARGE_PHOTOS}; peak memory {peak / 2**20:.0f} MB above start-up"
    yield Timing("harmonize", baseline / LARGE_PHOTOS, median_seconds(ours, bench.device) / LARGE_PHOTOS, 0.5, detail)


def generating(bench: Bench) -> Iterator[Timing]:
    data = prepare(bench.source, bench.scratch / "photos", size=FULL_SIZE, composites=False)
    (out := bench.scratch / "generated").mkdir()
    leaftone = harmonizer(device=str(bench.device))
    ours = _seconds(lambda: fill(out, Generator(data.leaves("train"), data.read, "mix", leaftone), GENERATED, SEED))
    detail = f"an image at 256 px, of {GENERATED}; ours reads and writes its files, and CycleGAN does not"
    baseline = _forward_seconds("cyclegan", bench.device, eager=True)
    yield Timing("generate", baseline, ours / GENERATED, bench.target(20), detail)


# `harmonize` goes first: its peak memory would hide in what the allocator keeps from the others.
JOBS = {"harmonize": harmonizing, "train": training, "score": scoring, "infer": inference, "generate": generating}
