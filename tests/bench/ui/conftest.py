import os
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.helpers import ROOT, free_port, wait_for

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the browser tests need Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])


@pytest.fixture
def page(browser):
    """Any request to another host is stopped, and fails the test."""
    outside = []
    with browser.new_context() as context:
        context.route(
            lambda url: url.startswith("http") and not url.startswith("http://127.0.0.1:"),
            lambda route: (outside.append(route.request.url), route.abort()),
        )
        yield context.new_page()
    assert not outside


@pytest.fixture
def serve(tmp_path):
    """Starts `app.py` in an empty folder, and returns its address and its process."""
    with ExitStack() as stack:

        def start(*arguments, port=None):
            port = port or free_port()
            command = [sys.executable, ROOT / "app.py", *arguments, "--port", str(port)]
            process = stack.enter_context(
                subprocess.Popen(command, cwd=tmp_path, env=os.environ | {"TMPDIR": str(tmp_path)})
            )
            stack.callback(process.kill)

            def listening():
                assert process.poll() is None
                with socket.socket() as probe:
                    return probe.connect_ex(("127.0.0.1", port)) == 0

            wait_for(listening)
            return f"http://127.0.0.1:{port}", process

        yield start
