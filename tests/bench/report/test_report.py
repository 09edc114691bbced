import re
import shutil

import pytest

from bench.errors import UserError
from bench.report.build import Report, report
from bench.runs.run import run
from bench.tables import read_csv
from tests.conftest import RUN
from tests.helpers import contents


def test_the_page_needs_no_other_file(finished):
    sources = re.findall(r'(?:src|href)="([^"]{1,30})', (finished.folder / "report.html").read_text())
    assert len(sources) > 40
    assert all(source.startswith(("data:image/png", "#")) for source in sources)


@pytest.mark.usefixtures("no_efficiency")
def test_runs_merge_and_publishing_leaves_out_every_photo(finished, prepared, tmp_path):
    run(prepared.root, tmp_path / "more", models=["composite", "leaftone"], seeds=[7], **RUN)
    table = report([finished.folder, tmp_path / "more"], publish=tmp_path / "out").tables["harmonization"]
    assert table.set_index("model")["seed"].to_dict() == {
        "composite": "42",
        "color-match": "42",
        "improved-dovenet": "42",
        "leaftone": "7 42",
    }
    files = [path for path in (tmp_path / "out").rglob("[!.]*") if path.is_file()]
    assert all(path.suffix in (".csv", ".md", ".tex", ".pdf") or path.parent.name == "plots" for path in files)
    assert not any(b"/Subtype /Image" in path.read_bytes() for path in files if path.suffix == ".pdf")
    assert not any(str(tmp_path.parent) in path.read_text() for path in files if path.suffix in (".csv", ".md"))


@pytest.mark.parametrize(("old", "new"), [('"protocol": 2', '"protocol": 0'), ('"data_hash": "', '"data_hash": "x')])
def test_other_sets_and_protocols_are_refused(finished, tmp_path, old, new):
    record = shutil.copy(finished.folder / "run.json", tmp_path / "run.json")
    record.write_text(record.read_text().replace(old, new))
    with pytest.raises(UserError, match="different sets or protocols"):
        report([finished.folder, tmp_path])


def test_rows_that_were_scored_on_different_images_are_never_ranked(finished, tmp_path):
    scores = shutil.copytree(finished.folder, tmp_path / "run") / "models/leaftone/seed-42/scores/harmonization.csv"
    scores.write_text("".join(scores.read_text().splitlines(keepends=True)[:-6]))
    with pytest.raises(UserError, match="different test images"):
        report([tmp_path / "run"])


@pytest.mark.usefixtures("no_efficiency")
def test_a_short_run_adds_its_rows_to_a_published_folder_whose_runs_are_gone(finished, prepared, tiny_set, tmp_path):
    published, more = tmp_path / "published", tmp_path / "more"
    before = report([finished.folder], publish=published).tables["harmonization"].set_index("model")
    run(prepared.root, more, models=["leaftone-color"], **RUN | {"steps": 3})
    after = report([published, more]).tables["harmonization"].set_index("model")
    assert after.loc[before.index, "fmse"].equals(before["fmse"])
    assert after["fmse"].is_monotonic_increasing
    assert (after["budget"]["leaftone-color"], list(after["vs_best"]).count("best")) == ("3 steps", 1)
    assert {"leaftone", "leaftone-color"} <= set(read_csv(published / "plots/losses.csv")["model"])
    assert "| Budget |" in (published / "leaderboard.md").read_text()
    assert not (published / "report.html").exists()

    kept = contents(published)
    run(tiny_set.root, tmp_path / "other", models=["composite"], **RUN)
    with pytest.raises(UserError, match="data hash"):
        report([published, tmp_path / "other"])
    assert contents(published) == kept

    assert [x.root.resolve() for x in report([more, finished.folder]).runs] == [more, finished.folder]
    assert Report.open(published).runs == []


def test_one_model_is_never_averaged_over_two_budgets(finished, tmp_path):
    entry = shutil.copytree(finished.folder, tmp_path / "run") / "models/leaftone/seed-42/entry.json"
    entry.write_text(entry.read_text().replace("2 steps", "9 steps"))
    with pytest.raises(UserError, match="budget of leaftone is 2 steps in one and 9 steps"):
        report([finished.folder, tmp_path / "run"])
