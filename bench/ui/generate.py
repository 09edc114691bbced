"""The Generate tab: two uploaded photos to a gallery of new images. It needs no run."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING, Any

import gradio as gr

from bench.data.files.images import SUFFIXES, fit, read_photo
from bench.data.files.sheets import outlined
from bench.data.specimen import Specimen
from bench.errors import UserError
from bench.runfolder import Run
from bench.ui import look
from bench.ui.tiles import Tile, side_by_side

if TYPE_CHECKING:
    from bench.generation.choice import LoadedModel

SHOWN_SIDE = 512
SHOWN_IMAGES = 12


@lru_cache(maxsize=4)
def _specimen(photo: str | None, mask: str | None) -> Specimen:
    if not photo:
        raise UserError("Upload a diseased leaf and a healthy photo first.")
    try:
        return replace(Specimen.open(photo, mask), source=Path(photo).name)
    except UserError as error:  # the user knows the upload by its own name
        message = str(error)
        for path in filter(None, (photo, mask)):
            message = message.replace(path, Path(path).name)
        raise UserError(message) from error


def _caption(measures: dict[str, float]) -> str:
    formats = {
        "symptoms": "symptoms {:.2f}",
        "hue_shift": "hue shift {:.1f}°",
        "lesion_share": "lesions on {:.1%} of the leaf",
    }
    return " · ".join(text.format(measures[key]) for key, text in formats.items() if key in measures)


def _inputs(donor: Specimen, host: Specimen) -> list[Tile]:
    return [
        Tile(title, outlined(fit(x.photo, SHOWN_SIDE), fit(x.mask, SHOWN_SIDE), (255, 255, 255)), "with its mask")
        for title, x in (("Diseased leaf", donor), ("Healthy photo", host))
    ]


def _batch(
    donor: Specimen, host: Specimen, label: str, model: "LoadedModel", mode: str | None, count: int, seed: int
) -> tuple[list[Tile], str]:
    """Return the first few images, and a zip file of them all with their masks and annotations."""
    from bench.generation.export import DataSetFolder
    from bench.generation.generate import fill
    from bench.generation.labels import Categories
    from bench.generation.plan import Plan
    from bench.synthesis.leaves import LazyLeaf, TrainingLeaves

    (root := Path(mkdtemp(dir=look.cache())) / "generated").mkdir()
    leaves = TrainingLeaves(
        label, [LazyLeaf.of(donor)], [LazyLeaf(f"host: {host.source}", lambda: host)], model.predictor.device
    )
    (plan := Plan([leaves], model, mode)).describe()
    if (made := len(fill(folder := DataSetFolder(root, Categories([label], [])), plan, count, seed))) < count:
        gr.Warning(f"These two photos give only {made} different images.")
    tiles = [
        Tile(f"{int(Path(x.image).stem)}: {x.mode}", fit(read_photo(root / x.image), SHOWN_SIDE), _caption(x.measures))
        for x in folder.items()[:SHOWN_IMAGES]
    ]
    for path in root.glob(".*"):  # what continuing would need
        path.unlink()
    return tiles, shutil.make_archive(str(root), "zip", root)


def _warm_up() -> None:
    """Loads the networks while the user picks the second photo. Whatever fails here is reported when it is needed."""
    from bench.data.segmentation.segmenter import segmenter
    from bench.device import pick_device

    with suppress(OSError):
        segmenter(pick_device())


def generate_tab(run: Run | None, tab: gr.Tab, methods: Sequence[str]) -> None:
    trained = {f"{name} (this run)": folder for name, folder in run.checkpoints().items()} if run else {}

    def load(name: str) -> "LoadedModel":
        from bench.device import pick_device
        from bench.generation.choice import choose_model

        return choose_model(trained.get(name, name), pick_device(), methods)

    def choices(way: str | None) -> list[Any]:
        """List the methods once the tab is opened, since that imports torch."""
        from bench.generation.choice import DEFAULT, DEFAULT_MODE, modes
        from bench.registry import all_methods

        if way:
            return [gr.skip(), gr.skip()]
        known = all_methods(methods)
        ready = {name: x for name, x in known.items() if name == DEFAULT or not x.recipe}
        ready |= {name: x for name, folder in trained.items() if (x := known.get(folder.parent.name)) and x.recipe}
        harmonizers = [name for name, method in ready.items() if method.harmonizes]
        ways = [*modes(), *(name for name, x in ready.items() if not x.harmonizes and x not in modes().values())]
        return [
            gr.update(choices=ways, value=DEFAULT_MODE),
            gr.update(choices=harmonizers, value=[DEFAULT, *(x for x in harmonizers if x not in (DEFAULT, *trained))]),
        ]

    @look.explained
    def generate(files: tuple[Any, ...], label: str, way: str | None, count: int, seed: int | None) -> list[Any]:
        from bench.generation.choice import DEFAULT, DEFAULT_MODE, modes

        donor, host, way = _specimen(*files[::2]), _specimen(*files[1::2]), way or DEFAULT_MODE
        model, mode = (load(DEFAULT), way) if way in modes() else (load(way), None)
        tiles, archive = _batch(donor, host, label.strip() or "diseased", model, mode, count, abs(seed or 0))
        heading = "The download has every image at full size, with masks and annotations."
        return [side_by_side(heading, _inputs(donor, host) + tiles), gr.update(value=archive, visible=True)]

    @look.explained
    def compare(files: tuple[Any, ...], names: list[str]) -> str:
        from bench.generation.pair import paste_leaf

        donor, host, tiles = _specimen(*files[::2]), _specimen(*files[1::2]), []
        for name in names or ():
            made = paste_leaf(donor, host, load(name).predictor)
            caption = _caption(made.measures) + " · the disease did not survive" * (not made.survived)
            tiles.append(Tile(name, fit(made.photo, SHOWN_SIDE), caption))
        return side_by_side("One paste through each harmonizer.", _inputs(donor, host) + tiles)

    kinds = sorted(SUFFIXES | {suffix.upper() for suffix in SUFFIXES})
    with gr.Row():
        files = [
            gr.File(label=x, file_types=kinds, height=150, min_width=150) for x in ("Diseased leaf", "Healthy photo")
        ]
    with gr.Accordion("Your own masks (otherwise they are found automatically)", open=False), gr.Row():
        files += [
            gr.File(label=f"Mask or annotation of the {x}", height=150) for x in ("diseased leaf", "healthy photo")
        ]
    with gr.Row():
        with gr.Column(scale=3), gr.Group():
            with gr.Row():
                settings = [
                    gr.Textbox("diseased", label="Class name", max_length=80, min_width=120),
                    gr.Dropdown([], label="Mode", min_width=120),
                    gr.Slider(1, 100, 10, step=1, label="Images", min_width=160),
                    gr.Number(0, label="Seed", precision=0, min_width=80),
                ]
            make = gr.Button("Generate", variant="primary")
        with gr.Column(scale=2), gr.Group():
            names = gr.Dropdown([], multiselect=True, label="Harmonizers")
            contrast = gr.Button("Compare harmonizers")
    download = gr.DownloadButton("Download the batch", visible=False)
    gallery = gr.HTML(elem_id="gallery", min_height=120)
    in_turn: dict[str, Any] = {"api_visibility": "private", "concurrency_id": "generate"}
    tab.select(choices, settings[1], [settings[1], names], **in_turn)
    gr.on([files[0].upload, files[1].upload], _warm_up, show_progress="hidden", **in_turn)
    make.click(lambda *x: generate(x[:4], *x[4:]), [*files, *settings], [gallery, download], **in_turn)
    contrast.click(lambda *x: compare(x[:4], x[4]), [*files, names], gallery, **in_turn)
