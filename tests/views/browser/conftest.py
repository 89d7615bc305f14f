"""Both pages in headless Chromium. Every test also checks that its page logged no error and asked no other host."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.serve.helpers import running
from tests.views import handmade
from tests.views.browser.reader import WIDE, Reader, library_rows, write_report

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def read(browser):
    """Opens a page at an address."""
    reader = Reader(browser.new_page(viewport=WIDE))
    yield reader.start
    reader.page.close()
    assert reader.faults == []


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    """The handmade model, over enough documents to fill several pages and periods."""
    return handmade.write(tmp_path_factory.mktemp("library") / "model", given=library_rows())


@pytest.fixture(scope="session")
def report_url(library):
    return write_report(library, title="Cafés & <b>trains</b>")


@pytest.fixture(scope="session")
def served_url(library):
    with running(library, index_folder=library.parent / "index") as url:
        yield url


@pytest.fixture(params=["report_url", "served_url"])
def url(request):
    return request.getfixturevalue(request.param)
