import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkstemp

import pytest
from playwright.sync_api import expect, sync_playwright

from bench.generation.choice import SHIPPED
from tests.helpers import ROOT, free_port, wait_for

expect.set_options(timeout=60_000)

BROWSERS = {"chromium": ("chromium", "chromium-browser", "google-chrome"), "firefox": ("firefox-esr", "firefox")}


@pytest.fixture(scope="session")
def playwright():
    with sync_playwright() as started:
        yield started


@pytest.fixture(scope="session")
def browser(request, playwright):
    """Chromium, unless the test is marked `in_both_browsers`."""
    name = getattr(request, "param", "chromium")
    if not (path := next(filter(None, map(shutil.which, BROWSERS[name])), None)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"this test needs {name} on the PATH")
    options = {"channel": "moz-firefox"} if name == "firefox" else {"args": ["--disable-background-networking"]}
    with getattr(playwright, name).launch(executable_path=path, **options) as launched:
        yield launched


@pytest.fixture
def page(browser):
    """A request to another host is stopped, and fails the test. So does an error in a script."""
    faults = []
    with browser.new_context() as context:
        context.route(
            lambda url: url.startswith("http") and not url.startswith("http://127.0.0."),
            lambda route: (faults.append(route.request.url), route.abort()),
        )
        context.on("weberror", lambda event: faults.append(event.error))
        context.set_default_timeout(60_000)
        yield context.new_page()
    assert not faults


@dataclass
class Server:
    process: subprocess.Popen
    port: int
    output: str

    @property
    def url(self):
        return re.search(r"running at (\S+)/", self.output)[1]

    def kill(self):
        self.process.kill()
        self.process.wait()


@contextmanager
def serving(folder):
    """Yields a function that starts `app.py` in `folder`."""
    with ExitStack() as stack:

        def start(*arguments, port=None):
            port, (descriptor, log) = port or free_port(), mkstemp(".log", dir=folder)
            command = [sys.executable, "-u", ROOT / "app.py", *arguments, "--port", str(port)]
            process = subprocess.Popen(command, cwd=folder, env=os.environ | {"TMPDIR": str(folder)}, stdout=descriptor)
            stack.enter_context(process)
            stack.callback(process.kill)
            os.close(descriptor)
            wait_for(lambda: process.poll() is not None or "running at" in Path(log).read_text())
            return Server(process, port, Path(log).read_text())

        yield start


@pytest.fixture
def serve(tmp_path):
    with serving(tmp_path) as start:
        yield start


@pytest.fixture(scope="session")
def shared_server(finished, tmp_path_factory):
    """The app on the finished run, for tests that change nothing."""
    with serving(tmp_path_factory.mktemp("app")) as start:
        yield start(finished.folder, "--model", SHIPPED)
