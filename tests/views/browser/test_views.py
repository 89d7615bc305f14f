"""What each view shows. A test that takes `url` runs on the one-file report and on the served page."""

import csv
from dataclasses import replace
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from hartm_spark.tree.agreeing_levels import with_agreeing_shares
from hartm_spark.views.page import catalogue
from tests.serve.helpers import running
from tests.views import handmade
from tests.views.browser.reader import library_rows, write_report

_AREAS = """(tiles) => tiles.map((tile) => {
    const {width, height} = tile.getBoundingClientRect();
    return [width * height, parseFloat(tile.querySelector(".share").textContent)];
})"""
_PASTE = """(box, text) => {
    box.value = text;
    box.dispatchEvent(new InputEvent("input", {inputType: "insertFromPaste"}));
}"""


def test_the_overview_names_the_collection_and_its_tiles_are_as_large_as_they_say(read, report_url):
    reader = read(report_url)
    assert reader.heading == reader.page.title() == "Cafés & <b>trains</b>"
    assert reader.texts(".facts") == ["166 documents (1 without topics) · 2001 to 2006 · 2 › 5 topics on 2 levels"]
    assert reader.texts(".tile.shared .share") == ["10% of its 15%", "5.0% of its 15%"]
    areas = reader.page.locator(".tile").evaluate_all(_AREAS)
    whole = sum(area for area, _ in areas)
    assert [100 * area / whole for area, _ in areas] == pytest.approx([printed for _, printed in areas], abs=0.1)


def test_the_pages_say_whether_a_topic_would_come_again(read, tmp_path, hierarchy):
    reader = read(write_report(tmp_path, handmade.with_topics(hierarchy, handmade.STABILITY)))
    assert "1 stable, 1 fairly stable, 1 unstable" in reader.texts(".stability")[0]
    assert reader.go("L1T1").texts(".stability, .children .row:has(.badge) .id") == ["L2T2"]
    assert reader.go("L2T2").texts(".warning") == ["Unstable (stability 0.25): another training may well not find it."]
    assert "Unstable. " in reader.go("quality").texts(".weakness strong")


def test_a_topics_parts_add_up(read, report_url):
    reader = read(report_url, "L1T2")
    assert reader.texts(".children .figure") == ["48%", "40%", "10%", "2%"]
    assert reader.texts(".children .rest .what") == ["Spread over other topics of level 2"]
    assert reader.go("L2T3").texts(".parents .figure") == ["67%", "33%"]
    expect(reader.page.locator("#outline [aria-current]")).to_have_count(2)
    reader.page.get_by_role("slider").press("End")
    assert reader.texts(".parents .figure") == ["67%", "33%"]
    assert reader.texts(".parents .rest .what") == ["Elsewhere on level 1"]
    reader.page.get_by_role("slider").press("Home")
    expect(reader.page.locator("output")).to_contain_text("2 shared")
    reader.click("button", "Reset")
    assert (reader.texts("output"), reader.address) == (["≥ 10% · 1 shared"], "L2T3")


def test_the_tree_gives_each_branch_its_part_of_a_shared_topic(read, report_url):
    assert read(report_url, "L2T3").texts("#outline [aria-current] .figure") == ["10%", "5.0%"]


def test_an_edge_that_the_slider_brings_in_gets_its_part(read, tmp_path, hierarchy):
    top, level = hierarchy.levels
    agreeing = replace(hierarchy, levels=[top, with_agreeing_shares(level, top)])
    reader = read(write_report(tmp_path, agreeing), "L2T1")
    assert reader.texts(".parents .figure") == ["100%"]
    reader.page.get_by_role("slider").press("Home")
    expect(reader.page.locator(".parents .figure")).to_have_text(["96%", "4%"])
    assert reader.click("link", "transport").texts(".children .figure") == ["48%", "40%", "10%", "2%"]


def test_search_says_when_it_covers_only_the_first_words(read, url):
    assert "by title, id and first words" in read(url, "search=tea").texts(".matches")[0]


def test_search_finds_whole_words_plurals_phrases_and_tags(read, url):
    reader = read(url)
    expected = {
        "espresso": ["L2T2", "L1T1"],
        "KETTLES": ["L2T1", "L1T1", "L1T2"],
        "bean": ["L2T2", "L1T1"],
        "buses": ["L2T4", "L1T2"],
        "cities": ["L2T4", "L1T2"],
        "поезда": ["L2T5"],
        "espre": [],
        "espre*": ["L2T2", "L1T1"],
        "press": [],
        '"buffet car"': ["L2T3"],
        '"the bus route"': ["L2T4", "L1T2"],
        "tea coffee": ["L1T1", "L2T1", "L2T2", "L1T2"],
        "l2t4": ["L2T4"],
    }
    assert {query: reader.go(f"search={query}").texts(".results .what > a .id") for query in expected} == expected
    reader.go('search="On coffee 2004"')
    assert sorted(reader.texts(".matches a.document")) == ["On coffee 2004 0", "On coffee 2004 1"]


def test_the_report_and_the_server_find_the_same_documents(read, tmp_path, hierarchy):
    texts = [
        "the news",
        "new wares",
        "civil wars",
        "Matrices, 1,000",
        "a woman's café",
        "prices",
        "поезда",
        "電車が来る",
    ]
    rows = [{"id": f"d{at}", "title": "", "text": text, "date": "2001"} for at, text in enumerate(texts)]
    model = replace(hierarchy, pipeline=replace(hierarchy.pipeline, lemmas={"поезда": "поезд", "поезду": "поезд"}))
    folder = handmade.write(tmp_path / "model", model, rows)
    expected = {
        "new": ["d1"],
        "war": ["d2"],
        '"civil war"': [],
        '"civil wars"': ["d2"],
        "wars,civil": ["d2"],
        "matrix 1,000": ["d3"],
        "women CAFE": ["d4"],
        "prix": [],
        "pri*": ["d5"],
        "поезду": ["d6"],
        "電車": ["d7"],
        "d1 ?": ["d1"],
        "?": [],
    }
    with running(folder, index_folder=tmp_path / "index") as served:
        for url in (write_report(folder), served):
            reader = read(url)
            found = {query: reader.go(f"search={quote(query)}").texts(".matches a.document") for query in expected}
            assert found == expected, url


def test_a_topic_stands_under_its_likeliest_parent_even_if_that_is_overfull(read, tmp_path, hierarchy):
    top, level = hierarchy.levels
    topics = [replace(topic, share=share) for topic, share in zip(top.topics, (0.1, 0.9), strict=True)]
    reader = read(write_report(tmp_path, replace(hierarchy, levels=[replace(top, topics=topics), level])), "L2T3")
    assert reader.texts(".parents .id") == ["L1T1", "L1T2"]
    assert reader.texts(".crumbs .id") == ["L1T1"]


def test_a_topics_documents_are_paged_sorted_and_filtered(read, url):
    buses = [row for row in library_rows() if row["id"].startswith("bus")]
    reader = read(url, "L2T4").click("link", "List the 39 documents")
    first = reader.texts("a.document")
    assert len(first) == 25
    assert sorted(first + reader.click("link", "Next").texts("a.document")) == sorted(row["title"] for row in buses)
    reader.page.get_by_label("Sort by").select_option("oldest")
    assert [title.split()[2] for title in reader.settle().texts("a.document")[:7]] == ["2001"] * 2 + ["2002"] * 4 + [
        "2004"
    ]
    reader.page.get_by_label("From").fill("2002-01-01")
    reader.page.get_by_label("To", exact=True).fill("2004-12-31")
    assert reader.click("button", "Apply").heading == "20 documents in L2T4"
    assert reader.focused() == "Apply"
    reader.page.get_by_label("Words").fill('"part 3"')
    assert reader.click("button", "Apply").texts("a.document") == ["On bus 2002 3", "On bus 2004 3"]
    assert reader.click("link", "Clear the filters").heading == "39 documents in L2T4"


def test_the_download_is_the_selection(read, served_url):
    reader = read(served_url, "documents?to=2001-12-31")
    reader.page.locator("[data-control=shelf]").select_option(label="<s>1</s> (78)")
    assert reader.settle().heading == "4 documents"
    with reader.page.expect_download() as download:
        reader.click("link", "Download CSV")
    rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert [row["id"] for row in rows] == ["bus-2001-0", "bus-2001-1", "train-2001-0", "train-2001-1"]
    assert reader.click("link", "Remove the filter shelf").heading == "40 documents"


def test_a_documents_words_are_coloured_by_topic(read, served_url):
    reader = read(served_url, "document?id=007")
    assert reader.texts(".text") == ["coffee beans espresso bus"]
    assert reader.texts("mark[data-topic=L2T2]") == ["coffee", "beans", "espresso"]
    assert reader.texts("mark[data-topic=L2T4]") == ["bus"]
    assert "Only snippets were kept" in reader.texts(".kept")[0]
    assert [title.split()[1] for title in reader.texts(".similar a.document")] == ["coffee"] * 10
    assert reader.click("button", "Level 1").click("button", "transport").texts(".text mark") == ["bus"]
    assert "no topics" in reader.go("document?id=blank").texts(".facts")[0]


def test_a_pasted_paragraph_gets_topics_and_neighbours(read, served_url):
    reader = read(served_url, "paste")
    reader.page.get_by_role("textbox").fill("The <b>train</b> left by rail.")
    reader.click("button", "Find its topics")
    assert reader.texts(".mixture .row:has(.badge) .id") == ["L1T2", "L2T5"]
    reader.page.locator(".similar a.document").first.click()
    assert reader.settle().heading.startswith("On train")
    reader.page.go_back()
    assert reader.settle().texts(".text") == ["The <b>train</b> left by rail."]
    reader.page.get_by_role("textbox").fill("zebra")
    assert reader.click("button", "Find its topics").texts(".warning") == ["The model knows none of these words."]
    reader.page.get_by_role("searchbox").evaluate(_PASTE, "coffee beans " * 7)
    expect(reader.page.locator(".mixture .row:has(.badge) .id")).to_have_text(["L1T1", "L2T2"])


def test_rises_and_falls_are_listed(read, url):
    reader = read(url, "L2T3").click("link", "Compare").click("button", "Level 2")
    assert sorted(reader.texts(".rising .id")) == ["L2T4", "L2T5"]
    assert sorted(reader.texts(".falling .id")) == ["L2T1", "L2T2"]
    assert reader.click("link", "buffet car").texts(".time h2") == ["L2T3 buffet car"]


def test_groups_are_compared(read, served_url):
    reader = read(served_url, "compare")
    reader.page.get_by_label("Compare by").select_option("shelf")
    assert reader.settle().heading == "Topics by shelf"
    assert reader.texts(".group h3 bdi") == ["<s>0</s>", "<s>1</s>"]
    assert reader.texts(".group .topic .id") == ["L1T1", "L1T2"]
    reader.page.locator(".group h3 a").last.click()
    assert reader.settle().heading == "78 documents"


def test_tags_are_compared(read, url):
    reader = read(url, "compare?by=tags&topic=L2T4")
    assert reader.texts(".intervals bdi")[0] == "city"
    assert reader.texts(".group:has(h3 bdi:text-is('@rail')) .topic .id") == ["L2T5"]


def test_the_quality_view_gives_cures(read, folder, hierarchy):
    reader = read(write_report(folder, handmade.with_weak_topics(hierarchy)), "quality").charts()
    assert reader.texts(".findings .row > .what > a .id") == ["L2T5", "L2T1"]
    assert reader.texts(".cure .what")[0] == "Merge it into L2T4 buses"
    assert len(reader.texts(".convergence")) == 2


def test_a_large_collection_points_to_the_server(read, folder, monkeypatch):
    monkeypatch.setattr(catalogue, "MOST_DOCUMENTS", 5)
    reader = read(write_report(folder), "documents")
    assert "hartm serve" in reader.texts(".facts")[0]
    assert reader.go("search=espresso").texts(".results .what > a .id") == ["L2T2", "L1T1"]
    assert reader.go("L2T4/1").heading.startswith("On bus")


def test_a_generated_name_is_marked_and_keeps_its_words(read, tmp_path, hierarchy):
    top, level = hierarchy.levels
    topics = [*level.topics[:3], replace(level.topics[3], name="City transit", named_by="llm"), level.topics[4]]
    reader = read(write_report(tmp_path, replace(hierarchy, levels=[top, replace(level, topics=topics)])))
    for address in ("", "L1T2", "L2T4", "search=transit"):
        names = {name for name in reader.go(address).texts(".name") if "transit" in name}
        assert names == {"City transit generated bus, route, driver"}, address


def test_a_hidden_topic_is_only_named_in_the_quality_view(read, tmp_path, hierarchy):
    top, level = handmade.with_background(hierarchy).levels
    hidden = replace(top.topics[2], id="L1T3", role="hidden", name="junk")
    model = replace(hierarchy, levels=[replace(top, topics=[*top.topics[:2], hidden]), level])
    reader = read(write_report(tmp_path, model))
    for address in ("", "L1T1", "search=common", "search=junk"):
        assert "L1T3" not in reader.go(address).texts("#columns")[0]
    assert reader.go("quality").texts(".hidden .detail") == ["L1T3 junk"]
