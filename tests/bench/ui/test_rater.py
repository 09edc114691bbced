"""The raters' server. Every vote here is simulated."""

import base64
import io
import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
from PIL import Image
from playwright.sync_api import expect

from bench.errors import UserError
from bench.ui.serve import access_code
from tests.bench.ui.helpers import button, slow_server
from tests.helpers import wait_for


def enrol(page, url, name):
    page.goto(url)
    page.get_by_label("Name").fill(name)
    page.get_by_label("Specialization").fill("simulated")
    page.get_by_label("Years of experience").fill("3")
    page.get_by_role("button", name="Start").click()


def status(url, body=None):
    request = Request(url, body and json.dumps(body).encode(), {"Content-Type": "application/json"})
    try:
        with urlopen(request, timeout=30) as response:
            return response.status, response.read()
    except HTTPError as error:
        return error.code, error.read()


def step_request(url):
    components = json.loads(status(f"{url}/config")[1])["components"]
    component = next(x["id"] for x in components if x["type"] == "html")
    return lambda data: {"component_id": component, "fn_name": "step", "session_hash": "test", "data": data}


def test_a_whole_study_in_a_browser_leaks_nothing(page, serve, study):
    url = serve("--study", study.root).url
    traffic = []
    page.on("requestfinished", lambda x: traffic.append((x.url, x.response().headers, x.response().body())))
    enrol(page, url, "<b>x</b>")
    for position in range(8):
        expect(page.get_by_text(f"Image {position + 1} of 8")).to_be_visible()
        if position == 3:
            page.reload()
            expect(page.get_by_text("Image 4 of 8")).to_be_visible()
        page.keyboard.press("1")
        page.keyboard.press("4")
        page.get_by_role("button", name="Next image").dblclick() if position % 2 == 0 else page.keyboard.press("Enter")
    expect(page.get_by_text("Thank you")).to_be_visible()
    expect(page.get_by_text("Rating as <b>x</b>")).to_be_visible()
    assert study.votes().groupby("question")["answer"].agg(list).to_dict() == {
        "whole": ["real"] * 8,
        "lesion": ["generated"] * 8,
    }

    secrets = {"leaftone", "lesion-graft", "septoria", str(study.root), *(x.image[:-4] for x in study.items)}
    assert not [(word, x[0]) for x in traffic for word in secrets if word in repr(x)]
    replies = [(headers, json.loads(body)) for address, headers, body in traffic if "component_server" in address]
    shown = [(headers, reply) for headers, reply in replies if reply["image"]]
    assert len({reply["image"] for _, reply in shown}) == 8
    alike = {(x["content-length"], x.get("content-encoding"), str(y | {"image": 0, "position": 0})) for x, y in shown}
    assert len(alike) == 1
    assert not any(Image.open(io.BytesIO(base64.b64decode(x["image"].split(",")[1]))).info for _, x in shown)

    for name in "study.json", "votes.sqlite", f"images/{study.items[0].image}":
        for route in f"gradio_api/file={study.root / name}", f"gradio_api/file=study/{name}", f"study/{name}", name:
            assert (study.root / name).read_bytes() not in status(f"{url}/{route}")[1]
    assert json.loads(status(f"{url}/config")[1])["dependencies"] == []


def test_a_second_tab_neither_repeats_nor_overwrites_a_vote(page, serve, study):
    url = serve("--study", study.root).url
    enrol(page, url, "A")
    expect(page.get_by_text("Image 1 of 8")).to_be_visible()
    (second := page.context.new_page()).goto(url)
    expect(second.get_by_text("Image 1 of 8")).to_be_visible()
    for tab, keys in (page, "13"), (second, "24"):
        for key in *keys, "Enter":
            tab.keyboard.press(key)
        expect(tab.get_by_text("Image 2 of 8")).to_be_visible()
    expect(second.get_by_role("alert")).to_contain_text("were not saved")
    assert study.votes()["answer"].tolist() == ["real", "real"]


def test_the_answer_that_shows_as_chosen_is_the_one_stored_and_one_step_back_is_recorded(page, serve, study):
    enrol(page, serve("--study", study.root).url, "A")
    expect(button(page, "Back")).to_be_disabled()
    button(page, "Real").first.click()
    button(page, "Real").last.click()
    button(page, "Real").first.focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    chosen = page.locator("[aria-pressed=true]")
    expect(chosen).to_contain_text(["Generated", "Real"])
    with slow_server(page):
        button(page, "Next image").click()
        page.keyboard.press("1")
        expect(page.get_by_text("Saving…")).to_be_visible()
        expect(chosen).to_contain_text(["Generated", "Real"])
    expect(page.get_by_text("Image 2 of 8")).to_be_visible()
    assert study.votes()["answer"].tolist() == ["generated", "real"]

    button(page, "Back").click()
    expect(chosen).to_contain_text(["Generated", "Real"])
    expect(button(page, "Back")).to_be_disabled()
    page.keyboard.press("4")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Image 2 of 8")).to_be_visible()
    votes = study.votes().fillna("")
    assert votes[["answer", "first_answer"]].to_numpy().tolist() == [["generated", ""], ["generated", "real"]]


def test_fifty_raters_lose_nothing_when_the_server_is_killed(serve, study):
    url = (server := serve("--study", study.root)).url
    request, confirmed = step_request(url), []

    def send(data):
        for _ in range(600):
            try:
                return json.loads(status(f"{url}/gradio_api/component_server", request(data))[1])
            except (OSError, ValueError):
                time.sleep(0.2)
        raise TimeoutError

    def rate(turn):
        while turn["image"]:
            answers = {"whole": ("real", "generated")[turn["position"] % 2], "lesion": "real"}
            seconds = {"whole": 1, "lesion": 2}
            turn = send({"code": turn["code"], "position": turn["position"], "answers": answers, "seconds": seconds})
            confirmed.append(turn["position"])

    with ThreadPoolExecutor(50) as pool:
        turns = list(pool.map(send, [{"name": "Same", "specialization": "", "years": 1}] * 50))
        rating = [pool.submit(rate, turn) for turn in turns]
        wait_for(lambda: len(confirmed) > 100)
        server.kill()
        assert 2 * len(confirmed) <= len(study.votes()) < 800
        serve("--study", study.root, port=server.port)
        for each in rating:
            each.result()
    answers = study.votes().query("question == 'whole'").groupby("rater")["answer"].agg(list)
    assert answers.tolist() == [["real", "generated"] * 4] * 50


def sign_in(page, code):
    page.get_by_label("username").fill("anyone")
    page.get_by_label("password").fill(code)
    page.get_by_role("button", name="Login").click()


def test_another_address_needs_the_code_and_on_a_phone_a_restart_asks_for_it_again(page, serve, study):
    arguments = "--study", study.root, "--host", "127.0.0.2"
    url = (server := serve(*arguments)).url
    code = re.search(r"Access code: (\w+)", server.output)[1]
    assert (url, code) == (f"http://127.0.0.2:{server.port}", study.access_code())
    assert status(f"{url}/config")[0] == 401
    enrolment = {"component_id": 1, "fn_name": "step", "session_hash": "x", "data": {"name": "x"}}
    assert status(f"{url}/gradio_api/component_server", enrolment)[0] == 401

    page.set_viewport_size({"width": 375, "height": 553})
    page.goto(url)
    sign_in(page, code)
    expect(page.get_by_text("Real or generated?")).to_be_visible()
    enrol(page, url, "A")
    for answer in button(page, "Real").first, button(page, "Real").last:
        answer.click()
    server.kill()
    serve(*arguments, port=server.port)
    button(page, "Next image").click()
    expect(page.get_by_role("alert")).to_contain_text("Sign in again")
    for each in (
        page.get_by_role("alert"),
        page.get_by_role("img", name="The leaf"),
        *page.locator(".questions button").all(),
    ):
        expect(each).to_be_in_viewport(ratio=1)
    assert page.locator(".frame").bounding_box()["height"] > 200
    page.get_by_text("Sign in again").click()
    sign_in(page, code)
    expect(page.get_by_text("Image 1 of 8")).to_be_visible()


def test_serving_others_always_has_a_code():
    assert [access_code(host, False, None) for host in ("127.0.0.1", "localhost", "::1")] == [None] * 3
    assert all(len(access_code(*x, None)) == 12 for x in [("0.0.0.0", False), ("lab-pc", False), ("127.0.0.1", True)])
    with pytest.raises(UserError, match="at least"):
        access_code("0.0.0.0", False, "")
