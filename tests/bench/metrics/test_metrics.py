"""Each metric against an independent implementation."""

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from skimage import color, metrics
from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3
from torch_fidelity.metric_fid import fid_features_to_statistics, fid_statistics_to_metric
from torchmetrics.image.kid import poly_mmd

from bench.data.files.images import resize, to_bytes, write_image
from bench.errors import UserError
from bench.metrics.distribution import fid, kid, paired_kid, precision_recall
from bench.metrics.diversity import diversity
from bench.metrics.features import DINOv2, Inception, network_name
from bench.metrics.intervals import Estimate, bootstrap_means, difference
from bench.metrics.perceptual import Lpips
from bench.metrics.pixel import mse, psnr, ssim, symptoms_kept
from bench.metrics.probe import probe_accuracy
from bench.models.pretrained import DINO, ImagenetNorm, fetch
from bench.speed.plain import StockInception, stock_lpips
from tests.helpers import CPU, leaf

PHOTOS = np.stack([resize(leaf(n, diseased=True).photo, 64) for n in range(4)])
CHANGED = to_bytes(PHOTOS * [1.2, 0.8, 1.0])


def tensor(photos):
    return torch.from_numpy(photos).permute(0, 3, 1, 2) / 255


def features(seed, n, d=6, shift=0.0):
    return np.random.default_rng(seed).normal(shift, 1, (n, d))


@given(st.integers(0, 99), st.integers(1, 120))
def test_pixel_metrics_equal_scikit_images(seed, noise):
    a = PHOTOS[seed % 4]
    b, mask = to_bytes(a + np.random.default_rng(seed).normal(0, noise, a.shape)), np.tri(64, dtype=bool)
    assert mse(a, b) == pytest.approx(metrics.mean_squared_error(a, b))
    assert mse(a, b, mask) == pytest.approx(metrics.mean_squared_error(a[mask], b[mask]))
    assert psnr(mse(a, b)) == pytest.approx(metrics.peak_signal_noise_ratio(a, b))
    options = {"gaussian_weights": True, "use_sample_covariance": False, "channel_axis": 2}
    assert ssim(a, b) == pytest.approx(metrics.structural_similarity(a, b, **options), abs=1e-5)


def test_identical_images_count_as_100_db():
    assert psnr(mse(PHOTOS[0], PHOTOS[0])) == 100


def test_symptoms_and_hue_shift():
    sick = leaf(0, diseased=True)
    lab = color.rgb2lab(sick.photo)
    chroma = lab[..., 1] + 1j * lab[..., 2]
    mean = chroma[sick.mask].mean()
    new = (chroma - mean) / 2 + mean * np.exp(1j * np.radians(12))
    after = to_bytes(255 * color.lab2rgb(np.dstack([lab[..., 0], new.real, new.imag])))
    assert symptoms_kept(sick.photo, after, sick.mask) == pytest.approx((0.5, 12), rel=0.03)


def test_lpips_equals_the_packages():
    ours = Lpips(CPU)
    expected = stock_lpips()(tensor(CHANGED), tensor(PHOTOS), normalize=True).flatten().tolist()
    assert ours.distances(CHANGED, ours.features(PHOTOS)) == pytest.approx(expected, rel=0.005)


def test_inception_features_equal_timms():
    with torch.no_grad():
        expected = StockInception()(tensor(PHOTOS)).numpy()
    assert np.linalg.norm(Inception(CPU)(PHOTOS) - expected) < 0.02 * np.linalg.norm(expected)


def test_the_original_inception_loads_from_a_file_under_its_own_name(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:  # its published weights cannot be fetched in CI, so these are random
        patch.setattr(FeatureExtractorInceptionV3, "load_state_dict", lambda *_: None)
        patch.setattr(torch, "load", lambda *_, **__: {})
        net = FeatureExtractorInceptionV3("x", ["2048"], feature_extractor_weights_path="x").eval()
    torch.save(net.state_dict(), path := tmp_path / "weights.pth")
    expected = net(torch.from_numpy(PHOTOS[:1]).permute(0, 3, 1, 2))[0]
    assert Inception(CPU, str(path))(PHOTOS[:1]) == pytest.approx(expected.numpy())
    assert network_name(str(path)).startswith("inception-2015 with weights")
    write_image(wrong := tmp_path / "a.png", PHOTOS[0])
    with pytest.raises(UserError, match="does not hold"):
        Inception(CPU, str(wrong))(PHOTOS)


@given(st.integers(2, 30), st.integers(2, 30))
def test_fid_equals_torch_fidelitys(n, m):
    a, b = features(n, n), features(m + 50, m, shift=0.5)
    statistics = (fid_features_to_statistics(torch.from_numpy(x)) for x in (a, b))
    assert fid(a, b) == pytest.approx(
        fid_statistics_to_metric(*statistics, False)["frechet_inception_distance"], rel=1e-5
    )
    assert 0 <= fid(a, a) < 1e-9


def test_kid_equals_torchmetrics_and_its_jackknife_is_exact():
    a, b = features(0, 10), features(1, 10, shift=0.5)
    result = kid(a, b)
    assert result.value == pytest.approx(poly_mmd(torch.from_numpy(a), torch.from_numpy(b)).item())
    assert result.without[0] == pytest.approx([kid(np.delete(a, i, 0), b).value for i in range(10)])
    assert result.without[1] == pytest.approx([kid(a, np.delete(b, i, 0)).value for i in range(10)])


@pytest.mark.parametrize("metric", [fid, kid])
def test_one_image_is_an_error(metric):
    with pytest.raises(UserError, match="at least 2"):
        metric(features(0, 1), features(1, 5))


def test_the_jackknife_of_a_difference_of_means_is_its_standard_error():
    a, b = features(0, 9, 1), features(1, 14, 1)
    without = (
        pd.Series({f"a{i}": np.delete(a, i).mean() - b.mean() for i in range(9)}),
        pd.Series({f"b{i}": a.mean() - np.delete(b, i).mean() for i in range(14)}),
    )
    assert Estimate.jackknife([0], without).error == pytest.approx(np.sqrt(a.var(ddof=1) / 9 + b.var(ddof=1) / 14))


def test_a_mean_of_estimates_gains_precision_only_from_photos_that_they_do_not_share():
    one = Estimate([1.0], pd.Series({"a": 3.0, "b": -4.0}))
    other = Estimate([3.0], pd.Series({"c": 3.0, "d": -4.0}))
    assert (Estimate.mean([one, one]).error, Estimate.mean([one, other]).value) == (5, 2)
    assert Estimate.mean([one, other]).error == pytest.approx(5 / np.sqrt(2))


def test_the_paired_kernel_distance_is_0_for_equal_sets_and_its_jackknife_is_exact():
    a, b, photo = features(0, 12), features(1, 12, shift=0.5), np.arange(12) // 3
    assert paired_kid(a, a, photo).value == pytest.approx(0, abs=1e-9)
    terms = [
        sum(sign * (x[i] @ y[j] / a.shape[1] + 1) ** 3 for sign, x, y in ((1, a, a), (1, b, b), (-1, a, b), (-1, b, a)))
        for i, j in np.argwhere(photo[:, None] != photo)
    ]
    assert paired_kid(a, b, photo).value == pytest.approx(np.mean(terms))
    without = [paired_kid(*(x[photo != n] for x in (a, b, photo))).value for n in range(4)]
    assert paired_kid(a, b, photo).without == (pytest.approx(without),)


@pytest.mark.parametrize(("shift", "low", "high"), [(0, 0.38, 0.62), (1, 0.95, 1)])
def test_the_probe_is_at_chance_for_like_sets_even_if_a_photo_has_several_images(shift, low, high):
    generated, real = (features(seed, 60, 64, shift=x).repeat(3, 0) for seed, x in enumerate((shift, 0)))
    table = probe_accuracy(generated, real, np.arange(60).repeat(3))
    assert len(table) == 60
    assert low <= table["accuracy"].mean() <= high


def test_the_probe_gains_nothing_from_unequal_sets():
    assert probe_accuracy(features(0, 300, 4), features(1, 60, 4), np.arange(300))["accuracy"].mean() < 0.65


def test_dinov2_features_are_timms():
    photos = np.stack([resize(photo, 224) for photo in PHOTOS[:2]])
    net = timm.create_model(f"local-dir:{fetch(DINO)}", pretrained=True, img_size=224).eval()
    with torch.no_grad():
        expected = net(ImagenetNorm()(tensor(photos) * 2 - 1)).numpy()
    assert np.linalg.norm(DINOv2(CPU)(photos) - expected) < 0.05 * np.linalg.norm(expected)


def test_equal_files_pass_through_a_network_once(tmp_path, monkeypatch):
    passed = []
    monkeypatch.setattr(DINOv2, "__call__", lambda _, x: passed.extend(x) or x.reshape(len(x), -1)[:, :384])
    paths = [tmp_path / f"{n}.png" for n in range(3)]
    for path, photo in zip(paths, PHOTOS[[0, 1, 0]], strict=True):
        write_image(path, photo)
    assert DINOv2(CPU).of_files(paths).tolist() == PHOTOS[[0, 1, 0]].reshape(3, -1)[:, :384].tolist()
    assert len(passed) == 2


def test_the_bootstrap_draws_source_photos_not_images():
    values = features(0, 100, 1)[:, 0]
    resampled = bootstrap_means(pd.DataFrame({"x": values.repeat(3)}), pd.Series(np.arange(100).repeat(3)))
    assert resampled["x"].std() == pytest.approx(values.std() / 10, rel=0.05)


@given(st.integers(0, 99), st.integers(2, 6), st.integers(2, 6))
def test_a_difference_over_seeds_alone_is_welchs_test(seed, n, m):
    a, b = features(seed, n, 1)[:, 0], 3 * features(seed + 100, m, 1, shift=0.5)[:, 0]
    found, expected = (
        difference(*(Estimate(x, pd.Series([0.0])) for x in (a, b))),
        stats.ttest_ind(a, b, equal_var=False),
    )
    assert (found.low, found.high, found.p) == pytest.approx((*expected.confidence_interval(), expected.pvalue))


def test_a_difference_is_paired_over_photos():
    shared, own = 10 * features(0, 200, 1)[:, 0], features(1, 200, 1, shift=0.1)[:, 0]
    resampled = bootstrap_means(pd.DataFrame({"a": shared + own, "b": shared}), pd.Series(range(200)))
    found = difference(*(Estimate.bootstrap([x.mean()], resampled[k]) for k, x in (("a", shared + own), ("b", shared))))
    assert (found.low, found.high) == pytest.approx(stats.ttest_1samp(own, 0).confidence_interval(), abs=0.01)


def test_diversity_tells_mixed_sets_from_apart_and_collapsed_ones():
    real = features(0, 60)
    mixed, apart, collapsed = (
        diversity(real, x)[0] for x in (features(1, 60), features(1, 60, shift=9), features(1, 60) / 50)
    )
    assert abs(mixed["silhouette"]) < 0.05 < 0.5 < apart["silhouette"]
    assert mixed["davies_bouldin"] > 5 * apart["davies_bouldin"]
    assert collapsed["hull_ratio"] < 0.6 < mixed["hull_ratio"] < 1.7
    assert precision_recall(real, features(1, 60) / 50) == (1, 0)
