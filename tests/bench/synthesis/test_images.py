import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bench
from bench import Specimen, graft_lesions, paste_leaf
from bench.data.files.images import resize, to_bytes, to_lab, write_image
from bench.generation.choice import harmonizer
from bench.metrics.pixel import mse
from bench.runs.probes import relit
from bench.synthesis.edges import core, grown
from bench.synthesis.warp import warp_leaf
from tests.helpers import leaf

seeds = st.integers(0, 200)


@given(seeds, st.booleans())
def test_a_paste_fills_the_outline_from_inside_the_donor_without_smears(seed, rice):
    donor, mask = leaf(seed, rice=rice).mask, grown(leaf(seed + 1, rice=rice).mask)
    places = np.dstack([*np.mgrid[:256, :256], 255 * donor]).astype(np.uint8)  # each pixel says where it is from
    warped = warp_leaf(places, donor, mask)
    assert (warped[mask][:, 2] > 200).mean() > 0.995
    used = len(np.unique(warped[mask][:, :2], axis=0))
    assert used > 0.6 * min(core(donor).sum(), mask.sum())


@pytest.mark.parametrize("shape", [(1, 1), (1, 30), (3, 3)])
def test_the_smallest_leaves_can_be_donor_and_host(shape):
    mask = np.zeros((256, 256), bool)
    mask[50 : 50 + shape[0], 50 : 50 + shape[1]] = True
    tiny, whole = Specimen(leaf(0).photo, mask), leaf(1, diseased=True)
    for donor, host in (tiny, whole), (whole, tiny):
        for made in paste_leaf(donor, host, harmonizer("leaftone")), graft_lesions(donor, host):
            assert np.array_equal(made.photo[~made.mask], host.photo[~made.mask])


@given(seeds, st.booleans())
def test_grafts_stay_on_the_leaf_and_are_never_purple(seed, rice):
    donor, host = leaf(seed, diseased=True, rice=rice), leaf(seed + 1, rice=rice)
    donor.photo[..., 2] = to_bytes(donor.photo[..., 2] * 1.6)  # a camera's blue cast
    made = graft_lesions(donor, host, seed)
    assert np.array_equal(made.photo[~host.mask], host.photo[~host.mask])
    assert not (made.lesion_mask & ~host.mask).any()
    assert (to_lab(made.photo)[made.lesion_mask][:, 2] > 0).all()


def test_grafts_vary_and_take_the_hosts_shadow():
    donor, host = leaf(1, diseased=True), leaf(2)
    shares = [graft_lesions(donor, host, seed).measures["lesion_share"] for seed in range(20)]
    assert max(shares) > 2 * min(shares) > 0
    lit, shaded = graft_lesions(donor, host), graft_lesions(donor, Specimen(host.photo // 2, host.mask))
    assert shaded.photo[lit.lesion_mask].mean() < 0.7 * lit.photo[lit.lesion_mask].mean()


def test_a_harmonizer_that_repaints_the_leaf_does_not_pass():
    donor, host = leaf(1, diseased=True), leaf(2)
    host.photo[~host.mask] = 150, 90, 70
    assert paste_leaf(donor, host, harmonizer("composite")).survived
    assert not paste_leaf(donor, host, harmonizer("color-match")).survived


def test_the_shipped_leaftone_undoes_a_change_of_light_and_keeps_the_disease(field_photos):
    images = sorted(field_photos.glob("beans/images/*/*.jpg"))[::12]
    leaves = [Specimen.open(x, field_photos / "beans/masks" / x.parent.name / f"{x.stem}.png") for x in images]
    leaftone, before, after = harmonizer("leaftone"), [], []
    for seed, x in enumerate(leaves):
        changed = relit(x.photo, x.mask, seed)
        before.append(mse(changed, x.photo, x.mask))
        after.append(mse(leaftone(changed, x.mask), x.photo, x.mask))
    assert np.mean(after) < np.mean(before) / 4
    pastes = [paste_leaf(a, b, leaftone).measures for a, b in zip(leaves[:20], leaves[-20:], strict=True)]
    assert np.mean([x["symptoms"] for x in pastes]) > 0.9
    assert np.median([x["hue_shift"] for x in pastes]) < 10


def test_a_change_carried_to_full_size_is_the_same_change_and_stays_sharp():
    small = leaf(1, diseased=True)
    small.photo[small.mask] //= 2
    mask = resize(small.mask, 901, 1203)
    photo = cv2.add(resize(small.photo, 901, 1203), np.indices((901, 1203, 3))[1].astype(np.uint8) % 2 * 8)
    carried = harmonizer("leaftone")(photo, mask)
    direct = harmonizer("leaftone")(resize(photo, 256), small.mask)
    assert mse(resize(carried, 256), direct, core(small.mask)) < 4 < 100 < mse(carried, photo, mask)
    assert np.abs(np.diff(carried.astype(int), axis=1))[mask[:, 1:]].mean() >= 8
    assert np.array_equal(carried[~mask], photo[~mask])
    assert np.array_equal(harmonizer("composite")(photo, mask), photo)


@given(st.integers(0, 99))
def test_no_lesion_goes_on_a_thumb_that_the_mask_took_in(seed):
    host = leaf(2)
    thumb = host.mask & (np.arange(256) > 128)
    host.photo[thumb] = 205, 150, 135
    made = bench.graft_lesions(leaf(1, diseased=True), host, seed)
    assert np.abs(made.photo[thumb].astype(int) - host.photo[thumb]).max() <= 1
    assert not made.lesion_mask[thumb].any()


def test_a_doubtful_automatic_mask_makes_no_specimen(tmp_path):
    write_image(tmp_path / "wall.png", np.full((64, 80, 3), (150, 90, 80), np.uint8))
    with pytest.raises(bench.UserError, match=r"wall\.png\. Give it a mask"):
        bench.Specimen.open(tmp_path / "wall.png")
