import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.api.web.visitor import Visitor

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    """Chromium's headless shell if it is there, since the full browser takes much more CPU to open each page."""
    if not (chromium := shutil.which("chromium-headless-shell") or shutil.which("chromium")):
        pytest.skip("needs Chromium on PATH: apt-get install chromium-headless-shell")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def visitor(browser, live):
    """Any script error or breach of the page's policy fails the test, as does a request to another site."""
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        visitor = Visitor(context.new_page(), live)
        yield visitor
        assert visitor.faults == []
