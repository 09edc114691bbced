import numpy as np
import pytest
from playwright.sync_api import expect

from bench.data.files.images import write_image
from bench.data.files.maskstore import RECORD, MaskRecord, MaskStore
from bench.files import fingerprint, write_record
from tests.bench.ui.helpers import button, open_tab, problem, slow_server
from tests.helpers import contents, iou, leaf


@pytest.fixture
def masks(tmp_path):
    """Four photos, whose masks are two squares in corners. The first two are doubtful."""
    write_record(tmp_path / "masks" / RECORD, {"photos": "../photos", "leaves": 3})
    store = MaskStore(tmp_path / "masks")
    for number, name in enumerate("abcd"):
        write_image(photo := tmp_path / f"photos/{name}.png", leaf(2).photo)
        record = {"source": photo.name, "digest": fingerprint([photo]), "mask": photo.name, "confidence": number / 4}
        store.write(MaskRecord(**record, status="doubtful" if number < 2 else "confident"), squares())
    store.write_table()
    return store.root


def squares():
    first, second = np.zeros((2, *leaf(2).mask.shape), bool)
    first[:7, :7] = second[-7:, -7:] = True
    return [first, second]


def statuses(masks):
    return [record.status for record in MaskStore(masks).records.values()]


def leaves(masks, source):
    return (store := MaskStore(masks)).leaves(store.records[source])


def shown(page, text):
    expect(page.locator("#mask-status")).to_contain_text(text)


def test_accept_waits_for_a_click_and_undo_brings_the_automatic_mask_back(page, serve, masks):
    before = contents(masks)
    open_tab(page, serve("--masks", masks), "Masks")
    with slow_server(page):
        page.locator("#mask img").click()
        button(page, "Accept").click()
        expect(page.get_by_role("status").filter(has_text="Working")).to_be_visible()
    shown(page, "b.png is doubtful")
    assert statuses(masks) == ["accepted", "doubtful", "confident", "confident"]
    *old, new = leaves(masks, "a.png")
    assert np.array_equal(old, squares())
    assert iou(new, leaf(2).mask) > 0.9
    assert np.array_equal(leaves(masks, "b.png"), squares())

    page.keyboard.press("u")
    shown(page, "a.png is doubtful")
    assert contents(masks) | {"masks.jsonl": ""} == before | {"masks.jsonl": ""}


def test_a_decision_is_made_once_and_only_on_the_photo_shown(page, serve, masks):
    open_tab(page, serve("--masks", masks), "Masks")
    button(page, "Accept").dblclick(delay=150)
    shown(page, "b.png is doubtful")
    assert np.array_equal(leaves(masks, "a.png"), squares())
    (masks.parent / "photos/b.png").unlink()
    button(page, "Accept").click()
    expect(problem(page)).to_contain_text("b.png was deleted")
    shown(page, "c.png is confident")
    with slow_server(page):
        page.keyboard.press("r")
        page.keyboard.press("r")
    expect(problem(page)).to_contain_text("not applied")
    shown(page, "d.png is confident")
    MaskStore(masks).decide("d.png", accept=False)
    page.keyboard.press("a")
    expect(problem(page)).to_contain_text("reviewed elsewhere")
    assert statuses(masks) == ["accepted", "doubtful", "rejected", "rejected"]


def test_failures_show_and_an_open_page_outlasts_a_restart(page, serve, masks):
    open_tab(page, server := serve("--masks", masks), "Masks")
    button(page, "Clear").click()
    button(page, "Accept").click()
    expect(problem(page)).to_contain_text("is empty")
    server.kill()
    button(page, "Undo").click()
    expect(problem(page)).to_contain_text("The server does not answer")
    serve("--masks", masks, port=server.port)
    button(page, "Undo").click()
    button(page, "Accept").click()
    shown(page, "b.png is doubtful")
    assert np.array_equal(leaves(masks, "a.png"), squares())


def test_the_grid_accepts_many_at_once_until_all_are_reviewed(page, serve, masks):
    open_tab(page, serve("--masks", masks), "Masks")
    page.keyboard.press("g")
    page.get_by_label("b.png").check()
    button(page, "Accept the ticked masks").click()
    expect(page.locator("#masks figure")).to_have_count(1)
    assert statuses(masks) == ["doubtful", "accepted", "accepted", "accepted"]
    button(page, "Undo").click()
    expect(page.get_by_text("Accepted: 0.")).to_be_visible()
    assert statuses(masks) == ["doubtful", "doubtful", "confident", "confident"]
    for name in "a.png", "b.png":
        page.get_by_label(name).check()
    button(page, "Accept the ticked masks").click()
    expect(page.get_by_text("Finished: every mask has been reviewed")).to_be_visible()
