import io
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect

from bench.data.files.images import read_photo
from bench.report.build import report
from bench.report.side_by_side import Tile
from bench.runs.run import run
from bench.tables import read_csv
from tests.bench.ui.helpers import PHONE, button, in_both_browsers, open_tab, pixels, saved
from tests.conftest import RUN

ZOOMED = "matrix(2.5, 0, 0, 2.5, 0, 0)"


def titles(page):
    return page.locator("#pictures figcaption b")


def test_the_pictures_follow_every_control(page, shared_server, finished):
    open_tab(page, shared_server, "Compare")
    model = titles(page).nth(2).inner_text()
    folder = finished.folder / "models" / model / "seed-42"
    scores = read_csv(folder / "scores/harmonization.csv").sort_values("fmse", ascending=False, ignore_index=True)
    page.get_by_label("Order").select_option(label=f"Worst first, by fMSE ({model})")
    expect(page.get_by_text(f"1 of {len(scores)}: {scores['source'][0]}")).to_be_visible()
    expect(page.locator("#pictures figcaption").nth(2)).to_contain_text(f"fMSE {scores['fmse'][0]:.0f}")
    shown = pixels(page.locator("#pictures img").nth(2))
    assert np.array_equal(shown, read_photo(folder / "predictions" / scores["image"][0]))

    button(page, "Next").dblclick()
    expect(page.get_by_label("Image", exact=True)).to_have_value("3")
    page.get_by_label("Image", exact=True).fill("7")
    expect(page.get_by_text(f"7 of {len(scores)}: {scores['source'][6]}")).to_be_visible()
    for name in "Track", "Class":
        page.get_by_label(name, exact=True).click()
        page.keyboard.press("Escape")
    page.get_by_label("View").select_option(label="Error map")
    expect(page.get_by_text(f"7 of {len(scores)}: {scores['source'][6]}")).to_contain_text("black is no difference")
    for box in page.locator("#compare [name=model]").all():
        box.uncheck()
    expect(titles(page)).to_have_text(["Input", "Mask", "Real photo"])


def test_the_translation_track_shows_what_it_ranks_by_and_only_donors_that_were_used(page, shared_server):
    open_tab(page, shared_server, "Compare")
    page.get_by_label("Track", exact=True).select_option(label="Translation")
    expect(page.get_by_label("View")).to_contain_text("What changed")
    for box in page.locator("#compare [name=model]").all():
        box.set_checked(box.get_attribute("value") == "cyclegan")
    expect(titles(page)).to_have_text(["Input", "Mask", "cyclegan"])
    page.get_by_label("Order").select_option(label="Best first, by Background PSNR (cyclegan)")
    expect(page.locator("#pictures figcaption").last).to_contain_text("Background PSNR")
    page.get_by_label("leaftone", exact=True).check()
    expect(page.locator("#pictures figcaption").last).to_have_text("Real diseased photothe donor for leaftone")


@in_both_browsers
def test_the_zoom_outlasts_a_change_of_view_and_is_in_the_saved_figure(page, shared_server):
    open_tab(page, shared_server, "Compare")
    whole = read_photo(io.BytesIO(saved(page, "Save as PNG")))
    assert whole.shape[1] > 4 * whole.shape[0] > 1000
    page.locator("#pictures .frame").first.click()
    expect(page.locator("#pictures img").last).to_have_css("transform", ZOOMED)
    assert not np.array_equal(read_photo(io.BytesIO(saved(page, "Save as PNG"))), whole)
    page.get_by_label("View").select_option(label="Before / after")
    expect(page.get_by_label("Before and after")).to_have_count(3)
    expect(page.locator("#pictures img").last).to_have_css("transform", ZOOMED)


def test_a_saved_tile_is_cropped_as_the_page_zooms():
    after, before = np.arange(64).reshape(8, 8), np.zeros((8, 8))
    assert np.array_equal(Tile("", after).as_shown(2, x=1, y=0).pixels, after[:4, 4:])
    assert Tile("", after, before=before).as_shown(2, x=0, y=0, slider=0.5).pixels[1].tolist() == [0, 0, 255, 11]


def test_on_a_phone_it_opens_on_the_pictures(page, shared_server):
    page.set_viewport_size(PHONE)
    open_tab(page, shared_server, "Compare")
    expect(page.locator("#pictures img").first).to_be_in_viewport(ratio=1)


@pytest.mark.usefixtures("no_efficiency")
def test_a_merged_runs_models_are_there_and_missing_files_jam_nothing(page, serve, tiny_set, tmp_path):
    first, second = (run(tiny_set.root, tmp_path / x, models=[x], **RUN).folder for x in ("composite", "color-match"))
    report([first, second])
    sorted(second.glob("models/*/*/predictions/*"))[1].unlink()
    open_tab(page, serve(first), "Compare")
    expect(titles(page)).to_have_text(["Input", "Mask", "color-match", "Real photo"])
    button(page, "Next").click()
    expect(page.get_by_text("This picture is missing")).to_be_visible()
    button(page, "Next").click()
    expect(page.locator("#pictures img")).to_have_count(4)
    shutil.rmtree(second / "models")
    button(page, "Next").click()
    expect(page.get_by_text("4 of 6")).to_be_visible()
