"""The page of what changed, and a table with a history, in the report and on the served page."""

import pytest
from axe_playwright_python.sync_playwright import Axe

from hartm_spark.views.page import contents
from tests.serve.helpers import running
from tests.views import updated
from tests.views.browser.reader import PHONE, write_report

TEXT = ".opening :is(.snippet, .text)"


@pytest.fixture(scope="module", params=["report", "served"])
def url(request, tmp_path_factory):
    folder = updated.write(tmp_path_factory.mktemp("updated") / "model")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(contents, "_comparisons", lambda *_, **__: [])  # A page's first chart takes seconds.
        if request.param == "report":
            yield write_report(folder)
            return
        with running(folder, index_folder=folder.parent / "index") as served:
            yield served


def test_a_reader_goes_from_the_overview_through_the_updates_to_their_documents(read, url):
    reader = read(url)
    assert reader.texts(".notice") == [
        "The latest update: 123 documents added, 1 grew, 1 shrank, 2 drifted, 1 moved, 1 died. See what changed →"
    ]
    assert reader.click("link", "See what changed").heading == "What changed in update 2"
    assert reader.texts(".counts li") == ["123 added", "4 came again", "2 replaced", "1 expired", "256 in all"]
    assert reader.texts(".grew .row") == ["L2T2 coffee30% → 65%"]
    assert reader.texts(".shrank .row .id") == ["L2T1"]
    assert reader.texts(".drifted .detail:first-of-type") == [
        "Its name was kept, and may no longer fit",
        "Renamed from <s>diner</s>",
    ]
    assert reader.texts(".moved .detail") == ["From under L1T1 drinks to under L1T2 transport"]
    assert reader.click("button", "Died: 1").focused().startswith("Died")
    assert reader.texts("main :is(b, i, u, s)") == []
    links = [link.get_attribute("href") for link in reader.page.locator(".entry > .onward a").all()]
    living = ["L2T2", "L2T1", "L2T1", "L2T3", "L2T4"]
    assert links == [f"#documents?topic={topic}&from=2003-01-01&to=2003-01-01" for topic in living]

    # Rows of other updates have these ids too.
    reader.page.locator(".shrank summary").click()
    shown = reader.texts(".shrank .snippet")
    assert [text[:7] for text in shown] == ["In 2003"] * 3
    reader.page.locator(".shrank a.document").first.click()
    assert reader.settle().texts(TEXT) + reader.click("link", "Next").texts(TEXT) == shown[:2]
    assert reader.texts(".labeller") == []

    assert reader.click("link", "update 2").click("link", "Earlier update").heading == "What changed in update 1"
    assert reader.texts(".appeared .what") == ["L2T6 <b>ferries</b>no longer in the treebus, <i>route</i>Under L1T3"]
    assert reader.texts(".split-off .what") == ["L2T5 поезда then named trainsbus, <i>route</i>Split off L2T4 buses"]
    assert reader.click("link", "All its documents of these dates").heading == "5 documents in L2T5"
    assert reader.go("changes?update=9").texts(".facts") == ["The model does not remember this update."]

    reader.go("changes").page.set_viewport_size(PHONE)
    reader.page.evaluate(Axe().axe_script)
    assert reader.page.evaluate("axe.run().then((found) => found.violations.map((one) => one.id))") == []
    assert reader.page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_topics_and_documents_tell_their_past(read, url):
    reader = read(url, "L2T5")
    assert reader.texts(".birth") == ["It appeared in update 1 (2002-01-01), split off L2T4 buses."]
    assert "drifted from <u>mate</u>" in reader.go("L2T1").texts(".drift")[0]

    typical = reader.texts(".documents .snippet")
    assert [reader.go(f"L2T1/{rank}").texts(TEXT)[0] for rank in range(1, 5)] == typical[:4]

    namesake = updated.model_and_rows()[1]["id"][0].as_py()
    reader.go(f"document?id={namesake}").click("link", "2 others with this id")
    notes = {}
    for link in [one.get_attribute("href") for one in reader.page.locator("a.document").all()]:
        reader.go(link[1:])
        notes[reader.texts(TEXT)[0][:7]] = [note.partition(", so")[0] for note in reader.texts(".labeller")]
    earlier = "An earlier version of the model labelled this document"
    assert notes == {"In 2001": [earlier], "In 2002": [f"{earlier}, in update 1 (2002-01-01)"], "In 2003": []}

    reader.go("documents?topic=L2T4&sort=oldest").page.locator("a.document").first.click()
    assert reader.settle().texts(".crumbs .id") == ["L1T1", "L2T4"]  # along an edge that the tree no longer has
