"""The Generate tab: uploaded photos to a labelled batch, by the generator of the command line. It needs no run."""

import shutil
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bench.console import track
from bench.data.files.images import SUFFIXES, fit, read_photo
from bench.errors import UserError, listing
from bench.report.side_by_side import Tile
from bench.runfolder import Run
from bench.ui import look
from bench.ui.files import cached, new_path
from bench.ui.folders import Folders
from bench.ui.panel import Form, Refusal, Reply
from bench.ui.uploads import DONOR, HOST, Upload, refused_files, uploads_after

if TYPE_CHECKING:
    from bench.generation.choice import LoadedModel

SHOWN_SIDE, SHOWN_IMAGES = 512, 12
MAX_IMAGES = 1000
_CAPTIONS = {
    "symptoms": "symptoms {:.2f}",
    "hue_shift": "hue shift {:.1f}°",
    "lesion_share": "lesions on {:.1%} of the leaf",
}

_one_at_a_time = threading.Lock()


def generate(folders: Folders, checkpoints: Sequence[str], methods: Sequence[str], form: Form) -> Reply:
    if form.action == "download":
        batch = cached(form.argument)
        return Path(shutil.make_archive(str(batch), "zip", batch))
    form.work.advance("Loading the models")
    with _one_at_a_time:
        models, uploads, gallery = Models(folders.run(form), checkpoints, methods), uploads_after(form), None
        if form.action == "generate":
            gallery = _batch(models, *_usable(uploads), form)
        elif form.action == "compare":
            gallery = _comparison(models, *_usable(uploads), form.all("harmonizer"))
    html = look.render(
        "generate.html",
        roles={DONOR: "Diseased leaves", HOST: "Healthy photos"},
        uploads=uploads,
        suffixes=",".join(sorted(SUFFIXES)),
        max_images=MAX_IMAGES,
        gallery=gallery,
        **models.choices(),
    )
    return Refusal(refused_files(form), html) if refused_files(form) else html


class Models:
    """The methods that need no training, those that the run has trained, and the checkpoints that the user named."""

    def __init__(self, run: Run | None, checkpoints: Sequence[str], own: Sequence[str]) -> None:
        from bench.training.checkpoint import Checkpoint

        places = dict.fromkeys(run.checkpoints().values() if run else (), "this run") | {x: x for x in checkpoints}
        opened = ((Checkpoint.open(place), origin) for place, origin in places.items())
        self.own, self.trained = own, {f"{x.model} ({origin})": x for x, origin in opened}

    def load(self, name: str) -> "LoadedModel":
        from bench.device import pick_device
        from bench.generation.choice import choose_model

        return choose_model(self.trained[name].folder if name in self.trained else name, pick_device(), self.own)

    def choices(self) -> dict[str, Any]:
        from bench.generation.choice import DEFAULT, DEFAULT_MODE, modes
        from bench.registry import all_methods

        known = all_methods(self.own)
        ready = {name: x for name, x in known.items() if name == DEFAULT or not x.recipe}
        ready |= {name: x for name, each in self.trained.items() if (x := known.get(each.model)) and x.recipe}
        harmonizers = sorted((name for name, x in ready.items() if x.harmonizes), key=lambda name: name != DEFAULT)
        ways = [*modes(), *(name for name, x in ready.items() if not x.harmonizes and x not in modes().values())]
        return {
            "modes": {name: name for name in ways},
            "default_mode": DEFAULT_MODE,
            "harmonizers": {name: name for name in harmonizers},
            "default_harmonizers": [name for name in harmonizers if name not in self.trained],
        }


def _usable(uploads: list[Upload]) -> tuple[list[Upload], list[Upload]]:
    donors, hosts = ([x for x in uploads if x.role == role] for role in (DONOR, HOST))
    if not donors or not hosts:
        raise UserError("Upload a diseased leaf and a healthy photo first.")
    if problems := [f"{x.name}: {x.check().problem}" for x in uploads if x.check().problem]:
        raise UserError(listing("Nothing was made. Fix or remove these photos:", problems))
    return donors, hosts


def _caption(measures: dict[str, float]) -> str:
    return " · ".join(text.format(measures[key]) for key, text in _CAPTIONS.items() if key in measures)


def _batch(models: Models, donors: list[Upload], hosts: list[Upload], form: Form) -> dict[str, Any]:
    """Write a data set with its masks and annotations, and show its first few images."""
    from bench.generation.choice import DEFAULT, modes
    from bench.generation.export import DataSetFolder
    from bench.generation.generate import fill
    from bench.generation.labels import Categories
    from bench.generation.plan import Plan
    from bench.synthesis.leaves import LazyLeaf, TrainingLeaves

    label, way, count = form.text("label").strip() or DONOR, form.text("mode"), int(form.number("count"))
    if not 0 < count <= MAX_IMAGES:
        raise UserError(f"Ask for 1 to {MAX_IMAGES:,} images.")
    model, mode = (models.load(DEFAULT), way) if way in modes() else (models.load(way), None)
    if (target := model.training.target_class) and target != label:
        raise UserError(f"This model was trained to make {target}, whatever the donors. Give the class that name.")
    healthy = "control" if label.casefold() == HOST else HOST
    diseased, sound = ([LazyLeaf(x.name, x.read) for x in group] for group in (donors, hosts))
    (plan := Plan([TrainingLeaves(label, diseased, sound, model.predictor.device, healthy)], model, mode)).describe()
    (root := new_path("generated")).mkdir()
    fill(folder := DataSetFolder(root, Categories([label], [healthy])), plan, count, abs(int(form.number("seed"))))
    shown = [item for item in folder.items() if item.label == label][:SHOWN_IMAGES]
    for path in root.glob(".*"):  # what continuing would need
        path.unlink()
    tiles = [
        Tile(f"{int(Path(x.image).stem)}: {x.mode}", fit(read_photo(root / x.image), SHOWN_SIDE), _caption(x.measures))
        for x in shown
    ]
    return {"tiles": tiles, "text": "\n".join(form.work.messages), "batch": root}


def _comparison(models: Models, donors: list[Upload], hosts: list[Upload], names: list[str]) -> dict[str, Any]:
    from bench.generation.pair import paste_leaf

    if not names:
        raise UserError("Tick at least one harmonizer.")
    tiles = []
    for name in track(names, "Harmonizing", len(names)):
        made = paste_leaf(donors[0].read(), hosts[0].read(), models.load(name).predictor)
        caption = _caption(made.measures) + " · the disease did not survive" * (not made.survived)
        tiles.append(Tile(name, fit(made.photo, SHOWN_SIDE), caption))
    return {"tiles": tiles, "text": f"{donors[0].name} pasted on {hosts[0].name}, through each harmonizer."}
