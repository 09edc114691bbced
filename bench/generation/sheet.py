"""The contact sheet of a generated data set: a sample of each class, every image beside its donor."""

import numpy as np

from bench.data.files.images import read_photo, write_image
from bench.data.files.sheets import captioned, contact_sheet
from bench.generation.export import GENERATED, DataSetFolder
from bench.generation.plan import Plan
from bench.seeds import derive_seed

PAIRS_A_ROW, ROWS, SIDE = 4, 9, 224


def write_sheet(folder: DataSetFolder, plan: Plan) -> None:
    leaves = {x.source: x for disease in plan.diseases.values() for x in (*disease.diseased, *disease.healthy)}
    items = sorted((x for x in folder.items() if x.origin == GENERATED), key=lambda item: derive_seed(item.image))
    labels, tiles = (
        [label for label in folder.categories.classes if any(x.label == label for x in items)],
        list[np.ndarray | None](),
    )
    for label in labels:
        for item in [x for x in items if x.label == label][: PAIRS_A_ROW * max(1, ROWS // len(labels))]:
            role, source = ("donor", item.donor) if item.donor in leaves else ("host", item.host)
            tiles.append(captioned(read_photo(folder.root / item.key, SIDE), f"{label}: {item.mode}", SIDE))
            tiles.append(
                captioned(leaves[source].read().photo, f"← its {role}", SIDE) if source and source in leaves else None
            )
        tiles += [None] * (-len(tiles) % (2 * PAIRS_A_ROW))
    write_image(folder.root / "contact-sheet.jpg", contact_sheet(tiles, 2 * PAIRS_A_ROW, SIDE))
