import itertools
import os
import shutil

import pytest

from tests.pages.reading import Reader

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="package")
def browser():
    names = [os.environ.get("EXACTMDP_BROWSER", "chromium"), "chromium-browser", "google-chrome"]
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        pytest.skip("the pages are tested in Chromium; put it on PATH, or name it in EXACTMDP_BROWSER")
    api = pytest.importorskip("playwright.sync_api", reason="the pages are tested with Playwright")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page, or a document's text. No test may cause a console message or a request."""
    context, faults, numbers = browser.new_context(offline=True), [], itertools.count()
    context.set_default_timeout(10_000)
    context.on("console", lambda message: faults.append(message.text))
    context.on("weberror", lambda error: faults.append(error.error.stack))
    context.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))

    def opened(page, address=""):
        path, tab = tmp_path / f"{next(numbers)}.html", context.new_page()
        path.write_text(page if isinstance(page, str) else page.html(), encoding="utf-8")
        tab.goto(path.as_uri() + address)
        return Reader(tab)

    yield opened
    context.close()
    assert not faults
