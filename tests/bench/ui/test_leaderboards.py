import io
import shutil

import pandas as pd
import pytest
from playwright.sync_api import expect

from bench.report.columns import LAYOUTS
from tests.bench.ui.helpers import PHONE, button, in_both_browsers, open_tab, problem, saved


@in_both_browsers
def test_the_first_click_puts_the_best_first_and_the_table_is_saved_as_shown(page, shared_server, finished):
    open_tab(page, shared_server, "Leaderboards")
    table, models = finished.tables["harmonization"], page.locator("table.sortable .model")
    expect(models).to_have_text(list(table["model"]))
    for title, badness in {"PSNR ↑": -table["psnr"], "Symptoms →1": (table["symptoms"] - 1).abs()}.items():
        for order, sign in ("best first", 1), ("worst first", -1):
            button(page, title).click()
            expect(page.locator("th[aria-sort] small")).to_have_text(order)
            shown = models.all_inner_texts()
            assert (sign * badness.set_axis(table["model"])[shown]).is_monotonic_increasing

    lines = saved(page, "Save as Markdown").decode().splitlines()
    assert [line.split(" | ")[0][2:] for line in lines] == ["Model", "---", *shown]
    sheet = pd.read_csv(io.BytesIO(saved(page, "Save as CSV"))).set_index("Model")
    assert list(sheet.index) == shown
    assert sheet["fMSE low"].to_dict() == pytest.approx(table.set_index("model")["fmse_low"].to_dict())
    assert saved(page, "Download harmonization.csv") == (finished.folder / "harmonization.csv").read_bytes()


def test_a_table_explains_itself(page, shared_server, finished):
    open_tab(page, shared_server, "Leaderboards")
    page.get_by_label("Translation", exact=True).check()
    expect(page.locator(".caption")).to_contain_text("septoria")
    expect(page.locator(".legend")).to_contain_text("Brackets hold the 95% interval")
    expect(page.locator("td:has(.model:text-is('composite'))")).to_contain_text("does nothing")
    columns = [x for x in LAYOUTS["translation"].shown(finished.tables["translation"]) if x.key != "note"]
    expect(page.locator(".board dd")).to_have_text([column.meaning for column in columns])


@in_both_browsers
def test_on_a_phone_the_pinned_column_leaves_room_and_covers_what_scrolls_under_it(page, shared_server):
    page.set_viewport_size(PHONE)
    page.goto(shared_server.url)
    name = page.locator("table.sortable td").first
    name.scroll_into_view_if_needed()
    assert name.bounding_box()["width"] < PHONE["width"] / 3
    page.locator(".scroll").evaluate("box => box.scrollLeft = 150")
    assert name.evaluate("""cell => {
        const box = cell.getBoundingClientRect();
        const interval = cell.nextElementSibling.querySelector("small").getBoundingClientRect();
        return [...Array(9).keys()].every((n) =>
            cell.contains(document.elementFromPoint(box.left + box.width * (n + 1) / 10, interval.top + 4)));
    }""")


def test_a_run_appears_when_it_finishes_and_its_loss_is_explained(page, serve, finished, tmp_path):
    open_tab(page, serve(), "Leaderboards")
    expect(page.get_by_text("These are the published results.")).to_be_visible()
    run = shutil.copytree(finished.folder, tmp_path / "new")
    (tmp_path / "results/local").mkdir(parents=True)
    run = run.rename(tmp_path / "results/local/new")
    expect(page.locator("table.sortable .model")).to_have_text(list(finished.tables["harmonization"]["model"]))

    page.get_by_role("tab", name="Compare").click()  # its set was not copied
    expect(page.get_by_text("Comparing needs a finished run, with its images.")).to_be_visible()
    page.get_by_role("tab", name="Leaderboards").click()
    expect(page.locator("#leaderboards form")).to_have_attribute("aria-busy", "false")
    page.evaluate("Object.defineProperty(document, 'hidden', {value: true})")  # so that it does not look again
    shutil.rmtree(run)
    button(page, "Save as CSV").click()
    expect(problem(page)).to_contain_text("has been moved or deleted")
