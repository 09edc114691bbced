import base64
import io
import re
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from bench.data.files.images import read_photo

PHONE = {"width": 390, "height": 664}

in_both_browsers = pytest.mark.parametrize("browser", ["chromium", "firefox"], indirect=True)


def open_tab(page, server, name):
    page.goto(server.url)
    page.get_by_role("tab", name=name).click()
    expect(page.get_by_role("tabpanel").locator("form > :visible").first).to_be_visible()


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def problem(page):
    return page.locator(".messages .problem:visible").last


def saved(page, name):
    """Clicks a button, and returns the bytes that it downloads."""
    with page.expect_download() as download:
        button(page, name).click()
    path = download.value.path()
    return (path if path.exists() else path.with_name(download.value.suggested_filename)).read_bytes()  # Firefox's


def pixels(image):
    return read_photo(io.BytesIO(base64.b64decode(image.get_attribute("src").split(",")[1])))


@contextmanager
def slow_server(page):
    """Holds back the requests that are made in the block, as a busy server would."""
    held, holding = [], [True]
    page.route(re.compile("component_server"), lambda route: held.append(route) if holding else route.fallback())
    yield
    page.wait_for_timeout(100)
    assert held
    holding.clear()
    for route in held:
        route.fallback()
