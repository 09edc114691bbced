"""The translation track for every disease, and for generators that ran elsewhere."""

import shutil
from pathlib import Path

import pytest

from bench.data.files.images import read_photo, resize, write_image
from bench.data.prepared.prepare import prepare
from bench.data.sources.sample import write_sample
from bench.errors import UserError
from bench.outputs import output_folder
from bench.runfolder import Run
from bench.runs.outside import score
from bench.runs.outside_images import find_images
from bench.runs.run import run
from bench.training.checkpoint import Checkpoint
from tests.conftest import RUN
from tests.helpers import contents, leaf

pytestmark = pytest.mark.usefixtures("no_efficiency")
AGAINST_INPUT = ["psnr", "ssim", "lpips", "background_psnr"]


def write(folder, names):
    for number, name in enumerate(names):
        write_image(folder / name, resize(leaf(number, diseased=True).photo, 40, 50))
    return folder


def test_every_disease_gets_its_rows_its_own_gan_and_a_share_of_the_mean(tmp_path, capsys):
    photos = write_sample(tmp_path / "photos", {"healthy": 15, "rust": 10, "blight": 15, "rare": 3})
    for part in "images", "masks":
        (photos / part / "healthy").rename(photos / part / "plot 7")
    data, out = prepare(photos, tmp_path / "set", size=32), tmp_path / "run"
    report = run(data.root, out, models=["cut", "composite"], target_class="All", healthy=["plot 7"], **RUN)
    assert "plot 7 hosts blight, rare, rust" in capsys.readouterr().out
    assert "leaves out rare" in Run.open(out).remarks[0]
    made = {Checkpoint.open(x.parent).training.target_class for x in out.glob("models/cut/**/config.json")}
    assert made == set(Run.open(out).diseases) == {"blight", "rust"}

    each, mean = report.tables["translation-classes"], report.tables["translation"].set_index("model")
    assert set(each.groupby("model")["target_class"].agg(" ".join)) == {"blight rust"}
    keys = ["kid", "fid", "fd_dino", "nearest_train"]
    assert each.groupby("model")[keys].mean().loc[mean.index].to_numpy() == pytest.approx(
        mean[keys].to_numpy(), rel=1e-5
    )

    folder = write(tmp_path / "made", ["Rust/a.jpg", "Rust/b.jpg"])
    tables = score(data.root, folder, "only rust", out, track="translation").tables
    assert tables["translation-classes"].set_index("model")["target_class"]["only rust"] == "rust"
    row = tables["translation"].set_index("model").loc["only rust"]
    assert "made no blight" in row["note"]
    assert row[keys].isna().all()
    assert "cut" in set(run(data.root, out, models=["cut"], **RUN).tables["translation"]["model"])


def test_an_outside_generator_is_scored_paired_or_not(finished, prepared, tmp_path):
    out, paired = shutil.copytree(finished.folder, tmp_path / "run"), tmp_path / "paired"
    for case in Run.open(finished.folder).cases("translation").itertuples():
        made = read_photo(finished.folder / "models/lesion-graft/seed-42/translations" / case.image)
        write_image(paired / f"{Path(case.real).stem}_fake.png", made)
        shutil.copy(prepared.root / case.real, paired / f"{Path(case.real).stem}_real.png")
    score(prepared.root, paired, "paired", out, track="translation")
    unpaired = write(tmp_path / "unpaired", [f"sample {n}.jpg" for n in range(7)])
    table = score(prepared.root, unpaired, "diffusion", out, track="translation").tables["translation"]

    table, keys = table.set_index("model"), ["kid", "fid", "fd_dino", "kid_low", *AGAINST_INPUT]
    assert table.loc["paired", keys].tolist() == pytest.approx(table.loc["lesion-graft", keys].tolist(), rel=0.01)
    assert table.loc["diffusion", AGAINST_INPUT].isna().all()
    assert table.loc["diffusion", ["kid", "kid_low", "kd_dino", "probe", "vs_best"]].notna().all()
    assert table["n"]["diffusion"] == table["n"]["paired"]
    assert table["note"][["paired", "diffusion"]].str.contains("unknown whether it saw the test photos").all()

    before = contents(out)
    with pytest.raises(UserError, match="diffusion on the translation track"):
        score(prepared.root, paired, "diffusion", out, track="translation")
    next(paired.glob("*_fake.png")).unlink()
    with pytest.raises(UserError, match="for septoria, is missing"):
        score(prepared.root, paired, "partial", out, track="translation")
    assert contents(out) == before


def test_a_damaged_outside_image_is_named_before_a_new_run_is_made(prepared, tmp_path):
    (write(tmp_path / "made", ["a.png"]) / "b.png").write_text("no picture")
    with pytest.raises(UserError, match=r"b\.png is empty or not a picture"):
        score(prepared.root, tmp_path / "made", "mine", tmp_path / "run", track="translation")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("names", "diseases", "expected"),
    [
        (["a.png", "b.JPG"], ["rust"], {"rust": 2}),
        (
            ["images/Leaf Blight/a.png", "masks/Leaf Blight/a.png", "images/healthy/a.png"],
            ["leaf_blight"],
            {"leaf_blight": 1, "healthy": 1},
        ),
        (["a.png"], ["rust", "leaf_blight"], "class of .*a.png is unknown"),
        (["fake_B/a.png", "real_A/a.png"], ["rust"], "no class named 'fake_B'"),
        (["healthy/a.png"], ["rust"], "no images of rust"),
    ],
)
def test_a_folders_classes_are_read_or_the_doubt_is_named(tmp_path, names, diseases, expected):
    arguments = write(tmp_path, names), ["healthy", "rust", "leaf_blight"], diseases
    if isinstance(expected, str):
        with pytest.raises(UserError, match=expected):
            find_images(*arguments)
    else:
        assert {label: len(paths) for label, paths in find_images(*arguments).items()} == expected


@pytest.mark.parametrize("part", ["", "images"])
def test_the_real_photos_of_a_generated_data_set_are_not_taken_for_generated(tmp_path, part):
    with output_folder(tmp_path, "images"):
        write(tmp_path, ["images/rust/000001.png", "images/rust/real-a.png", "test/images/rust/real-b.png"])
    assert find_images(tmp_path / part, ["rust"], ["rust"]) == {"rust": [tmp_path / "images/rust/000001.png"]}
