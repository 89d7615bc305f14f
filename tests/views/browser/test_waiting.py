"""The served page before its index is ready."""

from playwright.sync_api import expect

from tests.serve.helpers import Hold
from tests.views.browser.reader import library_rows


def test_the_page_says_what_waits_and_fills_it_in_where_the_reader_is(read, library, tmp_path, monkeypatch):
    hold = Hold(monkeypatch)
    total = len(library_rows())
    with hold.serving(library, tmp_path) as url:
        reader = read(url)
        page = reader.page
        expect(page.locator("#progress")).to_have_text(f"Building the index: 5 of {total} documents")
        assert "document" not in reader.texts(".facts")[0]
        for address in ("documents?topic=L1T1", "document?key=0", "compare", "L2T1/1"):
            assert reader.go(address).heading == "This needs the index"
        assert reader.go("search=tea").texts(".results a")
        assert "will appear here when the index is ready" in reader.texts(".matches")[0]
        assert reader.go("L2T1").texts(".waiting") == [
            "This topic's documents will appear here when the index is ready."
        ]

        page.set_viewport_size({"width": 1000, "height": 300})  # One column, in which a chart comes above the words.
        words = page.locator(".card.words")
        page.get_by_role("button", name="Frequent").focus()
        words.evaluate("card => scrollBy(0, card.getBoundingClientRect().top)")
        page.evaluate("window.isNotReloaded = true")
        hold.release()
        expect(page.locator(".card.documents")).to_be_visible()
        assert (reader.texts(".waiting"), reader.texts("#progress")) == ([], [""])
        assert (round(words.bounding_box()["y"]), reader.focused()) == (0, "Frequent")
        assert page.evaluate("window.isNotReloaded")
        assert reader.go("documents").heading == f"{total} documents"


def test_a_failure_is_shown_and_a_text_can_still_be_labelled(read, library, tmp_path, monkeypatch):
    hold = Hold(monkeypatch)
    with hold.serving(library, tmp_path) as url:
        reader = read(url, "paste")
        box = reader.page.get_by_role("textbox", name="Text")
        box.fill("espresso")
        reader.click("button", "Find its topics")
        expect(reader.page.locator(".waiting")).to_contain_text("Similar documents will appear")
        assert reader.texts(".opening mark") == ["espresso"]
        box.fill("half a sen")
        hold.release(OSError("No space left on device"))
        expect(reader.page.get_by_role("alert")).to_contain_text("cannot write the index: No space left on device")
        expect(reader.page.locator(".waiting")).to_contain_text("Similar documents cannot be shown")
        expect(box).to_have_value("half a sen")
        expect(box).to_be_focused()
        reader.page.goto("about:blank")  # It would go on asking a server that has stopped.
