"""Pairs of a generated image and a real one of its class, in which no photo or near-duplicate is used twice."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
import pandas as pd

from bench.data.composites.recolour import Styles, own_styles, recolour
from bench.data.composites.transfer import TRANSFERS, MaskedPhoto
from bench.data.files.images import read_photo, resize
from bench.data.prepared.dataset import Leaf
from bench.data.prepared.reviews import later_reviews
from bench.data.sources.classes import Hosts
from bench.device import pick_device
from bench.errors import UserError
from bench.generation.plan import training_leaves
from bench.seeds import seeded_rng
from bench.study.materials import Materials
from bench.synthesis.leaves import LazyLeaf, by_class
from bench.synthesis.synthesizer import Synthesizer


@dataclass(frozen=True)
class Picture:
    photo: np.ndarray  # at the resolution of the user's own file
    mask: np.ndarray
    label: str
    sources: list[Leaf]  # that it was made from


class Pairs:
    inputs: dict[str, Iterator[Leaf]]  # for each class to show, the leaves to generate from
    real_splits: Sequence[str]  # where to look for real photos, in order

    def __init__(self, materials: Materials) -> None:
        self.materials, self.data, self.rng = materials, materials.run.data, seeded_rng(materials.seed, "study")
        materials.originals.require(self.data.leaves())
        self.outdated = set(chain(*later_reviews(self.data).values()))  # their masks have since been reviewed
        self.used = {leaf.group for leaf in self.data.leaves() if leaf.source in self.outdated}
        self.by_model, self.by_class = Counter[tuple[str, str]](), Counter[str]()

    def generate(self, model: str, leaf: Leaf, label: str) -> Picture | None:
        raise NotImplementedError

    def pictures(self, model: str, label: str) -> Iterator[Picture | None]:
        """Yield the model's next attempts at a class, each from a photo that is still unused."""
        return (self.generate(model, leaf, label) for leaf in self.inputs[label] if leaf.group not in self.used)

    def next(self, model: str) -> tuple[Picture, Picture] | None:
        """Return a generated picture and a real one, of the class that `model` has least of, while photos last."""
        labels = sorted(self.inputs, key=lambda label: (self.by_model[model, label], self.by_class[label]))
        for made in chain.from_iterable(self.pictures(model, label) for label in labels):
            if made and (real := next(self.unused(self.real_splits, made.label, *made.sources), None)):
                self.used |= {source.group for source in (real, *made.sources)}
                self.by_model[model, made.label] += 1
                self.by_class[made.label] += 1
                specimen = self.materials.originals.specimen(real)
                return made, Picture(specimen.photo, specimen.mask, made.label, [real])
        return None

    def unused(self, splits: Sequence[str], label: str, *besides: Leaf) -> Iterator[Leaf]:
        """Yield the photos that are left, shuffled within each split."""
        taken = self.used | {leaf.group for leaf in besides}
        for photos in (self.data.photos(split, label) for split in splits):
            yield from (photos[n] for n in self.rng.permutation(len(photos)) if photos[n].group not in taken)


class HarmonizedPairs(Pairs):
    """Test composites, harmonized: of diseased leaves if there are any, since raters are asked about lesions."""

    real_splits = "val", "train", "test"

    def __init__(self, materials: Materials) -> None:
        super().__init__(materials)
        self.composites = self.data.composites("test")
        diseases = materials.run.settings.hosts or Hosts.find(self.data.labels).diseases
        self.inputs = {label: self.unused(["test"], label) for label in diseases or self.data.labels}

    @cached_property
    def styles(self) -> Styles:
        return own_styles(self.data.root, pd.DataFrame(self.data.leaves()))

    def generate(self, model: str, leaf: Leaf, label: str) -> Picture | None:
        composites, entry = [x for x in self.composites if x.mask == leaf.mask], self.materials.entries[model]
        if not composites:
            return None
        chosen, real = composites[self.rng.integers(len(composites))], self.materials.originals.specimen(leaf)
        if entry.seed is None and self.data.size >= self.materials.size:
            output = resize(read_photo(entry.output("harmonization", chosen.name)), *real.mask.shape)
            return Picture(np.where(real.mask[..., None], output, real.photo), real.mask, label, [leaf])
        composite: np.ndarray | None = read_photo(self.data.root / chosen.composite)
        if chosen.method not in TRANSFERS and composite is not None:  # a given composite cannot be made again
            composite = np.where(real.mask[..., None], resize(composite, *real.mask.shape), real.photo)
        elif real.mask.shape != (self.data.size, self.data.size):  # the same transfer again, at the photo's own size
            photo = MaskedPhoto(real.photo, real.mask)
            composite, _ = recolour(photo, leaf.source, chosen.method, self.styles, chosen.style, self.rng)
        if composite is None:
            return None
        return Picture(self.materials.model(model).predictor(composite, real.mask), real.mask, label, [leaf])


class TranslatedPairs(Pairs):
    """Healthy photos that no model was trained on, made diseased: with each disease that all the models can make."""

    real_splits = "test", "val", "train"

    def __init__(self, materials: Materials, models: Sequence[str]) -> None:
        super().__init__(materials)
        found = {name: materials.outside_images(name) for name in models}
        self.outside = {name: [x[n] for n in self.rng.permutation(len(x))] for name, x in found.items() if x}
        pairs = [pair for pair in materials.run.pairs if all(self._makes(name, pair.target) for name in models)]
        if not pairs:
            raise UserError(f"There is no disease that each of {', '.join(models)} can make.")
        training = [leaf for leaf in self.data.leaves("train") if leaf.source not in self.outdated]
        classes = by_class(training, materials.originals.specimen)
        self.leaves = {x.target: training_leaves(classes, x.target, pick_device(), x.source) for x in pairs}
        self.donors = {leaf.source: leaf for leaf in training}
        self.inputs = {pair.target: self.unused(["test", "val"], pair.source) for pair in pairs}
        self.synthesizers: dict[tuple[str, str], Synthesizer] = {}

    def _makes(self, model: str, disease: str) -> bool:
        if model in self.outside:
            return any(image.label == disease for image in self.outside[model])
        return self.materials.model(model, disease).training.target_class in (None, disease)

    def pictures(self, model: str, label: str) -> Iterator[Picture | None]:
        if model not in self.outside:
            yield from super().pictures(model, label)
        for image in [x for x in self.outside.get(model, ()) if x.label == label]:
            self.outside[model].remove(image)
            if not image.host or image.host.group not in self.used:
                photo = read_photo(image.file)
                yield Picture(photo, np.ones(photo.shape[:2], bool), label, [image.host] if image.host else [])

    def generate(self, model: str, leaf: Leaf, label: str) -> Picture | None:
        """Keep failures: a method that erases the disease is shown doing so."""
        if (model, label) not in self.synthesizers:
            self.synthesizers[model, label] = self.materials.model(model, label).synthesizer(self.leaves[label])
        taken = {name for name, donor in self.donors.items() if donor.group in self.used or donor.group == leaf.group}
        host = LazyLeaf.of(self.materials.originals.specimen(leaf))
        made = self.synthesizers[model, label].generate(
            [host], self.materials.seed, leaf.mask, drop_failures=False, exclude=taken
        )
        if made is None:
            return None
        return Picture(made.photo, made.mask, label, [leaf, *([self.donors[made.donor]] if made.donor else [])])
