import re
import shutil

import pytest

from bench.errors import UserError
from bench.report.build import report
from bench.runs.run import run
from tests.conftest import RUN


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
    assert all(path.suffix in (".csv", ".md") or path.parent.name == "plots" for path in files)
    assert not any(str(tmp_path.parent) in path.read_text() for path in files if path.suffix != ".png")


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
