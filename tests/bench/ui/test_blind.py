"""The organiser's side of the blind test. Every vote here is simulated."""

import io
import shutil
from collections import Counter

import pandas as pd
from playwright.sync_api import expect

from bench.study.store import Study
from tests.bench.ui.helpers import button, open_tab, problem, saved


def rate(study, name, count):
    """Simulates a rater who is always right."""
    code, truths = study.enrol(name, "", 1), {item.image: item.truth for item in study.items}
    for position in range(count):
        truth = truths[study.turn(code).image.name]
        study.vote(code, position, {"whole": truth, "lesion": truth}, {"whole": 1, "lesion": 1})
    return code


def test_a_study_is_made_followed_and_read(page, serve, finished):
    run = shutil.copytree(finished.folder, finished.folder.with_name("run-with-study"))
    open_tab(page, serve(run), "Blind test")
    page.get_by_label("Images of each kind").fill("4")
    for model in "composite", "color-match":
        page.get_by_label(model, exact=True).check()
    button(page, "Create").dblclick()
    steps = page.locator("#blind-test ol")
    expect(steps).to_contain_text(str(run / "studies"))  # until then, it may show another study from beside the run
    expect(page.get_by_text("There are no votes yet.")).to_be_visible()
    study = Study(*(run / "studies").iterdir())
    assert Counter((x.model, x.label) for x in study.items) == {
        (x, "septoria"): 4 for x in ("composite", "color-match")
    }
    for text in f"--study {study.root} --host 0.0.0.0", "http://", study.access_code():
        expect(steps).to_contain_text(text)
    page.get_by_text("Create a study").click()
    page.get_by_label("Name", exact=True).fill("study-1")
    button(page, "Create").click()
    expect(problem(page)).to_have_text(f"{study.root} already holds a study, and perhaps its votes.")

    name = "<b>x</b> ${1+1} {{y}} $_$"
    lost_code = rate(study, name, 3)
    for rater in name, "B", "C":
        rate(study, rater, 8)
    assert len(pd.read_csv(io.BytesIO(saved(page, "Download votes.csv")))) == 2 * (3 + 3 * 8)
    button(page, "Refresh").click()
    first = page.locator(".raters tbody tr").first
    for text in name, "3 of 8", "under way", lost_code:
        expect(first).to_contain_text(text)
    expect(page.locator(".conclusion")).to_contain_text("There is no verdict yet")
    expect(page.locator("#study-results .board")).to_have_count(0)

    first.get_by_text("Exclude").click()
    for model in "composite", "color-match":
        expect(page.locator(".conclusion")).to_contain_text(f"For {model}, judging as a whole")
    expect(page.locator(".conclusion")).to_contain_text("for raters at large")
    expect(page.locator("td .rater").first).to_have_text(f"{name} (2)")
    assert study.votes()["excluded"].value_counts().to_dict() == {False: 48, True: 6}
