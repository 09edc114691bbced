"""Every synthesizer, on rendered diseases of several kinds and on field photos."""

from functools import cache

import cv2
import numpy as np
import pytest

from bench.data.files.images import resize, to_bytes
from bench.data.files.masks import depth_inside
from bench.data.specimen import Specimen
from bench.generation.choice import choose_model, modes, shipped
from bench.generation.plan import Plan
from bench.synthesis import evidence
from bench.synthesis.graft import why_not_graft
from bench.synthesis.leaves import LazyLeaf, TrainingLeaves
from tests.helpers import CPU, iou, leaf

COLOURS = {"white": (225, 230, 220), "black": (22, 30, 20), "faint": (66, 92, 48), "brown": (120, 70, 35)}


def named(specimens, prefix):
    return [LazyLeaf(f"{prefix}{n}", lambda x=x: x) for n, x in enumerate(specimens)]


def spotted(seed, colour):
    sick, rng = leaf(seed), np.random.default_rng(seed)
    places, spots = np.argwhere(depth_inside(sick.mask) > 10), np.zeros((256, 256), np.uint8)
    for y, x in places[rng.integers(len(places), size=8)].tolist():
        cv2.circle(spots, (x, y), 5, 1, -1)
    sick.photo[spots > 0] = to_bytes(colour + rng.normal(0, 4, (spots.sum(), 3)))
    return sick, spots > 0


HEALTHY = named(map(leaf, range(100, 110)), "healthy")


@cache
def disease(colour):
    return TrainingLeaves(
        colour, named((spotted(n, COLOURS[colour])[0] for n in range(6)), colour), HEALTHY, CPU, "healthy"
    )


@pytest.mark.parametrize("colour", COLOURS)
def test_spots_of_any_colour_are_found_and_veins_and_shadows_are_not(colour):
    overlaps = [
        iou(donor.lesions.mask(donor.read()), spotted(n, COLOURS[colour])[1])
        for n, donor in enumerate(disease(colour).donors)
    ]
    assert len(overlaps) == 6 and np.median(overlaps) > 0.55
    shaded = leaf(50)
    shaded.photo[:, 128:] //= 2
    assert disease(colour).lesions_on(shaded).sum() < 0.01 * shaded.mask.sum()


def test_a_leaf_without_symptoms_is_no_donor_and_a_class_of_them_makes_nothing():
    mixed = TrainingLeaves("rust", [*disease("brown").diseased, *named([leaf(60)], "sound")], HEALTHY, CPU)
    assert [donor.source for donor in mixed.donors] == [f"brown{n}" for n in range(6)]
    plan = Plan(
        [mixed, TrainingLeaves("none", named(map(leaf, range(60, 66)), "sound"), HEALTHY, CPU)], shipped(CPU), "auto"
    )
    assert (list(plan.refused), {task.disease for task in plan.tasks(5)}) == (["none"], {"rust"})


def test_the_users_outlines_are_the_lesions():
    sick, spots = spotted(1, COLOURS["faint"])
    spots[:, 128:] = False
    (donor,) = TrainingLeaves("x", named([Specimen(sick.photo, sick.mask, "", spots)], "x"), HEALTHY, CPU).donors
    assert np.array_equal(donor.lesions.mask(sick), spots)


def test_a_second_fit_runs_no_network(monkeypatch):
    first = disease("brown")
    scores = [donor.evidence.score for donor in first.donors]
    monkeypatch.setattr(evidence, "_encode", None)
    assert [donor.evidence.score for donor in TrainingLeaves("x", first.diseased, HEALTHY, CPU).donors] == scores


@pytest.mark.parametrize("mode", modes())
@pytest.mark.parametrize("shape", [(256, 256), (1101, 903)])
def test_every_mode_is_seeded_varied_and_labels_what_it_shows(mode, shape):
    synthesizer, host = shipped(CPU).synthesizer(disease("brown"), mode), HEALTHY[0].read()
    hosts = named([Specimen(resize(host.photo, *shape), resize(host.mask, *shape))], "host")
    images = [synthesizer.generate(hosts, seed, drop_failures=True) for seed in (*range(8), 0)]
    assert len({x.photo.tobytes() for x in images}) == 8 and np.array_equal(images[0].photo, images[-1].photo)
    for image in images:
        assert (image.photo.shape, image.host, image.donor[:5]) == ((*shape, 3), "host0", "brown")
        assert not (image.lesion_mask & ~image.mask).any()
        red, green, _ = image.photo.transpose(2, 0, 1)
        assert (
            (red > green)[image.lesion_mask].mean() > 0.5 > 0.1 > (red > green)[image.mask & ~image.lesion_mask].mean()
        )
    control = synthesizer.generate(hosts, 0, drop_failures=True, healthy=True)
    assert control.donor.startswith("healthy") and not control.lesion_mask.any()
    assert not np.array_equal(control.photo, hosts[0].read().photo)
    assert (control.photo[..., 0] > control.photo[..., 1])[control.mask].mean() < 0.02


@pytest.mark.parametrize("mode", ["cutout", "leaf"])
@pytest.mark.parametrize("side", [256, 1000])
def test_no_rim_of_the_hosts_leaf_is_left(mode, side):
    synthesizer = choose_model("composite", CPU).synthesizer(disease("brown"), mode)
    for seed in range(6):
        photo, mask = resize(leaf(seed).photo, side), resize(leaf(seed).mask, side)
        photo[mask] = 255, 0, 255
        result = synthesizer.generate(named([Specimen(photo, mask)], "host"), seed, drop_failures=True).photo.astype(
            int
        )
        assert (result[..., 2] - result[..., 1] > 100).sum() < 0.001 * mask.sum()


def test_a_cutout_keeps_the_donors_outline():
    blade, broad = named([leaf(1, diseased=True, rice=True)], "blade"), named([leaf(2)], "broad")
    for mode, is_blade in ("cutout", True), ("leaf", False):
        synthesizer = shipped(CPU).synthesizer(TrainingLeaves("x", blade, broad, CPU), mode)
        mask = synthesizer.generate(broad, 0, drop_failures=False).mask
        assert (mask.sum() > 12 * depth_inside(mask).max() ** 2) == is_blade


def test_failures_are_kept_or_dropped_as_the_caller_says():
    host = leaf(2)
    host.photo[~host.mask] = 150, 90, 70
    repainting = choose_model("color-match", CPU).synthesizer(disease("brown"))
    assert not repainting.generate(named([host], "host"), 0, drop_failures=False).survived
    assert repainting.generate(named([host], "host"), 0, drop_failures=True) is None


@pytest.mark.parametrize(
    ("crop", "grafted"),
    [
        ("blackgram", {"anthracnose": True, "leaf_crinkle": False, "powdery_mildew": False, "yellow_mosaic": False}),
        ("apple", {"black_rot": True, "cedar_apple_rust": True}),
    ],
)
def test_field_diseases_are_grafted_only_if_they_are_spots(field_photos, crop, grafted):
    def read(label, count):
        paths = sorted(field_photos.glob(f"{crop}/images/{label}/*"))[::7][:count]
        return named((Specimen(x, field_photos / crop / "masks" / label / f"{x.stem}.png") for x in paths), label)

    healthy = read("healthy", 12)
    diseases = {label: TrainingLeaves(label, read(label, 8), healthy, CPU) for label in grafted}
    assert {label: not why_not_graft(leaves) for label, leaves in diseases.items()} == grafted
    assert all(len(leaves.donors) >= 6 for leaves in diseases.values())
