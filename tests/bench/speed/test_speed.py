import pytest

from bench.speed import jobs
from bench.speed.table import speed


def test_rows_are_added_as_they_are_measured(few_photos, tmp_path, monkeypatch):
    for name, value in {"SECONDS": 0.0, "LARGE_PHOTOS": 6, "LARGE_SHAPE": (600, 800), "GENERATED": 4}.items():
        monkeypatch.setattr(jobs, name, value)
    monkeypatch.setattr(jobs, "_forward_seconds", lambda *_, **__: 0.3)
    monkeypatch.setattr(jobs, "_seconds", lambda work: (work(), 2.0)[1])
    speed(few_photos, tmp_path, jobs=["harmonize"], runs=1, size=32, device="cpu")
    table = speed(few_photos, tmp_path, jobs=["generate"], runs=1, size=32, device="cpu")
    assert list(table)[:6] == ["job", "device", "baseline", "ours", "ratio", "target"]
    assert table[["job", "target"]].to_numpy().tolist() == [
        ["harmonize", 0.5],
        ["generate", 20],
        ["generate on large photos", 0.25],
    ]
    assert table[["baseline", "ours", "ratio"]].iloc[1].tolist() == pytest.approx([0.3, 2.0 / 8, 1.2])


def test_a_row_holds_the_median_and_range_of_three_runs_that_share_no_files(few_photos, tmp_path, monkeypatch):
    times = iter([(6.0, 2.0), (8.0, 1.0), (10.0, 5.0)])

    def job(setup):
        (setup.scratch / "cached").mkdir()
        yield jobs.Timing("train", *next(times), 2, "")

    monkeypatch.setitem(jobs.JOBS, "train", job)
    table = speed(few_photos, tmp_path, jobs=["train"], size=32, device="cpu")
    assert table[["baseline", "ours", "ratio", "ratio_low", "ratio_high", "runs"]].iloc[0].tolist() == [
        8,
        2,
        3,
        2,
        8,
        3,
    ]
