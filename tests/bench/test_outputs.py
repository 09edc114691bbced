"""No command replaces a file of the user's."""

import shutil

import pytest

import bench
from bench.cli import main
from bench.data.files.images import write_image
from bench.data.sources.folders import read_source
from bench.outputs import KINDS, output_folder
from bench.report.build import report
from tests.helpers import leaf


def everything(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def refused(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    assert stop.value.code == 1
    return capsys.readouterr().err


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("content", ['{"name": "mine"}', '{"format": 1}', "[", "[" * 5000])
def test_a_record_of_the_users_or_a_stray_marker_does_not_make_a_folder_ours(tmp_path, kind, content):
    (tmp_path / f"{kind}.json").write_text(content)
    (tmp_path / f".leafbench-{kind}").touch()
    before = everything(tmp_path)
    with pytest.raises(bench.UserError, match="other files"), output_folder(tmp_path, kind):
        pass
    assert everything(tmp_path) == before


def test_a_command_that_fails_at_once_leaves_no_marker(tmp_path):
    with pytest.raises(bench.UserError, match="does not exist"):
        bench.generate(tmp_path / "nowhere", 1, tmp_path)
    assert not everything(tmp_path)


def test_harmonize_replaces_only_its_own_result_for_the_same_photo(own_photos, few_photos, tmp_path):
    images, masks, out = own_photos / "images/rust", own_photos / "masks/rust", tmp_path / "album"
    write_image(out / "002.png", leaf(9).photo)
    before = everything(out)
    with pytest.raises(bench.UserError, match=r"(?s)002\.png.*--overwrite"):
        bench.harmonize(images, masks, out)
    assert everything(out) == before
    assert len(bench.harmonize(images, masks, out, overwrite=True)) == len(bench.harmonize(images, masks, out)) == 4
    with pytest.raises(bench.UserError, match="would be replaced"):
        bench.harmonize(own_photos / "images/healthy", own_photos / "masks/healthy", out)
    write_image(out / "001.png", leaf(9).photo)
    with pytest.raises(bench.UserError, match=r"001\.png"):
        bench.harmonize(images, masks, out)


def test_our_outputs_among_the_photos_are_not_read_as_photos(own_photos):
    before = read_source(own_photos).photos
    bench.harmonize(own_photos / "images/rust", own_photos / "masks/rust", own_photos / "fixed")
    bench.harmonize(before[0].path, before[0].annotation.file, before[0].path.with_name("fixed.png"))
    bench.segment(own_photos, own_photos / "auto")
    assert [x.name for x in read_source(own_photos).photos] == [x.name for x in before]
    assert len(read_source(own_photos / "fixed").photos) == 4


def test_votes_and_the_answer_key_survive_even_overwrite(study, tmp_path, capsys):
    study.vote(study.enrol("A", "", 1), 0, {"whole": "real", "lesion": "real"}, {"whole": 1, "lesion": 1})
    for _ in range(2):  # its own export may be renewed
        with pytest.raises(SystemExit, match="0"):
            main(["study", "export", str(study.root), "--out", str(votes := tmp_path / "v.csv")])
    (tmp_path / "notes.csv").write_text("mine")
    before = everything(tmp_path)
    assert "input" in refused(capsys, "study", "report", votes, "--plot", votes, "--overwrite")
    assert "--overwrite" in refused(capsys, "study", "export", study.root, "--out", tmp_path / "notes.csv")
    for name in "study.json", "votes.sqlite", f"images/{study.items[0].image}":
        assert "stored study" in refused(
            capsys, "study", "export", study.root, "--out", study.root / name, "--overwrite"
        )
    assert everything(tmp_path) == before


def test_publishing_keeps_the_users_files_and_drops_the_last_runs(finished, tmp_path):
    first, out = shutil.copytree(finished.folder, tmp_path / "first"), tmp_path / "paper"
    (first / "utility.csv").write_text("condition\nreal\n")
    (first / "utility-summary.csv").write_text("condition,macro_f1\nreal,0.5\n")
    write_image(figure := out / "plots/translation-figure3.png", leaf(1).photo)
    assert "utility-summary" in report([first], publish=out).tables
    assert "utility-summary" not in report([finished.folder], publish=out).tables
    assert figure.exists() and not (out / "utility.csv").exists()
    assert "figure3" not in (out / "leaderboard.md").read_text()

    (out / "leaderboard.md").write_text("with my remarks")
    before = everything(out)
    with pytest.raises(bench.UserError, match=r"(?s)leaderboard\.md.*--overwrite"):
        report([first], publish=out)
    assert everything(out) == before
