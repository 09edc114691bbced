import re
import shutil
import subprocess
import sys

import numpy as np
import psutil
import pytest
import torch

from bench.data.files.images import read_photo, write_image
from bench.errors import UserError
from bench.models.method import Scale
from bench.outputs import output_folder
from bench.registry import METHODS, get_method
from bench.report.summary import show_summary
from bench.runfolder import Run
from bench.runs.efficiency import measure
from bench.runs.outside import score
from bench.runs.run import run
from bench.tables import read_csv
from bench.training.checkpoint import TrainingRecord, save_model
from tests.conftest import RUN, RUN_MODELS
from tests.helpers import CPU, ROOT, contents, wait_for

pytestmark = pytest.mark.usefixtures("no_efficiency")


def rows(report, table):
    return report.tables[table].set_index("model")


def test_a_run_has_all_five_tables_and_each_says_that_it_is_synthetic(finished):
    assert not finished.failures
    assert set(rows(finished, "harmonization").index) == {"composite", "color-match", "improved-dovenet", "leaftone"}
    assert set(rows(finished, "ablation").index) == {"unet", "improved-dovenet"}
    assert set(rows(finished, "efficiency").index) == set(RUN_MODELS)
    translated = set(RUN_MODELS) - {"unet"} | {"real-train", "healthy", "raw-paste"}
    assert set(rows(finished, "translation").index) == set(rows(finished, "diversity").index) == translated
    assert all(table["data"].str.contains("synthetic sample").all() for table in finished.tables.values())
    assert (rows(finished, "efficiency").loc["unet", ["latency_ms", "memory_mb"]] > [0, 200]).all()


def test_doing_nothing_scores_as_worked_out_from_the_files(finished, prepared):
    errors = []
    for row in prepared.composites("test"):
        real, mask = prepared.read(row)
        squared = (read_photo(prepared.root / row.composite).astype(float) - real) ** 2
        errors.append([squared.mean(), squared[mask].mean(), 10 * np.log10(255**2 / squared.mean())])
    row = rows(finished, "harmonization").loc["composite"]
    assert row[["mse", "fmse", "psnr"]].tolist() == pytest.approx(np.mean(errors, 0))
    assert row[["n", "drift", "symptoms", "hue_shift"]].tolist() == pytest.approx([len(errors), 0, 1, 0], abs=1e-6)
    assert row["fmse_low"] < row["fmse"] < row["fmse_high"]


def test_rows_are_marked_honestly(finished):
    row = rows(finished, "harmonization").loc["improved-dovenet"]
    assert row["note"] == "does not beat doing nothing; far short of its recipe"
    assert row["images_seen"] == 8
    assert row[["vs_best", "p_vs_best"]].isna().all()
    assert rows(finished, "harmonization").loc["composite", "note"] == "does nothing"
    assert "lighting changes" in rows(finished, "harmonization").loc["leaftone", "note"]
    assert rows(finished, "ablation").loc["unet", "mse_raw"] > rows(finished, "ablation").loc["unet", "mse"]


def test_translation_gives_everyone_the_same_hosts_and_only_training_donors(finished, prepared):
    pastes = read_csv(finished.folder / "probes/pastes.csv")
    assert set(pastes["source"]) == {x.source for x in prepared.photos("test", "healthy")}
    donors = {x.source for x in prepared.photos("train", "septoria")}
    for model in "leaftone", "lesion-graft":
        assert set(read_csv(finished.folder / f"models/{model}/seed-42/scores/provenance.csv")["donor"]) <= donors
    table = rows(finished, "translation")
    assert set(table["n"]) == {5}
    assert table.loc[["leaftone", "lesion-graft", "healthy"], "background_psnr"].tolist() == [100] * 3
    assert table.loc[["cyclegan", "lesion-graft"], "symptoms"].isna().all()


def test_running_again_changes_nothing(finished, prepared):
    before = {path: path.stat().st_mtime_ns for path in finished.folder.glob("models/**/*.*")}
    again = run(prepared.root, finished.folder, models=RUN_MODELS, **RUN)
    assert again.tables["harmonization"].equals(finished.tables["harmonization"])
    assert before == {path: path.stat().st_mtime_ns for path in before}


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"steps": 3}, "budget: was 2 steps, now 3 steps"),
        ({"profile": "standard"}, "profile: was quick"),
        ({"source_class": "septoria", "target_class": "healthy"}, "source class: was healthy"),
    ],
)
def test_other_settings_are_refused_by_name(finished, prepared, change, named):
    before = contents(finished.folder)
    with pytest.raises(UserError, match=named):
        run(prepared.root, finished.folder, models=["composite"], **RUN | change)
    assert contents(finished.folder) == before


def test_other_data_and_a_second_run_at_once_are_refused(finished, tiny_set):
    with pytest.raises(UserError, match="data hash"):
        run(tiny_set.root, finished.folder, models=["composite"], **RUN)
    with output_folder(finished.folder, "run"), pytest.raises(UserError, match="in use"):
        run(tiny_set.root, finished.folder, models=["composite"], **RUN)


def test_a_failing_model_gets_an_error_row_and_the_others_finish(tiny_set, tmp_path, monkeypatch):
    def out_of_memory(*_):
        raise torch.OutOfMemoryError

    models = ["dovenet", "rainnet", "composite", "cyclegan"]
    with monkeypatch.context() as patch:
        patch.setattr(METHODS["dovenet"], "l1_weight", float("nan"))
        patch.setattr(METHODS["rainnet"], "step", out_of_memory, raising=False)
        report = run(tiny_set.root, tmp_path, models=models, **RUN)
    table = rows(report, "harmonization")
    assert set(report.failures) == {"dovenet", "rainnet"}
    assert (table.loc["dovenet", "error"][:8], table.loc["rainnet", "error"]) == ("diverged", "ran out of memory")
    assert table["fmse"].notna().to_dict() == {"composite": True, "dovenet": False, "rainnet": False}
    assert "too few photos" in (tmp_path / "leaderboard.md").read_text()
    assert not run(tiny_set.root, tmp_path, models=models, **RUN).failures


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux kills a process for memory that it has granted")
def test_a_model_that_outgrows_the_machine_bit_by_bit_gets_an_error_row(tiny_set, tmp_path, monkeypatch):
    def hoard(*_):  # it never touches the memory, so it does no harm if it is granted
        pieces = (psutil.virtual_memory().total + psutil.swap_memory().total) // 2**28 + 16
        return [torch.empty(2**28, dtype=torch.uint8) for _ in range(pieces)]

    monkeypatch.setattr(METHODS["leaftone"], "step", hoard)
    before = psutil.Process().rlimit(psutil.RLIMIT_DATA)
    table = rows(run(tiny_set.root, tmp_path, models=["leaftone", "composite"], **RUN), "harmonization")
    assert table["error"].fillna("").to_dict() == {"composite": "", "leaftone": "ran out of memory"}
    assert psutil.Process().rlimit(psutil.RLIMIT_DATA) == before


def test_a_killed_run_ends_as_an_unbroken_one(tiny_set, tmp_path):
    settings = RUN | {"models": ["improved-dovenet"], "steps": 40}
    script = f"""
import sys
from bench.runs.run import run
from bench.training import loop
loop.CHECKPOINT_SECONDS = 0
run(*sys.argv[1:], **{settings})"""
    model = "models/improved-dovenet/seed-42"
    with subprocess.Popen([sys.executable, "-c", script, tiny_set.root, tmp_path / "a"], cwd=ROOT) as process:
        wait_for((tmp_path / "a" / model / "state.safetensors").exists)
        process.kill()
    assert not (tmp_path / "a" / model / "config.json").exists()
    for name in "ab":
        run(tiny_set.root, tmp_path / name, **settings)
    assert len({(tmp_path / name / model / "model.safetensors").read_bytes() for name in "ab"}) == 1


def test_seeds_give_spreads_and_ablations_take_equal_steps(tiny_set, tmp_path):
    models = ["unet", "improved-dovenet"]
    report = run(tiny_set.root, tmp_path, models=models, profile="quick", minutes=0.002, seeds=[1, 2])
    ablation = rows(report, "ablation")
    assert ablation["images_seen"].nunique() == 1
    assert ablation["seed"].tolist() == ["1 2", "1 2"]
    means = [read_csv(x)["fmse"].mean() for x in tmp_path.glob("models/unet/*/scores/harmonization.csv")]
    assert ablation.loc["unet", ["fmse", "fmse_std"]].tolist() == pytest.approx([np.mean(means), np.std(means, ddof=1)])
    assert rows(report, "harmonization").loc["improved-dovenet", "budget"] == "0.12 seconds"


def test_ablations_take_seeds_of_their_own_and_the_full_model_trains_once_for_each(tiny_set, tmp_path):
    report = run(tiny_set.root, tmp_path, models=["unet", "improved-dovenet"], seeds=[1], ablation_seeds=[1, 2], **RUN)
    assert rows(report, "harmonization")["seed"].astype(str).to_dict() == {"improved-dovenet": "1"}
    assert rows(report, "ablation")["seed"].to_dict() == {"unet": "1 2", "improved-dovenet": "1 2"}
    assert len(list(tmp_path.glob("*/improved-dovenet/*/model.safetensors"))) == 2


def test_weights_from_elsewhere_are_marked_and_not_tested_on_what_they_saw(finished, photos, tiny_set, tmp_path):
    weights = finished.folder / "models/leaftone"
    report = run(photos, tmp_path / "a", models=[], size=32, limit=15, weights={"leaftone": weights}, **RUN)
    assert "trained on another set" in rows(report, "harmonization").loc["leaftone", "note"]
    seen, tested = (
        {x.source for x in Run.open(y).data.leaves(z)} for y, z in ((finished.folder, "train"), (report.folder, "test"))
    )
    assert tested and seen.isdisjoint(tested)
    with pytest.raises(UserError, match="of leaftone, not of dovenet"):
        run(tiny_set.root, tmp_path / "b", weights={"dovenet": weights}, **RUN)


def test_an_outside_method_is_scored_with_its_background_pasted_back(tiny_set, tmp_path):
    names = [row.composite.split("/")[1] for row in tiny_set.composites("test")]
    for name, row in zip(names, tiny_set.composites("test"), strict=True):
        real, mask = tiny_set.read(row)
        write_image(tmp_path / "outputs" / name, real * mask[..., None])
    shutil.copytree(tmp_path / "outputs", broken := tmp_path / "broken")
    (broken / names[0]).unlink()
    write_image(broken / names[1], real[:20])
    with pytest.raises(UserError, match=f"(?s){names[0]} is missing.*{names[1]} is 32×20"):
        score(tiny_set.root, broken, "oracle", tmp_path / "run")

    row = score(tiny_set.root, tmp_path / "outputs", "=<b>x</b>|", tmp_path / "run").tables["harmonization"].iloc[0]
    assert row[["model", "mse", "psnr", "ssim"]].tolist() == ["=<b>x</b>|", 0, 100, pytest.approx(1)]
    assert row["fid"] == pytest.approx(0, abs=0.1)
    assert "\n'=<b>x</b>|," in (tmp_path / "run/harmonization.csv").read_text()
    assert r"=&lt;b&gt;x&lt;/b&gt;\|" in (tmp_path / "run/leaderboard.md").read_text()
    assert "<b>x" not in (tmp_path / "run/report.html").read_text()
    assert len(Run.open(tmp_path / "run").entries()) == 1


def test_a_run_ends_on_one_screen(finished, capsys):
    show_summary(finished)
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) <= 21
    assert {"composite", "leaftone", "cyclegan"} <= {line.split()[0] for line in lines if line.strip()}
    assert "cannot show which method is better" in " ".join(lines)


def test_a_plan_states_time_and_memory_and_writes_nothing(few_photos, finished, prepared, tmp_path, capsys):
    run(few_photos, tmp_path / "new", models=["leaftone"], size=32, plan=True, **RUN)
    assert re.search(r"(?s)2 steps each: leaftone.*Expected time.*memory: about \d", capsys.readouterr().out)
    assert not list(tmp_path.iterdir())
    before = {path: path.stat().st_mtime_ns for path in finished.folder.rglob("*")}
    run(prepared.root, finished.folder, models=["leaftone", "leaftone-color"], plan=True, **RUN)
    assert "Finished: leaftone\n" in capsys.readouterr().out
    assert before == {path: path.stat().st_mtime_ns for path in finished.folder.rglob("*")}


def test_a_stored_run_gains_a_new_feature_networks_scores_and_keeps_the_others(finished, prepared, tmp_path):
    root = shutil.copytree(finished.folder, tmp_path / "run")
    for path in root.rglob("*-DINOv2.json"):
        path.unlink()
    before = {path: path.stat().st_mtime_ns for path in root.glob("**/scores/*")}
    again = run(prepared.root, root, models=["composite"], **RUN)
    assert before == {path: path.stat().st_mtime_ns for path in before}
    for table in "harmonization", "translation":
        new, old = (rows(x, table)[["fd_dino", "kd_dino", "probe"]].to_numpy() for x in (again, finished))
        assert new == pytest.approx(old, rel=0.01)


def test_models_that_share_a_network_share_a_measurement_and_a_crash_ends_only_its_own(tmp_path):
    (tmp_path / "crash.py").write_text(
        "import os\nfrom bench import Method\n"
        "class Crash(Method):\n    name = 'crash'\n    def forward(self, image, mask): os._exit(1)\n"
    )
    methods = [get_method(x) for x in (f"{tmp_path}/crash.py:Crash", "pctnet", "pctnet-relit", "leaftone")]
    found = {method.name: row for method, row in measure(methods, CPU)}
    assert "terminated abruptly" in found["crash"]["error"]
    assert found["pctnet"] == found["pctnet-relit"] != found["leaftone"]
    assert found["leaftone"]["latency_ms"] > 0


def test_a_converted_checkpoint_is_marked_as_trained_elsewhere(tiny_set, tmp_path):
    save_model(tmp_path / "weights", METHODS["leaftone"](Scale()), TrainingRecord(converted_from=["net_G.pth"]))
    report = run(tiny_set.root, tmp_path / "run", models=[], weights={"leaftone": tmp_path / "weights"}, **RUN)
    row = rows(report, "harmonization").loc["leaftone"]
    assert row["note"].endswith("; trained elsewhere; it is unknown whether it saw the test photos")
    assert row[["images_seen", "recipe_share", "train_seconds"]].isna().all()
