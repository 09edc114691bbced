"""A fitted synthesizer for each disease, and the order in which its images are made."""

import heapq
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch

from bench.console import say
from bench.data.sources.classes import Hosts
from bench.errors import UserError, listing
from bench.generation.choice import LoadedModel
from bench.seeds import seeded_rng
from bench.synthesis.leaves import LazyLeaf, TrainingLeaves
from bench.synthesis.synthesizer import ATTEMPTS, Synthesizer, SyntheticImage
from bench.synthesis.translation import Translation

FEW_DONORS = 3

type Classes = Mapping[str, Sequence[LazyLeaf]]


def training_leaves(classes: Classes, label: str, device: torch.device, host: str | None) -> TrainingLeaves:
    """Pair a disease with the class `host`, whose photos should show no leaf of another class: it would get no label.

    If all of them do, they still serve as hosts, but no image made from them is called healthy.
    """
    others = {leaf.source for name, leaves in classes.items() if name != host for leaf in leaves}
    healthy = classes.get(host or "", [])
    clean = [leaf for leaf in healthy if leaf.source not in others]
    return TrainingLeaves(label, classes[label], clean or healthy, device, host if clean else None)


def diseases_of(classes: Classes, model: LoadedModel, hosts: Hosts) -> list[TrainingLeaves]:
    """List the diseases that the model can make: every one, or the one that a GAN was trained for."""
    source, target, device = model.training.source_class, model.training.target_class, model.predictor.device
    diseases = {x: host for x, host in hosts.diseases.items() if x in classes}
    if target:
        if missing := [label for label in (source, target) if label and label not in classes]:
            raise UserError(
                f"This model translates {source or 'healthy leaves'} to {target}, and there is no class {missing[0]}. "
                f"The classes are: {', '.join(classes)}."
            )
        return [training_leaves(classes, target, device, source or diseases.get(target))]
    if model.synthesizer_class() is Translation and len(diseases) > 1:
        raise UserError(
            f"{model.method.name} makes one disease, and its checkpoint does not say which. "
            "Convert it again with --target-class."
        )
    if not diseases:
        raise UserError(f"There is no diseased class to make more of. The classes are: {', '.join(classes)}.")
    return [training_leaves(classes, label, device, host) for label, host in diseases.items()]


@dataclass(frozen=True)
class Task:
    number: int  # among the diseased images, from 1
    disease: str
    index: int  # among that disease's, from 0
    control: str | None = None  # the healthy class, if this is the healthy counterpart of that image

    @property
    def label(self) -> str:
        return self.control or self.disease


class Plan:
    """A disease that the mode cannot carry is left out, with its reason in `refused`."""

    def __init__(self, diseases: Sequence[TrainingLeaves], model: LoadedModel, mode: str | None) -> None:
        self.model, self.diseases = model, {leaves.label: leaves for leaves in diseases}
        self.synthesizers, self.refused = dict[str, Synthesizer](), dict[str, str]()
        for leaves in diseases:
            if reason := model.synthesizer_class(mode).obstacle(leaves):
                self.refused[leaves.label] = reason
            else:
                self.synthesizers[leaves.label] = model.synthesizer(leaves, mode)

    def describe(self) -> None:
        """Print each disease's donors and mode, and refuse if there is none to make."""
        refusals = [f"{label}: nothing is made, since {reason}" for label, reason in self.refused.items()]
        if not self.synthesizers:
            raise UserError("\n".join(refusals))
        for label, synthesizer in self.synthesizers.items():
            leaves, count = self.diseases[label], len(synthesizer.donors)
            donors = f"{count} donor{'s' * (count > 1)} of {len(leaves.diseased)} leaves, " * synthesizer.needs_donors
            say(f"{label}: {donors}on {leaves.host_label or 'its own photos'}. Mode: {synthesizer.choice}.")
            if synthesizer.needs_donors:
                symptomless = sorted({x.source for x in leaves.diseased} - {x.source for x in synthesizer.donors})
                if symptomless:
                    say("  " + listing("No symptoms were found on:", symptomless).replace("\n", "\n  "), "yellow")
                if count < FEW_DONORS:
                    say("  With so few donors, its images will all look alike.", "yellow")
        for refusal in refusals:
            say(refusal, "yellow")

    def tasks(self, count: int, *, balanced: bool = False) -> list[Task]:
        """Give each of `count` images to the disease that has the fewest so far, counting real ones unless `balanced`.

        Each healthy class gets as many controls as its average disease gets images. A larger count starts with a
        smaller one's tasks.
        """
        sizes = sorted((0 if balanced else len(self.diseases[label].diseased), label) for label in self.synthesizers)
        hosts = {label: x.leaves.host_label for label, x in self.synthesizers.items() if x.makes_controls}
        siblings, made, tasks = Counter(hosts.values()), Counter[str](), []
        for number in range(1, count + 1):
            size, label = sizes[0]
            heapq.heapreplace(sizes, (size + 1, label))
            tasks.append(Task(number, label, made[label]))
            if (host := hosts.get(label)) and made[label] % siblings[host] == 0:
                tasks.append(Task(number, label, made[label], host))
            made[label] += 1
        return tasks

    def generate(self, task: Task, *seed: object) -> SyntheticImage | None:
        """Make an image that kept its symptoms, if any attempt does. Every host is used before any is used again."""
        leaves = self.diseases[task.disease]
        hosts, name = leaves.healthy or leaves.diseased, (*seed, task.disease, task.control)
        order = seeded_rng(*name).permutation(len(hosts)).take(range(task.index, task.index + ATTEMPTS), mode="wrap")
        synthesizer = self.synthesizers[task.disease]
        return synthesizer.generate(
            [hosts[n] for n in order.tolist()], *name, task.index, drop_failures=True, healthy=bool(task.control)
        )
