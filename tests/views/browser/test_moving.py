"""Links, Back, the keyboard, narrow screens, accessibility and users' markup, on both pages."""

from dataclasses import replace

import yaml
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.views.browser.reader import PHONE, WIDE, write_report
from tests.views.handmade import MARKUP_ID, MARKUP_NAME, MARKUP_TEXT

VIEWS = ["", "L1T1", "L2T1", "L2T1/1", "search=tea", "documents?topic=L2T1&q=2004", "document?id=007", "compare"]
VIEWS += ["quality", "edits", "map", "map?show=L1T1&key=3", "nowhere"]
SERVED_VIEWS = ["paste", "compare?by=shelf"]

# Follows every link of the view, with its lists unfolded. Gives what each link said, and what it led to.
_FOLLOW_ALL = """async () => {
    const main = document.querySelector("main");
    const drawn = async () => { while (main.ariaBusy === "true") await new Promise((done) => setTimeout(done)); };
    const text = (element, selector) => element.querySelector(selector)?.textContent;
    for (const more of main.querySelectorAll("button.more")) more.click();
    const links = [...document.querySelectorAll("a[href^='#']")].map((link) => ({
        href: link.getAttribute("href"),
        text: link.textContent,
        kind: link.className || link.parentElement.parentElement.className,
        topic: text(link, ".id"),
    }));
    window.landings ??= {};
    for (const link of links) {
        if (!landings[link.href]) {
            const copy = document.body.appendChild(Object.assign(document.createElement("a"), {href: link.href}));
            copy.click();
            copy.remove();
            await drawn();
            landings[link.href] = {heading: text(main, "h1"), chart: text(main, ".time h2 .id")};
        }
        Object.assign(link, landings[link.href]);
    }
    return links;
}"""
_CUT_OFF = """() => [...document.querySelectorAll("a, button, input, select, textarea, code")].filter((control) => {
    const {left, right, width} = control.getBoundingClientRect();
    return width > 0 && (left < 0 || right > document.documentElement.clientWidth + 0.5);
}).map((control) => control.outerHTML)"""


def views_of(url):
    return VIEWS + (SERVED_VIEWS if url.startswith("http") else [])


def test_every_link_lands_where_it_says(read, url):
    reader = read(url)
    followed = []
    for address in views_of(url):
        followed += reader.go(address).page.evaluate(_FOLLOW_ALL)
    for link in followed:
        assert link["heading"] not in ("Not in this report", "This cannot be shown"), link
        if link["topic"]:
            assert link["topic"] in (link["heading"].split()[0], link["chart"]), link
        elif link["kind"] == "document":
            assert link["heading"] == link["text"], link
        elif link["kind"] == "bars":
            assert link["heading"] == f"Results for “{link['text']}”", link
        elif count := next((word for word in link["text"].split() if word.isdigit()), None):
            assert link["heading"].startswith(f"{count} document"), link
    assert {f"#L1T1/{rank}" for rank in range(1, 9)} <= {link["href"] for link in followed}


def test_every_view_is_accessible_and_fits_a_phone(read, url):
    reader = read(url)
    page = reader.page
    page.evaluate(Axe().axe_script)
    for address in views_of(url):
        page.set_viewport_size(WIDE)
        violations = reader.go(address).charts().page.evaluate("axe.run().then((found) => found.violations)")
        assert [(one["id"], one["nodes"][0]["html"]) for one in violations] == [], address
        page.set_viewport_size(PHONE)
        page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], address
        assert page.evaluate(_CUT_OFF) == [], address


def test_back_and_a_copied_link_give_the_same_view(read, url):
    reader = read(url, "L1T2")
    page = reader.page
    page.get_by_role("slider").press("Home")
    reader.click("treeitem", "drinks").click("button", "Frequent").click("button", "Show all")
    last = page.locator("a.document").last
    last.scroll_into_view_if_needed()
    title = last.text_content()
    address = reader.address
    left = (page.evaluate("scrollY"), reader.texts("#columns"))
    assert left[0] > 100
    assert len(reader.texts("[role=treeitem]")) == 9

    last.click()
    assert (reader.settle().heading, page.evaluate("scrollY")) == (title, 0)
    for come_back in (page.go_back, page.reload):
        come_back()
        assert (reader.settle().page.evaluate("scrollY"), reader.texts("#columns")) == left
        assert reader.focused() == title

    page.goto("about:blank")
    reader.go(address)
    assert reader.texts("output") == ["≥ 0.1% · 2 shared"]
    assert reader.texts(".words li a")[0] == "common"


def test_the_keyboard_is_enough_and_never_loses_its_place(read, url):
    reader = read(url)
    page = reader.page
    for key in ("t", "ArrowDown", "ArrowRight", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    assert reader.settle().heading == "L2T4 buses"
    expect(page.locator("main")).to_be_focused()
    page.keyboard.press("t")
    assert reader.focused().startswith("L2T4")
    page.keyboard.press("u")
    assert reader.settle().heading == "L1T2 transport"
    page.keyboard.press("/")
    page.keyboard.type("ESPRESSO\n")
    expect(page.locator(".results a").first).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("L2T2 coffee")
    page.get_by_role("button", name="Frequent").press("Enter")
    assert (reader.texts(".words li a")[0], reader.focused()) == ("common", "Frequent")
    page.get_by_role("slider").press("ArrowLeft")
    assert reader.focused() == "Edge threshold of level 2"
    page.get_by_role("button", name="Reset").press("Enter")
    assert reader.focused() == "Edge threshold of level 2"
    reader.go("documents").page.get_by_label("Words").press_sequentially("tut/u")
    expect(page.get_by_label("Words")).to_have_value("tut/u")


def test_users_text_stays_text(read, url):
    reader = read(url)
    assert MARKUP_NAME in reader.texts(".tile .name")
    assert reader.go("l2t1").heading == f"L2T1 {MARKUP_NAME}"
    reader.go("search=bold").click("link", "<i>T</i>")
    assert reader.texts(".facts .id") == [MARKUP_ID]
    assert reader.texts(".opening :is(.snippet, .text)") == [MARKUP_TEXT]
    reader.page.get_by_role("searchbox").fill("<u>pot</u>")
    expect(reader.page.locator("h1")).to_have_text("Results for “<u>pot</u>”")
    assert reader.texts(".results .what > a")[0] == f"L2T1 {MARKUP_NAME}"
    assert reader.go("quality").texts(".warning") == ["A <b>warning</b>"]
    assert reader.go("<i>%zz").heading == "Not in this report"
    for address in views_of(url):
        assert reader.go(address).texts("body :is(b, i, u, s):not(.chart *)") == [], address


def test_a_topic_id_stays_text(read, tmp_path, hierarchy):
    odd = '<img src="x"> /?#%;$(x)'
    top, level = hierarchy.levels
    topics = [*level.topics[:4], replace(level.topics[4], id=odd, share=0.001)]
    reader = read(write_report(tmp_path, replace(hierarchy, levels=[top, replace(level, topics=topics)])), "quality")
    assert reader.click("link", odd).heading == f"{odd} поезда"
    [text] = reader.go("quality").click("button", "Add to the edits").go("edits").texts("pre")
    assert yaml.safe_load(text)["edits"] == [{"merge": [["L2T1", odd]]}]
    assert reader.go("").page.locator("img").count() == 0


def test_a_refusal_of_the_server_is_explained(read, served_url):
    reader = read(served_url, "document?id=nobody")
    assert (reader.heading, reader.texts(".facts")) == ("This cannot be shown", ["there is no document 'nobody'"])
    assert "404" in reader.faults.pop()
    assert reader.go("compare?unit=eon").texts(".warning")[0].startswith("no period 'eon'")
    assert reader.heading == "Topics over time"
    assert "400" in reader.faults.pop()
