import base64
import io
import shutil
import zipfile

import numpy as np
from playwright.sync_api import expect

from bench.data.files.images import read_photo, write_image
from bench.data.files.maskstore import MaskStore
from bench.data.segmentation.segment import segment
from bench.study.store import Study
from bench.tables import read_csv
from tests.helpers import iou, leaf


def test_leaderboards_and_the_viewer(page, serve, finished):
    page.goto(serve(finished.folder)[0])
    models = page.locator("table.sortable:visible .model")
    expect(models).to_have_text(list(finished.tables["harmonization"]["model"]))
    page.get_by_role("button", name="Drift ↓").first.click()
    expect(models).to_have_text(list(finished.tables["harmonization"].sort_values("drift")["model"]))
    with page.expect_download() as download:
        page.get_by_text("Download harmonization.csv").click()
    assert download.value.path().read_bytes() == (finished.folder / "harmonization.csv").read_bytes()

    page.get_by_role("tab", name="Compare").click()
    first = page.locator("#pictures figure").nth(2)
    folder = finished.folder / "models" / first.locator("b").inner_text() / "seed-42"
    scores = read_csv(folder / "scores/harmonization.csv")
    worst = scores["fmse"].idxmax()
    page.get_by_label("Worst first").check()
    expect(page.get_by_text(f"1 of {len(scores)}: {scores['source'][worst]}")).to_be_visible()
    shown = base64.b64decode(first.locator("img").get_attribute("src").split(",")[1])
    assert np.array_equal(read_photo(io.BytesIO(shown)), read_photo(folder / "predictions" / scores["image"][worst]))
    page.get_by_role("button", name="Next").click()
    expect(page.get_by_text(f"2 of {len(scores)}")).to_be_visible()
    first.locator(".frame").click()
    expect(page.locator("#pictures img").last).to_have_css("transform", "matrix(2.5, 0, 0, 2.5, 0, 0)")
    page.get_by_label("Before / after").check()
    expect(page.get_by_label("Before and after")).to_have_count(3)
    page.get_by_label("Track").first.click()
    page.get_by_role("option", name="Translation").click()
    expect(page.get_by_text("Real diseased photo")).to_be_visible()


def test_a_study_is_made_and_read_in_the_app_and_names_stay_text(page, serve, finished, tmp_path):
    run = shutil.copytree(finished.folder, finished.folder.with_name("run-with-study"))
    page.goto(serve(run)[0])
    page.get_by_role("tab", name="Blind test").click()
    page.get_by_label("Images of each kind").fill("2")
    page.get_by_role("button", name="Create", exact=True).click()
    expect(page.get_by_text(f"--study {run}")).to_be_visible()
    expect(page.get_by_text("There are no votes yet.")).to_be_visible()
    study, name = Study(run / "studies/study-1"), "<b>x</b> ${1+1} {{y}} $_$"
    study.vote(study.enrol(name, "", 1), 0, {"whole": "real", "lesion": "real"}, {"whole": 1, "lesion": 1})
    page.get_by_role("button", name="Refresh").click()
    expect(page.locator("td .rater")).to_have_text([name] * 2)
    expect(page.locator("#study-results .note")).to_have_text(["unfinished"] * 2)


def test_generating_and_fixing_masks_need_no_run(page, serve, tmp_path):
    write_image(sick := tmp_path / "uploads/sick.HEIC", leaf(1, diseased=True).photo)
    write_image(healthy := tmp_path / "uploads/healthy.jpg", leaf(2).photo)
    write_image(tmp_path / "photos/a.png", leaf(2).photo)
    segment(tmp_path / "photos", tmp_path / "masks")
    page.goto(serve("--masks", tmp_path / "masks")[0])

    picture = page.locator("#mask img")
    expect(page.get_by_text("a.png is confident")).to_be_visible()
    for action in page.get_by_role("button", name="Clear").click, picture.click:
        page.wait_for_function("document.querySelector('#mask img').naturalWidth > 0")
        before = picture.get_attribute("src")
        action()
        expect(picture).not_to_have_attribute("src", before)
    page.get_by_role("button", name="Accept").click()
    expect(page.get_by_text("a.png is accepted")).to_be_visible()
    assert iou(MaskStore(tmp_path / "masks").read("a.png"), leaf(2).mask) > 0.9

    page.get_by_role("tab", name="Generate").click()
    page.get_by_role("button", name="Generate", exact=True).click()
    expect(page.get_by_text("Upload a diseased leaf")).to_be_visible()
    for file in sick, healthy:
        page.locator("input[type=file]").first.set_input_files(file)
        expect(page.get_by_label(file.name).first).to_be_visible()
    page.get_by_role("button", name="Generate", exact=True).click()
    expect(page.locator("#gallery figure")).to_have_count(12)
    with page.expect_download() as download:
        page.get_by_text("Download the batch").click()
    assert {"annotations.json", "images/diseased/000010.png"} <= set(zipfile.ZipFile(download.value.path()).namelist())
    page.get_by_role("button", name="Compare harmonizers").click()
    expect(page.locator("#gallery figcaption b").nth(2)).to_have_text("leaftone")

    page.get_by_role("tab", name="Leaderboards").click()
    expect(page.get_by_text("python -m bench run --data PHOTOS").first).to_be_visible()
