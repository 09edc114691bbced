import pytest

from bench.speed import jobs
from bench.speed.table import speed


def test_rows_are_added_as_they_are_measured(few_photos, tmp_path, monkeypatch):
    for name, value in {"SECONDS": 0.0, "LARGE_PHOTOS": 6, "LARGE_SHAPE": (600, 800), "GENERATED": 4}.items():
        monkeypatch.setattr(jobs, name, value)
    monkeypatch.setattr(jobs, "_forward_seconds", lambda *_, **__: 0.3)
    monkeypatch.setattr(jobs, "_seconds", lambda work: (work(), 2.0)[1])
    speed(few_photos, tmp_path, jobs=["harmonize"], size=32, device="cpu")
    table = speed(few_photos, tmp_path, jobs=["generate"], size=32, device="cpu")
    assert list(table)[:6] == ["job", "device", "baseline", "ours", "ratio", "target"]
    assert table[["job", "target"]].to_numpy().tolist() == [
        ["harmonize", 0.5],
        ["generate", 20],
        ["generate on large photos", 0.25],
    ]
    assert table[["baseline", "ours", "ratio"]].iloc[1].tolist() == pytest.approx([0.3, 2.0 / 8, 1.2])
