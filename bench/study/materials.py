"""What a study's images are made from: a run's photos and models, and folders of images that were made elsewhere."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from bench.data.files.images import upright_shape
from bench.data.prepared.dataset import Leaf
from bench.data.prepared.originals import Originals
from bench.device import pick_device
from bench.errors import UserError
from bench.generation.choice import LoadedModel
from bench.models.method import Method
from bench.runfolder import Entry, Run
from bench.runs.outside_images import find_images, input_name
from bench.training.checkpoint import CONFIG, Checkpoint


@dataclass(frozen=True)
class OutsideImage:
    file: Path
    label: str
    host: Leaf | None  # the healthy photo that it was made from, if that is known


@dataclass
class Materials:
    run: Run
    track: str
    size: int  # of the study's images
    originals: Originals
    own: Sequence[type[Method]]  # the classes of the user's own methods
    folders: Mapping[str, Path]  # of images that were made elsewhere, by name
    seed: int
    _loaded: dict[Path, LoadedModel] = field(default_factory=dict, init=False)

    @cached_property
    def entries(self) -> dict[str, Entry]:
        """Each model's first seed. An outside method may have a row on each track, under one name."""
        entries = sorted((x for x in self.run.entries() if not x.error), key=lambda x: x.track != self.track)
        return {entry.model: entry for entry in reversed(entries)}

    def model(self, name: str, disease: str | None = None) -> LoadedModel:
        """Load a model. A GAN has a network for each disease."""
        if (entry := self.entries[name]).seed is None:
            raise UserError(
                f"{name} was scored from outside, so it can be shown only as it was given: in its own track, and "
                "from a set that is at least the study's size."
            )
        others = (Checkpoint.open(config.parent) for config in entry.folder.glob(f"diseases/*/{CONFIG}"))
        checkpoint = next((x for x in others if x.training.target_class == disease), Checkpoint.open(entry.folder))
        if checkpoint.folder not in self._loaded:
            self._loaded[checkpoint.folder] = LoadedModel.load(checkpoint, pick_device(), self.own)
        return self._loaded[checkpoint.folder]

    def outside_images(self, name: str) -> list[OutsideImage] | None:
        """List the diseased images of a folder or of a scored outside generator. Any other model has none yet."""
        leaves = self.run.data.photos()
        if name in self.folders:
            found = find_images(self.folders[name], self.run.data.labels, self.run.diseases)
            hosts = {Path(leaf.real).stem: leaf for leaf in leaves}
            images = [OutsideImage(x, label, hosts.get(input_name(x))) for label in found for x in found[label]]
        elif (entry := self.entries[name]).seed is None and (made := entry.per_image("provenance")) is not None:
            hosts = {leaf.source: leaf for leaf in leaves if entry.paired}
            images = [
                OutsideImage(entry.output("translation", x.image), x.label, hosts.get(x.source))
                for x in made.itertuples()
            ]
        else:
            return None
        if small := next((x.file for x in images if min(upright_shape(x.file)) < self.size), None):
            raise UserError(
                f"{name} has images under {self.size} px, such as {small}, and enlarging them would give them away. "
                "Give a folder of larger ones with --images."
            )
        return images
