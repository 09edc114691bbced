"""The sets of test inputs that a method is run on, and the writing of its outputs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.console import track
from bench.data.images import read_photo, write_image
from bench.data.masks import read_mask
from bench.parallel import ahead, chunked
from bench.runfolder import Run
from bench.synthesis.paste import feather
from bench.training.predict import Predictor
from models.improved_dovenet import PlainUNet
from models.method import Method

BATCH_PIXELS = {"cpu": 2**17, "cuda": 2**21}


@dataclass(frozen=True)
class Case:
    output: str  # relative to the entry's folder
    image: Path
    mask: Path
    host: Path | None = None  # for a paste: the photo that its edge fades into
    raw_output: str | None = None  # where the output goes as it was before its background was pasted back


def cases_of(run: Run, kind: type[Method]) -> list[Case]:
    root, pastes = run.data.root, run.pastes
    if kind.track == "translation":
        hosts = run.cases("translation")
        return [Case(f"translations/{x.image}", root / x.real, root / x.mask) for x in hosts.itertuples()]
    cases = []
    for row in run.data.composites("test").itertuples():
        name = Path(row.composite).name
        raw = f"raw/{name}" if issubclass(kind, PlainUNet) else None  # for the ablation table's `mse_raw`
        cases.append(Case(f"predictions/{name}", root / row.composite, root / row.mask, raw_output=raw))
    for row in run.data.leaves("test").itertuples():
        name = Path(row.mask).name
        cases.append(Case(f"relit/{name}", run.probes / "relit" / name, root / row.mask))
        cases.append(Case(f"drift/{name}", root / row.real, root / row.mask))
    for row in pastes.itertuples():
        inputs = run.probes / "pastes" / row.image, run.probes / "paste-masks" / row.image
        cases.append(Case(f"translations/{row.image}", *inputs, host=root / row.real))
    return cases


def write_outputs(predictor: Predictor, cases: list[Case], folder: Path, size: int) -> None:
    """Those that are not there yet."""
    cases = [case for case in cases if not (folder / case.output).exists()]
    chunks = chunked(cases, max(1, BATCH_PIXELS[predictor.device.type] // size**2))

    def read(chunk: Sequence[Case]) -> tuple[np.ndarray, np.ndarray]:
        return np.stack([read_photo(c.image) for c in chunk]), np.stack([read_mask(c.mask) for c in chunk])

    def outputs() -> Iterator[tuple[Case, np.ndarray, np.ndarray, np.ndarray]]:
        for chunk, (photos, masks) in zip(chunks, ahead(read, chunks), strict=True):
            yield from zip(chunk, photos, masks, predictor.raw(photos, masks), strict=True)

    def write(item: tuple[Case, np.ndarray, np.ndarray, np.ndarray]) -> None:
        case, photo, mask, output = item
        if case.raw_output:
            write_image(folder / case.raw_output, output)
        output = predictor.finish(output, photo, mask)
        write_image(folder / case.output, feather(output, read_photo(case.host), mask) if case.host else output)

    for _ in track(ahead(write, outputs()), f"Predicting with {predictor.method.name}", len(cases)):
        pass
