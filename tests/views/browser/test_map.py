"""The map of the documents, in both pages."""

import shutil
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from hartm_spark.views.page import catalogue
from tests.views import handmade
from tests.views.browser.reader import PHONE, write_report

DOTS = """() => {
    const {left, top} = document.querySelector(".screen").getBoundingClientRect();
    const path = [...document.querySelectorAll(".screen .dots")].map((one) => one.getAttribute("d")).join("");
    return [...path.matchAll(/M(\\S+) (\\S+?)h/g)].map(([, x, y]) => [left + Number(x), top + Number(y)]);
}"""
FREE = "(dots) => dots.find(([x, y]) => document.elementFromPoint(x, y)?.matches('.dots'))"  # under no name


def rested(reader):
    reader.settle().page.wait_for_selector(".screen[data-drawn]")
    return reader


def named(reader):
    return sorted(rested(reader).page.eval_on_selector_all(".place-name", "all => all.map(one => one.dataset.topic)"))


def dots(reader):
    return sorted(rested(reader).page.evaluate(DOTS))


def read_a_dot(reader):
    reader.page.locator(".screen").scroll_into_view_if_needed()
    reader.page.mouse.click(*reader.page.evaluate(FREE, dots(reader)))
    return reader.page.locator(".reading-now a.document").text_content()


def test_names_get_finer_as_one_zooms_and_a_click_reads(read, url):
    reader = read(url).click("link", "Map")
    assert named(reader) == ["L1T1", "L1T2"]
    assert len(dots(reader)) == 165
    reader.page.locator(".place-name[data-topic=L1T1]").click()
    assert {"L2T1", "L2T2", "L2T3"} <= set(named(reader)) - {"L1T1"}
    assert handmade.MARKUP_NAME in "".join(reader.texts(".place"))
    title = read_a_dot(reader)
    zoomed = named(reader)
    reader.click("link", title)
    assert reader.heading == title
    reader.page.go_back()
    assert named(reader) == zoomed
    reader.page.reload()
    assert named(reader) == zoomed
    expect(reader.page.locator(".reading-now a.document")).to_have_text(title)
    assert named(reader.click("button", "Whole map")) == ["L1T1", "L1T2"]


def test_the_wheel_zooms_and_dragging_moves_without_reading(read, report_url):
    reader = read(report_url, "map")
    x, y = dots(reader)[80]
    reader.page.mouse.move(x, y)
    reader.page.mouse.wheel(0, -300)
    reader.page.wait_for_url("**at=*")
    assert pytest.approx([x, y], abs=3) in dots(reader)
    reader.page.mouse.down()
    reader.page.mouse.move(x - 40, y + 20)
    reader.page.mouse.up()
    assert pytest.approx([x - 40, y + 20], abs=3) in dots(reader)
    assert not reader.texts(".reading-now a")


def test_both_pages_draw_one_map(read, report_url, served_url):
    def from_the_corner(url):
        found = dots(read(url, "map?from=2002-01-01&filter=tags:city"))
        return [value - least for dot in found for value, least in zip(dot, found[0], strict=True)]

    ours = from_the_corner(report_url)
    assert len(ours) == 2 * 37
    assert from_the_corner(served_url) == pytest.approx(ours, abs=0.01)


def test_it_follows_the_search_and_the_filters(read, url):
    reader = read(url, "documents?from=2004-01-01").click("link", "Show on the map")
    assert len(dots(reader)) == 83
    reader.page.locator("#search").fill("trolley")
    reader.page.wait_for_url("**q=trolley*")
    assert len(dots(reader)) == 11
    assert reader.click("link", "List all 11").heading == "11 documents"
    reader.go("search=espresso").click("link", "on the map")
    assert len(dots(reader)) == 34
    assert not dots(reader.go("map?q=zebra"))


def test_the_keyboard_alone_zooms_moves_and_reads(read, url):
    reader = rested(read(url, "map"))
    press = reader.page.keyboard.press
    while not reader.focused().startswith("Map. Arrows"):
        press("Tab")
    press("+")
    press("+")
    before = named(reader), reader.address
    assert "L1T1" not in before[0]
    press("ArrowLeft")
    assert rested(reader).address != before[1]
    press("Enter")
    title = reader.page.locator(".reading-now a.document").text_content()
    press("0")
    assert named(reader) == ["L1T1", "L1T2"]
    press("Tab")
    assert reader.focused() == title
    while not reader.focused().startswith("L1T2"):
        press("Tab")
    press("Enter")
    assert {"L2T4", "L2T5"} <= set(named(reader))
    assert reader.focused() == "L1T2 transport"


def test_on_a_phone(read, url):
    reader = read(url)
    reader.page.set_viewport_size(PHONE)
    assert named(reader.go("map")) == ["L1T1", "L1T2"]
    assert all(0 < x < PHONE["width"] for x, _ in dots(reader))
    assert read_a_dot(reader)
    expect(reader.page.locator(".reading-now a.document")).to_be_in_viewport()
    assert reader.page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]

    x, y = dots(reader)[80]
    touch = reader.page.context.new_cdp_session(reader.page)
    for kind, gap in ("touchStart", 10), ("touchMove", 20), ("touchMove", 30), ("touchEnd", 0):
        fingers = [{"x": x + side * gap, "y": y} for side in (-1, 1) if gap]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    reader.page.wait_for_url("**at=*")
    assert float(reader.address.partition("at=")[2].split("&")[0].split("_")[2]) == pytest.approx(3, abs=0.1)


def test_it_is_saved_as_it_is_seen(read, report_url):
    reader = rested(read(report_url, "map?show=L1T1&q=part"))
    with reader.page.expect_download() as download:
        reader.click("button", "Save as SVG")
    text = " ".join(ElementTree.parse(download.value.path()).getroot().itertext())
    assert handmade.MARKUP_NAME in text
    assert "“part”" in text


def test_a_report_of_very_many_documents_maps_the_typical_ones(read, library, tmp_path, monkeypatch):
    monkeypatch.setattr(catalogue, "MOST_DOCUMENTS", 10)
    reader = read(write_report(shutil.copytree(library, tmp_path / "model")), "map")
    assert len(dots(reader)) == 5 * 8
    title = read_a_dot(reader)
    assert reader.click("link", title).heading == title
