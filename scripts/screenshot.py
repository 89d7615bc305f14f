"""Photograph views of a report in headless Chromium, and print the processor time that the page spent on each.

Usage: python scripts/screenshot.py REPORT OUT_FOLDER [ADDRESS...]    such as: L1T2 L2T5/1 search=tax quality
"""

import re
import shutil
import sys
from pathlib import Path

from playwright.sync_api import Page, ViewportSize, sync_playwright

SCREENS = {"wide": ViewportSize(width=1440, height=900), "narrow": ViewportSize(width=390, height=800)}
_GO = """(address) => new Promise((shown) => {
    addEventListener("hashchange", () => requestAnimationFrame(shown), {once: true});
    location.hash = address;
})"""


def photograph(page: Page, screen: str, report: Path, out: Path, addresses: list[str]) -> None:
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
            page.goto(report.resolve().as_uri())
        page.locator("main:not(:has(.chart:not([data-drawn])))").wait_for()
        name = f"{screen}-{re.sub('[=/]', '-', address) or 'overview'}"
        print(f"{name}: {spent() - before:.2f} s")
        page.screenshot(path=out / f"{name}.png", full_page=screen == "narrow")


def main(report: Path, out: Path, addresses: list[str]) -> None:
    print(f"{report.stat().st_size / 1e6:.1f} MB")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for screen, size in SCREENS.items():
            with browser.new_page(viewport=size) as page:
                photograph(page, screen, report, out, addresses)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
