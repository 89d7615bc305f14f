"""One suite of queries and filters, put to report.html as a file and to the server."""

import csv

import pytest
import requests
from playwright.sync_api import expect

from hartm_spark.engines.tables import LocalTable
from hartm_spark.views.report import report
from tests.serve.helpers import running
from tests.views import handmade
from tests.views.browser import searched
from tests.views.browser.reader import PHONE, WIDE, write_report
from tests.views.browser.searched import search_address

# Goes to each address, and gives what the view says.
_VIEWS = """async (addresses) => {
    const main = document.querySelector("main");
    const texts = (selector, within = main) => [...within.querySelectorAll(selector)].map((one) => one.textContent);
    const views = [];
    document.body.hidden = true;  // Laying the views out would take most of the time.
    for (const address of addresses) {
        const drawn = new Promise((done) => new MutationObserver(done).observe(main, {childList: true}));
        dispatchEvent(new CustomEvent("go", {detail: {address: `#${address}`, replace: true}}));
        await drawn;
        views.push({
            heading: texts("h1")[0],
            facts: texts(".facts"),
            notes: texts(".searched"),
            topics: texts(".results .what > a .id"),
            topicRows: texts(".results .row"),
            path: texts(".crumbs .id"),
            tags: texts(".about dd a[href*=tags]"),
            documents: [...main.querySelectorAll(":is(.matches, .listing) .row")].map((row) => ({
                id: texts("bdi.id", row)[0] ?? texts("a.document", row)[0],
                link: row.querySelector("a.document").getAttribute("href"),
                text: row.textContent,
                marks: texts("mark", row),
            })),
        });
    }
    document.body.hidden = false;
    return views;
}"""
DEEP = "The kettle was on. " + "And so it went on. " * 300 + "At last the Zebras came by bus. " + "So it ended. " * 30


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """The two read tables that have the same rows in another order."""
    folder = tmp_path_factory.mktemp("searched")
    model = handmade.with_background(searched.model())
    written = handmade.write(folder / "file", model, searched.rows())
    with running(handmade.write(folder / "served", model, searched.rows()[::-1]), None, folder / "index") as served:
        yield write_report(written), served


@pytest.fixture
def both(read, pages):
    """The views at some addresses, which must be the same on both pages."""

    def views(addresses):
        addresses = list(addresses)
        in_file, served = (read(url).page.evaluate(_VIEWS, addresses) for url in pages)
        for address, one, other in zip(addresses, in_file, served, strict=True):
            assert one == other, address
        return in_file

    return views


def ids(view):
    return [document["id"] for document in view["documents"]]


def downloaded_ids(download):
    return [row["id"] for row in csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())]


def test_queries_find_what_they_say(both):
    views = both(map(search_address, searched.QUERIES))
    found = {query: sorted(ids(view)) for query, view in zip(searched.QUERIES, views, strict=True)}
    assert found == {query: sorted(expected.split()) for query, expected in searched.QUERIES.items()}
    assert all(document["marks"] for view in views for document in view["documents"])


def test_filters_list_what_they_say(both):
    views = both(f"documents?{options}" for options in searched.FILTERS)
    assert dict(zip(searched.FILTERS, (" ".join(ids(view)) for view in views), strict=True)) == searched.FILTERS


def test_random_queries_and_filters_get_the_same_answers_in_the_same_order(both):
    views = both(searched.random_addresses(100))
    assert sum(len(view["documents"]) > 3 for view in views) > 50


def test_the_word_as_it_was_typed_comes_before_its_other_forms(both):
    assert [ids(view) for view in both(["search=war", "search=wars"])] == [["war", "wars"], ["wars", "war"]]


def test_a_minus_alone_leaves_all_the_rest_and_an_id_comes_first(both):
    without, named = both(["documents?q=-civil", "documents?q=-5"])
    assert without["heading"] == f"{len(searched.rows()) - 2} documents"
    assert ids(named)[0] == "-5"


def test_a_key_opens_the_same_document_even_among_namesakes(both):
    twins, namesakes = both(["documents?q=twin", "documents?q=r3"])
    links = [document["link"][1:] for view in (twins, namesakes) for document in view["documents"]]
    opened = both([*links, "document?id=twin", "document?key=0"])
    assert sorted(tag for view in opened[:4] for tag in view["tags"]) == list("abcd")
    assert (opened[-2], opened[-1]["heading"]) == (opened[0], "-5")


def test_a_bad_address_is_refused_in_the_same_words(both, pages):
    views = both(searched.REFUSED)
    assert {
        address: view["facts"][0] for address, view in zip(searched.REFUSED, views, strict=True)
    } == searched.REFUSED
    for address, words in searched.REFUSED.items():
        if address.startswith("documents") and "sort" not in address:
            assert requests.get(f"{pages[1]}api/{address}").json() == {"error": words}


def test_what_only_a_collection_can_refuse(read, pages):
    addresses = ["document?key=999", "document?id=nobody", "documents?filter=colour:red", "documents?filter=SHELF:top"]
    in_file = [view["facts"][0] for view in read(pages[0]).page.evaluate(_VIEWS, addresses)]
    reader = read(pages[1])
    *served, shelved = reader.page.evaluate(_VIEWS, addresses)
    assert in_file[:2] == [view["facts"][0] for view in served[:2]]
    assert in_file[0] == "there is no document 999"
    refusal = "the filter '{}' is not FIELD:VALUE with a known field; the fields are "
    cure = "tags; kept columns never enter this file, so run hartm serve to filter by one"
    assert served[2]["facts"] == [refusal.format("colour:red") + "shelf, tags"]
    assert in_file[2:] == [refusal.format(text) + cure for text in ("colour:red", "SHELF:top")]
    assert ids(shelved) == ["t5"]
    assert [("404" in fault, "400" in fault) for fault in reader.faults] == [(True, False)] * 2 + [(False, True)]
    reader.faults.clear()


def test_the_page_says_which_forms_it_searched_and_only_offers_a_guess(both):
    expected = {
        "war": ["“war” also finds “wars”. Search only for “war”"],
        "поезду": ["“поезду” also finds “поезд”, “поезда”. Search only for “поезду”"],
        "espressos": ["“espressos” also finds “espresso”. Search only for “espressos”"],
        "e-mails": ["“e-mails” also finds “e-mail”. Search only for “e-mails”"],
        "civil -war": ["Without “war” or “wars”. Leave out only “war”"],
        'news "wars"': [],
        "news ?": ["“?” has no letter or digit to look for in documents."],
        '"the bus"': ["No topic has the phrase “the bus”, so topics are found by its words."],
        "news OR internet": [
            "“OR” is searched as a word. A document must have every word, and none with a minus before it."
        ],
        "news -AND": ["Without “AND”."],
        "tags:Paris": ["“tags:Paris” is searched as words. Filter by tags: Paris"],
        "espre": ["Did you mean espresso?"],
        "trolely": ["Did you mean trolley?"],
    }
    views = both([*map(search_address, expected), "documents?q=war", "documents?filter=tags:US"])
    assert [view["notes"] for view in views] == [
        *expected.values(),
        expected["war"],
        ["Other documents have it as tags: us. Include those"],
    ]


def test_topics_are_found_by_the_same_rules(both):
    expected = {
        "espressos": ["L2T2", "L1T1"],
        '"espressos"': [],
        "espre": [],
        "espre*": ["L2T2", "L1T1"],
        "drivel": [],
        "espresso -tea": ["L2T2"],
        "espresso -l2t2": ["L1T1"],
        "-espresso": [],
    }
    views = both(map(search_address, expected))
    assert dict(zip(expected, (view["topics"] for view in views), strict=True)) == expected
    (outside,) = both(["search=twin"])  # Only its documents say where it belongs.
    assert outside["topics"] == ["L2T5", "L1T2"]


def test_the_page_counts_what_a_minus_drops_and_offers_a_filter_that_was_typed_as_a_word(read, pages):
    for url in pages:
        reader = read(url, search_address("espresso -tea"))
        assert reader.texts(".dropped") == ["The minus leaves out 1 topic."]
        for address in (search_address("tea tags:Paris"), "documents?q=tea+tags:Paris"):
            reader.go(address).click("link", "Filter by tags: Paris")
            expect(reader.page.locator("a.document")).to_have_text(["t1"])


def test_a_phone_folds_many_filters(read, tmp_path):
    rows = [{"id": f"d{at}", "text": "tea"} | dict.fromkeys("abcd", str(at)) for at in range(2)]
    folder = handmade.write(tmp_path / "model")
    model = handmade.hierarchy()
    table = handmade.write_table(handmade.labelled(model, rows, keep_columns=list("abcd")), tmp_path / "t", model=model)
    with running(folder, table, tmp_path / "index") as served:
        reader = read(served)
        page = reader.page
        page.set_viewport_size(PHONE)
        reader.go("documents")
        expect(page.locator(".filters details select").first).to_be_hidden()
        page.locator(".filters summary").press("Enter")
        page.locator(".filters details select").first.select_option("a:1")
        expect(page.locator("a.document")).to_have_text(["d1"])
        expect(page.locator(".filters details select").first).to_be_visible()


@pytest.mark.parametrize("size", [WIDE, PHONE])
def test_enter_shows_the_results_and_the_keyboard_reaches_every_offer(read, pages, size):
    for url in pages:
        reader = read(url)
        page = reader.page
        page.set_viewport_size(size)
        page.keyboard.type("/espre\n")
        expect(page.locator(".guesses a")).to_be_focused()
        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_have_text("Results for “espresso”")
        page.keyboard.type("/war\n")
        expect(page.locator(".matches a.document").first).to_be_focused()
        expect(page.locator(".matches a.document").first).to_be_in_viewport()
        assert (reader.heading, reader.address) == ("Results for “war”", "search=war")
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
        page.keyboard.press("Shift+Tab")
        page.keyboard.press("Enter")
        expect(page.locator(".matches a.document")).to_have_text(["war"])
        assert page.get_by_role("searchbox").input_value() == '"war"'


@pytest.mark.parametrize("size", [WIDE, PHONE])
def test_enter_in_the_tree_goes_to_the_topics_page_and_t_comes_back(read, report_url, size):
    reader = read(report_url, "L2T3")
    page = reader.page
    page.set_viewport_size(size)
    for key in ("t", "End", "Enter"):  # To the second of this shared topic's places.
        page.keyboard.press(key)
    expect(page.locator("main")).to_be_focused()
    expect(page.locator("h1")).to_be_in_viewport()
    page.get_by_role("button", name="Frequent").press("Enter")
    reader.settle().page.keyboard.press("t")
    assert page.evaluate("document.activeElement.dataset.path") == "/L1T2/L2T3"


@pytest.mark.parametrize("size", [WIDE, PHONE])
def test_the_download_takes_what_is_typed(read, pages, size):
    reader = read(pages[1], "documents?q=nothing")
    page = reader.page
    page.set_viewport_size(size)
    page.get_by_label("Words").fill("tea")
    page.get_by_label("From").fill("2001-06-01")
    page.get_by_label("To", exact=True).fill("2002-01-01")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").press("Enter")
    assert downloaded_ids(download) == ["t2"]
    expect(page.locator("h1")).to_have_text("1 document")
    assert reader.focused() == "Download CSV"


def test_a_tag_that_is_typed_filters_the_list_and_the_download(read, tmp_path):
    rows = [{"id": f"d{at}", "text": "tea", "tags": [f"Автор {at}"]} for at in range(60)]
    folder = handmade.write(tmp_path / "model", given=rows)
    with running(folder, index_folder=tmp_path / "index") as served:
        reader = read(write_report(folder), "documents")
        page = reader.page
        page.set_viewport_size(PHONE)
        page.get_by_label("tags").press_sequentially("автор 59")
        expect(page.locator("datalist option")).to_have_attribute("value", "Автор 59")
        page.keyboard.press("Enter")
        expect(page.locator("a.document")).to_have_text(["d59"])
        read(served, "documents").page.get_by_label("tags").fill("АВТОР 7")
        with page.expect_download() as download:
            reader.click("link", "Download CSV")
        assert downloaded_ids(download) == ["d7"]
        expect(page.locator("a.document")).to_have_text(["d7"])


def test_a_title_is_not_repeated_and_gets_no_advice_on_texts(read, pages):
    for url in pages:
        reader = read(url, "documents?filter=tags:Straße")
        reader.page.set_viewport_size(PHONE)
        assert (reader.texts("a.document"), reader.texts(".snippet")) == (["Bus driver", "Tea and coffee"], [])
        reader.page.get_by_role("link", name="Bus driver").press("Enter")
        expect(reader.page.locator(".kept")).to_have_text("This document has only a title.")
        assert reader.texts(".opening mark") == (["Bus", "driver"] if url.startswith("http") else [])
        assert reader.go("document?id=t5").texts(".kept") == ["This document has only a title."]
        assert reader.go("document?id=blank").texts(".kept") == ["This document has no text."]


def test_a_topics_phrase_is_marked_only_whole(read, tmp_path, monkeypatch):
    monkeypatch.setattr(handmade, "WORDS", ["cup of tea" if word == "tea" else word for word in handmade.WORDS])
    rows = [{"id": "one", "text": "a bag of leaves for a cup of tea"}]
    url = write_report(handmade.write(tmp_path / "model", given=rows))
    assert read(url, "documents?topic=L2T1").texts(".snippet mark") == ["leaves", "cup of tea"]


def test_a_match_deep_in_a_text_is_shown_and_the_file_says_that_it_lacks_those(read, folder, hierarchy, tmp_path):
    rows = handmade.labelled(hierarchy, [{"id": "deep", "text": DEEP}], keep_text="full")
    table = handmade.write_table(rows, tmp_path / "table", model=hierarchy)
    (tmp_path / "report.html").write_bytes(report(hierarchy, LocalTable([str(table / "part-0.parquet")])))
    reader = read((tmp_path / "report.html").as_uri(), "search=zebra")
    assert reader.texts(".matches .note") == ["by id and first words"]
    assert reader.texts(".partly")[0].startswith("This file lacks the whole texts. hartm serve searches those too")
    with running(folder, table, tmp_path / "index") as served:
        for address in ("search=zebra+kettle", "documents?q=zebra+kettle"):
            assert read(served, address).texts(".snippet mark") == ["kettle", "Zebras"]
            assert reader.texts(".partly") == []
