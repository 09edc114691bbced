"""A fitted synthesizer for each disease, and the class that hosts it."""

import heapq
from collections.abc import Mapping, Sequence

from bench.data.sources.classes import healthy_for, is_healthy
from bench.errors import UserError
from bench.generation.choice import LoadedModel
from bench.synthesis.leaves import LazyLeaf, TrainingLeaves
from bench.synthesis.synthesizer import SyntheticImage

Classes = Mapping[str, Sequence[LazyLeaf]]


def training_leaves(classes: Classes, label: str, host: str | None = None) -> TrainingLeaves:
    """Pair a disease with the class `host`, or else with the healthy class of its crop."""
    host = host or healthy_for(label, classes)
    return TrainingLeaves(label, classes[label], classes[host] if host else [])


def diseases_of(classes: Classes, model: LoadedModel) -> list[TrainingLeaves]:
    """List the diseases that the model can make: every one, or the one that a GAN was trained for."""
    source, target = model.training.source_class, model.training.target_class
    if source and target:
        if missing := [label for label in (source, target) if label not in classes]:
            raise UserError(
                f"This model translates {source} to {target}, and there is no class {missing[0]}. "
                f"The classes are: {', '.join(classes)}."
            )
        return [training_leaves(classes, target, source)]
    if all(map(is_healthy, classes)):
        raise UserError(f"There is no diseased class to make more of. The classes are: {', '.join(classes)}.")
    return [training_leaves(classes, label) for label in classes if not is_healthy(label)]


class Plan:
    def __init__(self, diseases: Sequence[TrainingLeaves], model: LoadedModel, mode: str | None) -> None:
        self.model, self.diseases = model, {leaves.label: leaves for leaves in diseases}
        self.synthesizers = {leaves.label: model.synthesizer(leaves, mode) for leaves in diseases}

    def labels(self, count: int) -> list[str]:
        """Give each image to the disease that has the fewest so far. A larger count starts with a smaller one's."""
        sizes, labels = sorted((len(self.diseases[label].diseased), label) for label in self.synthesizers), []
        for _ in range(count):
            size, label = sizes[0]
            heapq.heapreplace(sizes, (size + 1, label))
            labels.append(label)
        return labels

    def generate(self, label: str, *seed: object) -> SyntheticImage | None:
        """Make an image that kept its symptoms, if any attempt does."""
        leaves = self.diseases[label]
        return self.synthesizers[label].generate(leaves.healthy or leaves.diseased, *seed, drop_failures=True)
