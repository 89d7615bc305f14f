"""The main path in Firefox. Playwright drives only its own build of it, so this uses Mozilla's Marionette."""

import shutil
import socket
from xml.etree import ElementTree

import pytest
import yaml
from marionette_driver import By, Wait, errors
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
PATIENCE = 60  # seconds
DRAWN = "main[aria-busy=false]:not(:has(:is(.chart, .tiles, .screen):not([data-drawn])))"
WATCH = "window.faults = []; for (const kind of ['error', 'unhandledrejection', 'securitypolicyviolation']) \
    addEventListener(kind, (event) => faults.push(`${kind} ${event.message ?? event.reason}`))"


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module")
def firefox(downloads, tmp_path_factory):
    if not FIREFOX:
        pytest.skip("firefox is not on PATH")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    prefs = {"browser.download.folderList": 2, "browser.download.dir": str(downloads)}
    place = str(tmp_path_factory.mktemp("firefox"))
    driver = Marionette(bin=FIREFOX, port=port, headless=True, prefs=prefs, workspace=place, gecko_log=place)
    driver.start_session()
    driver.set_window_rect(width=1400, height=1000)
    yield Visitor(driver, downloads)
    profile = driver.instance.profile
    driver.cleanup()
    profile.cleanup()


class Visitor:
    def __init__(self, driver, downloads):
        self.driver = driver
        self.downloads = downloads

    def until(self, condition):
        passing = (errors.NoSuchElementException, errors.StaleElementException)
        return Wait(self.driver, PATIENCE, ignored_exceptions=passing).until(lambda _: condition())

    def find(self, selector, text=""):
        """The first such element that shows the text, once the view is drawn."""

        def found():
            self.driver.find_element(By.CSS_SELECTOR, DRAWN)
            return next((one for one in self.driver.find_elements(By.CSS_SELECTOR, selector) if text in one.text), None)

        return self.until(found)

    def download(self, selector, text, ending):
        self.find(selector, text).click()
        file = self.until(lambda: next((one for one in self.downloads.glob(f"*{ending}") if one.stat().st_size), None))
        self.until(lambda: not any(self.downloads.glob("*.part")))
        contents = file.read_bytes()
        file.unlink()
        return contents


def test_from_the_overview_to_a_finding_its_documents_the_map_and_an_edit(firefox, url):
    find = firefox.find
    firefox.driver.navigate(url)
    firefox.driver.execute_script(WATCH, sandbox=None)
    find("a.tile", "buses").click()
    find("h1", "buses")

    find("#tabs a", "Compare").click()
    assert ElementTree.fromstring(firefox.download("button", "SVG", ".svg")).tag.endswith("svg")
    assert firefox.download("button", "PNG", ".png").startswith(b"\x89PNG")
    find(".rising a[href^='#documents']").click()
    find("h1", "documents in L1T2")
    find("a.document").click()
    find(".mixture", "transport")

    find("#search").send_keys("espresso -bus" + Keys.ENTER)
    find(".facts", "33 documents")
    find("a", "on the map").click()
    find(".facts", "33 documents on the map")
    find(".screen").send_keys("+" + Keys.ENTER)
    find(".reading-now a.document", "On coffee")

    find(".reading-now a.topic", "coffee").click()
    find("button", "Hide").click()
    find("button", "Add to the edits").click()
    find("#tabs a", "Edits").click()
    assert "L2T2" in str(yaml.safe_load(firefox.download("a, button", "Download", ".yaml")))
    assert firefox.driver.execute_script("return faults", sandbox=None) == []
