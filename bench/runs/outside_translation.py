"""Brings an outside generator's images into a run's translation track."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bench.console import say
from bench.data.files.images import write_image
from bench.errors import UserError, listing
from bench.parallel import in_parallel
from bench.runfolder import Run
from bench.runs.outside_images import find_images, fit_to, input_name
from bench.runs.probes import hosts_of
from bench.runs.translations import PROVENANCE
from bench.seeds import SEED
from bench.tables import write_csv


def choose_images(run: Run, folder: Path) -> tuple[pd.DataFrame, bool]:
    """List the images to score (`image`, `source`, `label`, `file`), and tell whether they are paired with the inputs.

    They are paired if they are named as the inputs. Every problem is found before anything is written.
    """
    found, cases = find_images(folder, run.data.labels, run.diseases), hosts_of(run)
    cases = cases[cases["label"].isin(found.keys() & run.diseases)]
    names = Counter((label, input_name(path)) for label, paths in found.items() for path in paths)
    wanted = [(case.label, Path(case.real).stem) for case in cases.itertuples()]
    if paired := any(key in names for key in wanted):
        if wrong := [
            f"{x[1]}, for {x[0]}, is {'there twice' if names[x] else 'missing'}" for x in wanted if names[x] != 1
        ]:
            heading = f"Images in {folder} are named as the healthy test photos, so each photo needs exactly one:"
            raise UserError(listing(heading, wrong))
        files = {(label, input_name(path)): path for label, paths in found.items() for path in paths}
        table = cases[["image", "source", "label"]].assign(file=[files[key] for key in wanted])
    else:
        table = pd.concat(_sample(folder, x, found[x], len(hosts)) for x, hosts in cases.groupby("label"))
        table["image"] = [f"{number:05d}.png" for number in range(len(table))]

    def problem(file: Path) -> str | None:
        try:
            fit_to(file, run.data.size)
        except UserError as error:
            return str(error)
        return None

    if problems := list(filter(None, in_parallel(problem, table["file"].tolist(), "Checking images"))):
        raise UserError(listing(f"Some images in {folder} cannot be read:", problems))
    how = "each named as its healthy test photo" if paired else "at most as many as other rows have, and not paired"
    say(f"Scoring {len(table)} of the {names.total()} images in {folder}: {how}.")
    return table, paired


def _sample(folder: Path, label: str, files: Sequence[Path], count: int) -> pd.DataFrame:
    """Take no more images than every other row has, since FID falls as their number grows."""
    if len(files) < 2:
        raise UserError(f"{folder} has one image of {label}, and the distances need at least 2.")
    table = pd.DataFrame({"source": [x.relative_to(folder).as_posix() for x in files], "label": label, "file": files})
    return table.sample(min(count, len(table)), random_state=SEED).sort_index()


def copy_images(run: Run, images: pd.DataFrame, folder: Path) -> None:
    def copy(row: dict[str, Path]) -> None:
        write_image(folder / "translations" / row["image"], fit_to(row["file"], run.data.size))

    in_parallel(copy, images.to_dict("records"), "Reading images")
    write_csv(folder / PROVENANCE, images[["image", "source", "label"]])
