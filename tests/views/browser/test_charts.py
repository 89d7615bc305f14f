"""The charts and findings of planted reviews: what they draw, where they lead, and the files that they save."""

import re
import struct
from xml.etree import ElementTree

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from hartm_spark.analysis.comparison import periods
from tests.views.browser import reviews
from tests.views.browser.reader import PHONE, Reader
from tests.views.handmade import MARKUP_NAME

ROWS = reviews.rows()
TITLE = "Reviews & <b>more</b>\ufffd"
_DARK_SHARE = """async (bytes) => {
    const image = await createImageBitmap(new Blob([new Uint8Array(bytes)]));
    const pen = new OffscreenCanvas(image.width, image.height).getContext("2d");
    pen.drawImage(image, 0, 0);
    const { data } = pen.getImageData(0, image.height / 4, image.width, image.height / 2);
    return data.filter((value) => value < 200).length / data.length;
}"""


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(periods, "choose_unit", lambda *_: "month")  # A longer period would hide the holes.
        with reviews.pages(tmp_path_factory.mktemp("reviews") / "model") as urls:
            yield urls


@pytest.fixture(params=["report", "served"])
def url(request, pages):
    return pages[request.param]


def count(word, **values):
    return sum(row["text"].startswith(word) and values.items() <= row.items() for row in ROWS)


def enter(reader, selector):
    reader.page.locator(selector).first.press("Enter")
    return reader.settle()


def saved(reader, kind):
    """The name and the bytes of the first chart's file, saved by the keyboard."""
    with reader.page.expect_download() as download:
        reader.page.get_by_role("button", name=f"Save as {kind}").first.press("Enter")
    return download.value.suggested_filename, download.value.path().read_bytes()


def saved_text(reader):
    picture = ElementTree.fromstring(saved(reader, "SVG")[1])
    assert not {element.tag.partition("}")[2] for element in picture.iter()} & {"script", "b", "foreignObject"}
    assert (picture.get("width"), picture.get("height")) == ("1280", "720")
    return " ".join("".join(text.itertext()) for text in picture.iterfind(".//{*}text"))


def assert_fits_a_phone(reader):
    reader.page.set_viewport_size(PHONE)
    reader.page.evaluate(Axe().axe_script)
    assert reader.page.evaluate("axe.run().then((found) => found.violations.map((one) => one.id))") == []
    assert reader.page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def point_of(reader, month):
    """Where a month's mark is on the screen."""
    chart = reader.charts().page.locator(".trend")
    chart.scroll_into_view_if_needed()
    marked = chart.evaluate("(chart) => chart.data.filter((trace) => trace.marker).flatMap((trace) => trace.x)")
    box = chart.locator(".point").nth(marked.index(month)).bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_every_chart_saves_as_a_slide_that_explains_itself(read, url):
    reader = read(url)
    reader.page.set_viewport_size(PHONE)  # The slide is the same on any screen.
    expected = {
        "L2T1": [f"L2T1 {MARKUP_NAME}", "periods of a month", "band is a 95% interval", "2 documents (1800-01)"],
        "compare?by=tags&topic=L2T1": [MARKUP_NAME, "share by tags", "<u>pot</u>", "the first 20 of 30 groups"],
        "?level=2": [MARKUP_NAME, "transport · 50%", "L2T3 · 10% of its 15%", "area is its share"],
        "quality": ["level 1 converged", "Perplexity", "Pass over the documents"],
    }
    names = []
    for address, phrases in expected.items():
        text = saved_text(reader.go(address))
        assert [phrase for phrase in [*phrases, TITLE] if phrase not in text] == [], text
        name, picture = saved(reader, "PNG")
        names.append(name)
        assert struct.unpack(">4x4s8xII", picture[:24]) == (b"\r\n\x1a\n", 2560, 1440)
    assert 0.001 < reader.page.evaluate(_DARK_SHARE, list(picture)) < 0.1
    assert names == [
        "L2T1-over-time-1-1-script-b-red-N-amp-a-x.png",
        "L2T1-by-tags-1-1-script-b-red-N-amp-a-x.png",
        "Level-2-Reviews-b-more-b.png",
        "Perplexity-of-level-1.png",
    ]


def test_uneven_dates_give_one_line_with_its_true_gap_and_its_peak(read, pages):
    reader = read(pages["report"], "compare?topic=L2T3").charts()
    traces, layout = reader.page.locator(".trend").evaluate("(chart) => [chart.data, chart.layout]")
    ends = {name: [] for name in ("share", "bridge", "thin")}
    for trace in traces:
        ends.get(trace["name"], []).append((trace["x"][0][:7], trace["x"][-1][:7]))
    assert ends == {
        "share": [("2001-01", "2001-05"), ("2001-07", "2001-09"), ("2001-11", "2002-09"), ("2003-04", "2003-12")],
        "bridge": [("2001-05", "2001-07"), ("2001-09", "2001-11")],
        "thin": [("2001-06", "2001-06")],
    }
    assert [day[:7] for day in layout["xaxis"]["range"]] == ["2000-12", "2003-12"]
    assert layout["yaxis"]["range"][1] < 0.25  # The thin month is all buffet.
    assert [(one["name"], one["x0"][:7], one["x1"][:7]) for one in layout["shapes"]] == [("gap", "2002-09", "2003-03")]
    assert reader.texts(".time tbody th")[0] == "1800-01"
    assert "3 documents, too few to be sure" in traces[-1]["hovertext"][0]
    line = reader.page.locator(".multiples [aria-current] .line").evaluate(
        "(line) => DOMRect.fromRect(line.getBBox()).toJSON()"
    )
    assert (line["x"], line["width"]) == (0, 100)
    assert line["y"] < 20  # of 30, from the top

    shapes = reader.go("L2T2").charts().page.locator(".trend").evaluate("(chart) => chart.layout.shapes")
    assert [(one["x0"][:7], one["x1"][:7]) for one in shapes if one["name"] == "peak"] == [("2002-02", "2002-03")]
    assert reader.texts("p.peak")[0].startswith("Peak of 2002-03-01: 68% against ")


def test_the_keyboard_follows_every_finding_to_its_documents(read, url):
    reader = read(url, "compare?level=2")
    assert (reader.texts(".peaks .id"), reader.texts(".peaks .detail")) == (["L2T2"], ["2002-03-01"])
    assert enter(reader, ".peaks a.behind").heading == "34 documents in L2T2"
    for kind, topic, word in (("rising", "L2T4", "bus"), ("falling", "L2T1", "tea")):
        enter(reader.go("compare?level=2"), f".{kind} li:has(.id:text-is('{topic}')) a.behind")
        days = dict(re.findall(r"(from|to)=([\d-]+)", reader.address))
        months = [month for month in [reviews.STRAY, *reviews.MONTHS] if days["from"] <= month <= days["to"]]
        assert reader.heading == f"{sum(count(word, date=month) for month in months)} documents in {topic}"

    enter(reader.go("L2T4"), ".time summary")
    assert_fits_a_phone(reader)
    assert enter(reader, ".time tr:has-text('2003-12') a").heading == "19 documents in L2T4"
    reader.page.go_back()
    assert reader.settle().focused().endswith("L2T4, 2003-12")

    tag = reader.go("compare?by=tags&topic=L2T4").texts(".intervals bdi")[1]
    listed = enter(reader, ".intervals li:nth-child(2) a").heading
    assert listed == f"{count('bus', tags=['city', tag])} documents in L2T4"
    enter(reader.go("compare?by=tags&level=2"), ".group:has(h3 bdi:text-is('city')) a.behind")
    assert reader.address == "documents?topic=L2T4&filter=tags%3Acity"


def test_a_click_or_a_tap_on_a_point_or_a_bar_lists_its_documents(browser, pages):
    with browser.new_context(viewport=PHONE, has_touch=True) as phone:
        reader = Reader(phone.new_page()).start(pages["served"], "L2T2")
        page = reader.page
        for choose in (page.touchscreen.tap, lambda x, y: page.mouse.click(x, y, delay=150)):
            choose(*point_of(reader.go("L2T2"), reviews.SPIKE))
            expect(page.locator("h1")).to_have_text("34 documents in L2T2")
        reader.go("compare?by=desk&topic=L2T4").page.locator(".interval").first.tap()
        expect(page.locator("h1")).to_have_text(f"{count('bus', desk='<i>north</i>')} documents in L2T4")
        assert reader.faults == []


def test_numbers_are_in_order_and_a_cut_list_says_so(read, pages):
    reader = read(pages["served"], "compare?by=stars&topic=L2T5")
    assert reader.texts(".intervals bdi") == [str(stars) for stars in range(1, 13)]
    assert len(reader.go("compare?by=tags").texts(".intervals li")) == 20
    assert len(reader.click("button", "Show all 30").texts(".intervals li")) == 30
    assert "first 20" not in saved(reader, "SVG")[1].decode()


def test_an_outcome_is_drawn_around_zero_with_columns_held_fixed(read, pages):
    reader = read(pages["served"], "compare?level=2")
    page = reader.page
    page.get_by_label("Outcome").select_option("stars")
    reader.settle().page.get_by_role("checkbox", name="desk").press("Space")
    expect(page.locator(".notice")).to_contain_text("Held fixed: desk.")
    expect(page.get_by_role("checkbox", name="desk")).to_be_focused()
    page.get_by_label("Cluster by").select_option("thread")
    assert sorted(reader.settle().address.split("?")[1].split("&")) == [
        *("adjust=desk", "cluster=thread", "level=2", "outcome=stars")
    ]
    page.reload()
    assert reader.settle().heading == "Topics that go with stars"
    assert reader.texts(".effects li:not(.uncertain) .id")[0] == "L2T5"
    zero, first, last = (
        page.locator(one).bounding_box() for one in (".zero >> nth=0", ".range >> nth=0", ".dot >> nth=-1")
    )
    assert last["x"] < zero["x"] < first["x"]
    text = saved_text(reader)
    assert all(part in text for part in ("go with stars", "L2T5 поезда", "Held fixed: desk.", "share their thread"))
    assert_fits_a_phone(reader)
    assert enter(reader, ".effects a.behind").heading == f"{count('train')} documents in L2T5"
    assert "in percentage points" in reader.go("compare?outcome=liked").texts(".effects h2")[0]


def test_a_refusal_leaves_the_controls_to_take_it_back(read, pages):
    reader = read(pages["served"], "compare?by=desk&adjust=<b>none</b>")
    assert "<b>none</b>" in reader.texts(".warning")[0]
    assert "400" in reader.faults.pop()
    reader.page.get_by_role("checkbox", name="<b>none</b>").press("Space")
    expect(reader.page.locator(".intervals li")).to_have_count(2)
    assert reader.texts(".warning") == []

    warnings = read(pages["report"], "compare?by=desk&outcome=stars").texts(".warning")
    assert warnings[0] == "This page has no comparison by desk."
    assert warnings[1].startswith("Only hartm serve can hold columns fixed")
