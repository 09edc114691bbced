"""The Generate tab: two uploaded photos to a gallery of new images. It needs no run."""

import shutil
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING, Any

import gradio as gr

from bench.data.images import SUFFIXES, fit
from bench.data.sheets import outlined
from bench.errors import UserError
from bench.runfolder import Run
from bench.ui import look
from bench.ui.tiles import Tile, side_by_side

if TYPE_CHECKING:
    from bench.generation.maker import Made, Specimen

SHOWN_SIDE = 512
SHOWN_IMAGES = 12
BUILT_IN = ("leaftone", "color-match", "composite")


@lru_cache(maxsize=4)
def _specimen(photo: str | None, mask: str | None) -> "Specimen":
    from bench.generation.maker import Specimen

    if not photo:
        raise UserError("Upload a diseased leaf and a healthy photo first.")
    try:
        return Specimen.open(photo, mask)
    except UserError as error:  # the user knows the upload by its own name
        message = str(error)
        for path in filter(None, (photo, mask)):
            message = message.replace(path, Path(path).name)
        raise UserError(message) from error


def _tile(title: str, made: "Made") -> Tile:
    if made.mode == "lesion":
        caption = f"lesions on {made.measures['lesion_share']:.1%} of the leaf"
    else:
        caption = f"symptoms {made.measures['symptoms']:.2f} · hue shift {made.measures['hue_shift']:.1f}°"
    return Tile(
        title, fit(made.photo, SHOWN_SIDE), caption + ("" if made.survived else " · the disease did not survive")
    )


def _inputs(donor: "Specimen", host: "Specimen") -> list[Tile]:
    return [
        Tile(title, outlined(fit(x.photo, SHOWN_SIDE), fit(x.mask, SHOWN_SIDE), (255, 255, 255)), "with its mask")
        for title, x in (("Diseased leaf", donor), ("Healthy photo", host))
    ]


def _batch(donor: "Specimen", host: "Specimen", label: str, mode: str, count: int, seed: int) -> tuple[list[Tile], str]:
    """The first few images, and a zip file of them all with their masks and annotations."""
    from bench.generation.choice import harmonizer
    from bench.generation.export import write_indexes, write_one
    from bench.generation.maker import variations

    folder, tiles, items = Path(mkdtemp(dir=look.cache())) / "generated", list[Tile](), []
    for number, made in enumerate(islice(variations(donor, host, mode, harmonizer(), seed), count), 1):
        items.append(write_one(folder, made, label, [label], number, ".png"))
        if number <= SHOWN_IMAGES:
            tiles.append(_tile(f"{number}: {made.mode}", made))
    if not items:
        raise UserError("No image kept its symptoms. Try another mode, or a photo in which the disease is clearer.")
    if len(items) < count:
        gr.Warning(f"These two photos give only {len(items)} different images. A whole leaf fits in two ways at most.")
    write_indexes(folder, items, [label])
    return tiles, shutil.make_archive(str(folder), "zip", folder)


def _warm_up() -> None:
    """Loads the networks while the user picks the second photo. Whatever fails here is reported when it is needed."""
    from bench.data.segmenter import segmenter
    from bench.device import pick_device

    with suppress(OSError):
        segmenter(pick_device())


def generate_tab(run: Run | None) -> None:
    entries = [e for e in run.entries() if e.track == "harmonization" and e.images_seen and not e.error] if run else []
    trained = {f"{entry.model} (this run)": entry.folder for entry in reversed(entries)}

    @look.explained
    def generate(files: tuple[Any, ...], label: str, mode: str, count: int, seed: int | None) -> list[Any]:
        donor, host = _specimen(*files[::2]), _specimen(*files[1::2])
        tiles, archive = _batch(donor, host, label.strip() or "diseased", mode, count, abs(seed or 0))
        heading = "The download has every image at full size, with masks and annotations."
        return [side_by_side(heading, _inputs(donor, host) + tiles), gr.update(value=archive, visible=True)]

    @look.explained
    def compare(files: tuple[Any, ...], names: list[str]) -> str:
        from bench.generation.choice import harmonizer
        from bench.generation.maker import paste_leaf

        donor, host = _specimen(*files[::2]), _specimen(*files[1::2])
        tiles = [_tile(x, paste_leaf(donor, host, harmonizer(trained.get(x, x)))) for x in names]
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
                modes = [("Mix", "mix"), ("Lesions only", "lesion"), ("Whole leaf", "leaf")]
                settings = [
                    gr.Textbox("diseased", label="Class name", max_length=80, min_width=120),
                    gr.Dropdown(modes, value="mix", label="Mode", min_width=120),
                    gr.Slider(1, 100, 10, step=1, label="Images", min_width=160),
                    gr.Number(0, label="Seed", precision=0, min_width=80),
                ]
            make = gr.Button("Generate", variant="primary")
        with gr.Column(scale=2), gr.Group():
            names = gr.Dropdown([*BUILT_IN, *trained], value=list(BUILT_IN), multiselect=True, label="Harmonizers")
            contrast = gr.Button("Compare harmonizers")
    download = gr.DownloadButton("Download the batch", visible=False)
    gallery = gr.HTML(elem_id="gallery", min_height=120)
    in_turn: dict[str, Any] = {"api_visibility": "private", "concurrency_id": "generate"}
    gr.on([files[0].upload, files[1].upload], _warm_up, show_progress="hidden", **in_turn)
    make.click(lambda *x: generate(x[:4], *x[4:]), [*files, *settings], [gallery, download], **in_turn)
    contrast.click(lambda *x: compare(x[:4], x[4]), [*files, names], gallery, **in_turn)
