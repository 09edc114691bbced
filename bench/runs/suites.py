"""Runs a harmonizer on the test composites, the relit leaves and the untouched photos."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.console import track
from bench.data.files.images import read_photo, write_image
from bench.data.files.masks import read_mask
from bench.parallel import chunked, parallel_map
from bench.runfolder import Run
from bench.training.predict import Predictor

CPU_PIXELS, GPU_PIXELS = 2**17, 2**21  # in a batch


@dataclass(frozen=True)
class Case:
    output: str  # relative to the entry's folder
    image: Path
    mask: Path
    raw_output: str | None = None  # where the output goes as it was before its background was pasted back


def _cases(run: Run, keep_raw: bool) -> Iterator[Case]:
    root = run.data.root
    for row in run.data.composites("test"):
        yield Case(
            f"predictions/{row.name}", root / row.composite, root / row.mask, f"raw/{row.name}" if keep_raw else None
        )
    for leaf in run.data.leaves("test"):
        name = Path(leaf.mask).name
        yield Case(f"relit/{name}", run.probes / "relit" / name, root / leaf.mask)
        yield Case(f"drift/{name}", root / leaf.real, root / leaf.mask)


def write_predictions(run: Run, predictor: Predictor, folder: Path, *, keep_raw: bool) -> None:
    """Write the missing predictions."""
    cases = [case for case in _cases(run, keep_raw) if not (folder / case.output).exists()]
    pixels = CPU_PIXELS if predictor.device.type == "cpu" else GPU_PIXELS
    chunks = chunked(cases, max(1, pixels // run.data.size**2))

    def read(chunk: Sequence[Case]) -> tuple[np.ndarray, np.ndarray]:
        return np.stack([read_photo(c.image) for c in chunk]), np.stack([read_mask(c.mask) for c in chunk])

    def outputs() -> Iterator[tuple[Case, np.ndarray, np.ndarray, np.ndarray]]:
        for chunk, (photos, masks) in zip(chunks, parallel_map(read, chunks), strict=True):
            yield from zip(chunk, photos, masks, predictor.raw(photos, masks), strict=True)

    def write(item: tuple[Case, np.ndarray, np.ndarray, np.ndarray]) -> None:
        case, photo, mask, output = item
        if case.raw_output:
            write_image(folder / case.raw_output, output)
        write_image(folder / case.output, predictor.paste_background(output, photo, mask))

    for _ in track(parallel_map(write, outputs()), f"Predicting with {predictor.method.name}", len(cases)):
        pass
