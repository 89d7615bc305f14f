"""Photograph views of a report or a served page in headless Chromium, with the processor time that each took.

Usage: python scripts/screenshot.py REPORT_OR_URL OUT_FOLDER [ADDRESS...]    such as: L1T2 L2T5/1 search=tax quality
"""

import re
import shutil
import sys
from pathlib import Path

from playwright.sync_api import Page, ViewportSize, sync_playwright

SCREENS = {"wide": ViewportSize(width=1440, height=900), "narrow": ViewportSize(width=390, height=800)}
_DRAWN = "main[aria-busy=false]:not(:has(:is(.chart, .tiles, .screen):not([data-drawn])))"
_GO = """(address) => new Promise((shown) => {
    addEventListener("hashchange", () => requestAnimationFrame(shown), {once: true});
    location.hash = address;
})"""


def photograph(page: Page, screen: str, url: str, out: Path, addresses: list[str]) -> None:
    page.on("pageerror", lambda error: print(error, file=sys.stderr))
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def spent() -> float:
        return next(m["value"] for m in tools.send("Performance.getMetrics")["metrics"] if m["name"] == "TaskDuration")

    for address in ["", *addresses]:
        before = spent()
        if address:
            page.evaluate(_GO, address)
        else:
            page.goto(url)
        page.locator(_DRAWN).wait_for()
        name = f"{screen}-{re.sub(r'[^A-Za-z0-9]+', '-', address) or 'overview'}"
        print(f"{name}: {spent() - before:.2f} s")
        page.screenshot(path=out / f"{name}.png", full_page=screen == "narrow")


def main(source: str, out: Path, addresses: list[str]) -> None:
    url = source if "://" in source else Path(source).resolve().as_uri()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for screen, size in SCREENS.items():
            with browser.new_page(viewport=size) as page:
                photograph(page, screen, url, out, addresses)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3:])
