import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from bench.data.files.images import write_image
from bench.data.specimen import Specimen
from bench.generation.choice import SHIPPED
from bench.generation.export import MANIFEST
from bench.synthesis.diagnosis import diagnose
from bench.ui.failures import without_flags
from tests.bench.ui.helpers import button, open_tab, problem, saved
from tests.helpers import CPU, leaf


@pytest.fixture
def upload(page, shared_server, tmp_path):
    open_tab(page, shared_server, "Generate")

    def upload(role, control, **pictures):
        for name, picture in pictures.items():
            write_image(tmp_path / f"{name}.png", picture)
        field = page.locator(f"#{role}").get_by_label(control).last
        field.set_input_files([tmp_path / f"{name}.png" for name in pictures])

    return upload


def cards(page, role="diseased"):
    return page.locator(f"#{role} figure")


def test_several_photos_give_the_command_lines_data_set_under_any_class_name(page, upload):
    button(page, "Generate").click()
    expect(problem(page)).to_contain_text("Upload a diseased leaf")
    upload("diseased", "Add photos", a=leaf(1, diseased=True).photo, b=leaf(3, diseased=True).photo)
    upload("healthy", "Add photos", c=leaf(2).photo, d=leaf(4).photo)
    expect(page.get_by_text("with its automatic mask")).to_have_count(4)
    for name in "lesion", "...", "../<b>x</b>", "healthy":
        page.get_by_label("Class name").fill(name)
        button(page, "Generate").click()
        expect(page.locator("#gallery .notice")).to_contain_text(f"{name}: 2 donors")
        batch = zipfile.ZipFile(io.BytesIO(saved(page, "Download the batch")))
        manifest, coco = pd.read_csv(batch.open("manifest.csv")), json.load(batch.open("annotations.json"))
        made = manifest[manifest["label"] == name]
        assert list(manifest) == MANIFEST
        assert (len(made), set(made["donor"]), set(made["host"])) == (10, {"a.png", "b.png"}, {"c.png", "d.png"})
        assert {x.replace("images/", "labels/")[:-3] + "txt" for x in made["image"]} <= set(batch.namelist())
        assert sum(x["category_id"] == 1 for x in coco["annotations"]) == 10
        assert len({x["name"] for x in coco["categories"]}) == 3

    for name in (ticked := ["leaftone (this run)", f"leaftone ({SHIPPED})"]):
        page.get_by_label(name).check()
    button(page, "Compare harmonizers").click()
    expect(page.locator("#gallery figcaption b")).to_have_text(["leaftone", "composite", "color-match", *ticked])
    page.get_by_label("Images", exact=True).fill("0")
    button(page, "Generate").click()
    expect(problem(page)).to_have_text("Ask for 1 to 1,000 images.")
    expect(page.locator("#gallery")).to_be_empty()

    page.get_by_label("Images", exact=True).fill("1000")
    button(page, "Generate").click()
    expect(page.locator("#generate .waiting")).to_contain_text("Generating")
    button(page, "Cancel").click()
    expect(problem(page)).to_have_text("Cancelled.")


def test_a_healthy_donor_is_refused_until_the_user_says_otherwise(page, upload):
    upload("diseased", "Add photos", sound=leaf(1).photo)
    upload("healthy", "Add photos", host=leaf(2).photo)
    button(page, "Generate").click()
    expect(problem(page)).to_contain_text("sound.png: This leaf looks healthy")
    button(page, "It is a diseased leaf").click()
    expect(cards(page)).to_contain_text("with its automatic mask")


def test_a_mask_is_checked_and_goes_with_its_photo(page, upload):
    sick = leaf(1, diseased=True)
    upload("diseased", "Add photos", sick=sick.photo)
    pixel = np.zeros_like(sick.mask)
    pixel[50, 50] = True
    for name, mask in {"itself": sick.photo, "inverted": ~sick.mask, "pixel": pixel}.items():
        upload("diseased", "Use my mask", **{name: mask})
        expect(cards(page).locator(".problem")).to_contain_text(f" {name}.png")
        expect(cards(page).locator("img")).to_have_count(0)
    upload("diseased", "Add their masks", other=sick.mask)
    expect(problem(page)).to_contain_text("other.png is named like 0 of these photos")
    upload("diseased", "Add their masks", sick_mask=sick.mask)
    expect(cards(page)).to_contain_text("with your mask")
    button(page, "Remove").click()
    expect(cards(page)).to_have_count(0)
    upload("diseased", "Add photos", sick=leaf(3, diseased=True).photo)
    expect(cards(page)).to_contain_text("with its automatic mask")


def test_the_ground_is_no_leaf(field_photos):
    photos = sorted(field_photos.glob("apple/images/scab/*"))[:3]
    for found in (Specimen(x, field_photos / "apple/masks/scab" / f"{x.stem}.png") for x in photos):
        assert diagnose(Specimen(found.photo, ~found.mask), CPU) == "no leaf" != diagnose(found, CPU)


def test_a_page_never_advises_a_flag():
    message = "a--b.png holds a study. Name another --out. Is it moved? Make one with: python -m bench run"
    assert without_flags(message) == "a--b.png holds a study. Is it moved?"
