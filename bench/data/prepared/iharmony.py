"""Composites that were made elsewhere: iHarmony4 folders, and any folder with a manifest."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bench.data.files.images import read_photo, resize, upright_shape, write_image
from bench.data.files.masks import check_mask, read_mask
from bench.data.prepared.dataset import LEAF_COLUMNS, MANIFEST_COLUMNS
from bench.data.prepared.duplicates import thumbnail
from bench.data.prepared.split import split_leaves
from bench.data.sources.layout import FOLDER_NAMES, list_files
from bench.data.sources.photo import UNLABELLED
from bench.data.sources.readers.choice import IHARMONY
from bench.errors import UserError
from bench.names import slug
from bench.outputs import folder_kind
from bench.parallel import in_parallel
from bench.seeds import SEED, derive_seed
from bench.tables import read_csv


def is_iharmony(root: Path, layout: str | None) -> bool:
    if layout:
        return layout == IHARMONY
    subsets = (path for path in root.glob("*/composite_images") if not folder_kind(path.parent))
    return any(path.is_dir() for path in (root / "composite_images", *subsets))


def list_composites(root: Path, limit: int | None) -> pd.DataFrame:
    """List the composites in `root`. `split` is empty where nothing gives one."""
    if (root / "manifest.csv").exists():
        table = read_csv(root / "manifest.csv")
        if missing := [column for column in MANIFEST_COLUMNS if column not in table]:
            raise UserError(f"{root / 'manifest.csv'} lacks the columns {', '.join(missing)}.")
    else:
        table = _from_names(root)
    photos = table.drop_duplicates("real").sort_values("real", key=lambda s: s.map(lambda x: derive_seed(SEED, x)))
    return table[table["real"].isin(photos.groupby("label").head(limit or len(photos))["real"])][MANIFEST_COLUMNS]


def origins(root: Path, table: pd.DataFrame) -> dict[str, str]:
    """Say where the classes and the split of `list_composites` came from."""
    if (root / "manifest.csv").exists():
        return {"classes_from": "manifest.csv", "split_from": "manifest.csv"}
    has_classes, has_split = set(table["label"]) != {UNLABELLED}, bool(table["split"].notna().any())
    return {"classes_from": FOLDER_NAMES * has_classes, "split_from": "the list files" * has_split}


def _from_names(root: Path) -> pd.DataFrame:
    files = list_files(root).files
    pictures = {str(Path(p.name).with_suffix("")): p.name for p in files if p.is_picture}
    given = {}
    for file in files:
        split = file.path.stem.rpartition("_")[2].lower()
        if file.path.suffix == ".txt" and split in ("train", "val", "test"):
            for line in file.path.read_text(encoding="utf-8-sig").splitlines():
                given[Path(line.strip().replace("\\", "/")).stem] = split
    rows = []
    for stem, name in pictures.items():
        path = Path(stem)
        if path.parent.name != "composite_images" or (given and path.name not in given):
            continue
        subset = path.parent.parent
        mask = subset / "masks" / path.name.rsplit("_", 1)[0]
        real = subset / "real_images" / path.name.rsplit("_", 2)[0]
        for partner in mask, real:
            if str(partner) not in pictures:
                raise UserError(f"The composite {root / name} has no partner {root / partner}.*")
        label, real_name = subset.name or UNLABELLED, pictures[str(real)]
        rows.append([name, pictures[str(mask)], real_name, real_name, label, given.get(path.name), "given"])
    if not rows:
        raise UserError(f"{root} has no composites, or none that its list files name.")
    return pd.DataFrame(rows, columns=MANIFEST_COLUMNS)


def convert(
    table: pd.DataFrame, source: Path, root: Path, size: int, seen: Sequence[str]
) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, str]]:
    """Write the set at `size`. Returns its leaves, its manifest and the photos set aside."""
    set_aside = {}

    def convert_photo(item: tuple[int, pd.DataFrame]) -> list[dict[str, object]]:
        number, rows = item
        path = source / rows["real"].iloc[0]
        name, made = f"{number:05d}-{slug(path.stem)}", []
        try:
            pixels = read_photo(path, 2 * size)
            composites = {x: resize(read_photo(source / x, 2 * size), size) for x in rows["composite"]}
        except UserError as error:
            set_aside[rows["source"].iloc[0]] = str(error)
            return []
        real, small = resize(pixels, size), thumbnail(pixels)
        write_image(root / f"real_images/{name}.png", real)
        for leaf, (mask_name, variants) in enumerate(rows.groupby("mask")):
            mask = read_mask(source / mask_name)
            check_mask(mask, source / mask_name, upright_shape(path), path)
            mask, stem = resize(mask, size), f"{name}_{leaf + 1}"
            write_image(root / f"masks/{stem}.png", mask)
            for variant, row in enumerate(variants.to_dict("records"), 1):
                composite = real.copy()  # JPEG noise and resizing leave the two backgrounds slightly apart
                composite[mask] = composites[row["composite"]][mask]
                row |= {"composite": f"composite_images/{stem}_{variant}.png", "mask": f"masks/{stem}.png"}
                write_image(root / row["composite"], composite)
                made.append(row | {"real": f"real_images/{name}.png", "leaf": leaf, "thumbnail": small})
        return made

    photos = list(enumerate((rows for _, rows in table.groupby("real")), 1))
    made = pd.DataFrame([row for rows in in_parallel(convert_photo, photos, "Reading composites") for row in rows])
    if made.empty:
        raise UserError("\n".join([f"No composite in {source} can be read:", *set_aside.values()]))
    made, leaking = split_leaves(made.rename(columns={"split": "given"}), seen)
    return made.drop_duplicates("mask")[LEAF_COLUMNS], made[MANIFEST_COLUMNS], set_aside | leaking
