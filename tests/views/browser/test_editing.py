"""Edits that are made in the page, and what `hartm edit` makes of the file that it gives."""

import re
from dataclasses import replace

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

import hartm_spark
from hartm_spark.training.editing.apply import check_edits
from hartm_spark.training.editing.edit_file import parse_edits
from tests.editing import helpers
from tests.serve.helpers import running
from tests.tree import tangled
from tests.views import handmade
from tests.views.browser.reader import PHONE, WIDE, write_report
from tests.views.browser.scripts import in_page

ODD_NAMES = ["a \"b\": 'c' # d, {e} \\n", "two\nlines", "🚆 поезда", "no", "1.0", "=1+1", "null", "~", "<b>x</b>"]
ODD_NAMES += ["a\x85b\u2028c\x7fd\te\uffff"]

# Takes whatever the page offers, at random, and now and then undoes an edit. Gives the file and the tree's marks.
_WALK = """
    const random = (count) => (seed = (seed * 48271) % 2147483647) % count;
    const pick = (selector, most = Infinity) => all(selector)[random(Math.min(all(selector).length || 1, most))];
    window.confirm = () => true;
    await visit("edits");
    document.querySelector(".edit-list .more, .edit-list:not(:has(.more)) .undo")?.click();
    for (let step = 0; step < steps; step += 1) {
        if (random(10) === 0) {
            await visit("edits");
            pick(".undo")?.click();
        } else {
            await visit(topics[random(topics.length)]);
            pick(".actions button")?.click();
            const form = document.querySelector(".editor form");
            const option = pick(".editor option", form?.ariaLabel === "Split" ? 2 : Infinity);
            if (option) option.selected = true;
            if (form?.querySelector("textarea")) form.querySelector("textarea").value = `name ${step}`;
            form?.querySelector(".primary")?.click();
        }
        await drawn();
    }
    await visit("edits");
    unfold();
    const marks = all("[role=treeitem]").map((item) => [
        item.dataset.topic,
        [item.querySelector("bdi").textContent, all(".pending", item).map((one) => one.textContent)],
    ]);
    return [document.querySelector("pre").textContent, Object.fromEntries(marks)];
"""
_DENY_STORAGE = """Object.defineProperty(window, "localStorage", {
    get() { throw new DOMException("denied", "SecurityError"); },
})"""


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """The folder of a model of three branches with three leaves each."""
    folder = tmp_path_factory.mktemp("planted") / "model"
    hartm_spark.fit(helpers.ROWS, [3, 9]).save(folder)
    write_report(folder)
    return folder


def open_form(reader, topic, action):
    reader.go(topic).page.get_by_role("button", name=action, exact=True).click()
    return reader.page.locator(".editor form")


def edit(reader, topic, action, choice=None):
    form = open_form(reader, topic, action)
    if action == "Rename":
        form.locator("textarea").fill(choice)
    elif choice:
        form.locator("select").select_option(label=form.locator("option", has_text=choice).first.text_content())
    reader.click("button", "Add to the edits")


def offered(reader, topic, action):
    """The ids in the form's menu, or why it offers nothing."""
    form = open_form(reader, topic, action)
    options = [text.split()[0] for text in form.locator("option").all_text_contents()]
    return options or form.locator(".refusal").text_content()


def listed(reader):
    return [re.findall(r"^\w+|L\d+T\d+", text) for text in reader.go("edits").texts(".edit-list .what")]


def applied(reader, hartm, model, folder, source=None):
    """Download the file, and run the command that the page gives."""
    with reader.go("edits").page.expect_download() as download:
        reader.page.get_by_role("link", name="Download edits").press("Enter")
    name = download.value.suggested_filename
    download.value.save_as(folder / name)
    paths = {"MODEL": model, "INPUT": source, "NEW": folder / "new", name: folder / name}
    hartm(*(paths.get(word, word) for word in reader.texts("code.command")[0].split()[1:]))
    return hartm_spark.load(folder / "new")


@pytest.mark.parametrize("served", [False, True])
def test_each_kind_of_edit_reaches_the_new_model(read, hartm, planted, tmp_path, served):
    old = hartm_spark.load(planted)
    leaf, top = helpers.leaves(old), helpers.branches(old)
    files = {file: file.read_bytes() for file in planted.rglob("*") if file.is_file()}
    with running(planted, index_folder=tmp_path / "index") as url:
        reader = read(url if served else (planted / "report.html").as_uri())
        methods = set()
        reader.page.on("request", lambda request: methods.add(request.method))
        edit(reader, leaf[8], "Split", "2 parts")
        edit(reader, leaf[0], "Merge", leaf[1])
        edit(reader, leaf[1], "Merge", leaf[2])
        edit(reader, leaf[2], "Rename", "All three")
        edit(reader, leaf[3], "Move", top[0])
        edit(reader, leaf[4], "Hide")
        reader.page.reload()
        assert reader.settle().texts("h1 .pending, #outline [aria-current] .pending") == ["to be hidden"] * 2
        assert reader.go(leaf[0]).texts("h1 .pending") == [f"to merge into {leaf[2]}"]
        assert reader.go(leaf[2]).heading == f"{leaf[2]} All three new name takes in 2 topics"
        assert reader.texts("#tabs .edit-count") == ["6"]
        new = applied(reader, hartm, planted, tmp_path, helpers.PLANTED.write(tmp_path / "rows.jsonl"))
    assert methods == {"GET"}
    assert {file: file.read_bytes() for file in planted.rglob("*") if file.is_file()} == files
    helpers.assert_sound(new, [row["id"] for row in helpers.ROWS])
    families = {top[0]: [leaf[2], leaf[3]], top[1]: [leaf[5]], top[2]: [leaf[6], leaf[7], "L2T10", "L2T11"]}
    assert helpers.edges(new) == {(parent, child) for parent, children in families.items() for child in children}
    assert (helpers.topics(new).name[leaf[2]], helpers.topics(new).role[leaf[4]]) == ("All three", "hidden")
    assert read((tmp_path / "new/report.html").as_uri(), "edits").heading == "Edits"


def test_names_arrive_unchanged(read, hartm, planted, tmp_path):
    names = dict(zip(helpers.topics(hartm_spark.load(planted)).index, ODD_NAMES, strict=False))
    reader = read((planted / "report.html").as_uri())
    for topic, name in names.items():
        edit(reader, topic, "Rename", name)
    assert reader.go("edits").texts(".given") == ODD_NAMES
    new = helpers.topics(applied(reader, hartm, planted, tmp_path))
    assert dict(new.name[new.named_by == "user"]) == names
    assert read((tmp_path / "new/report.html").as_uri(), "edits").heading == "Edits"


def test_a_random_walk_over_what_is_offered_gives_the_tree_that_it_marks(read, hartm, tmp_path):
    tangled.model().save(tmp_path / "model")
    model = tangled.model()._hierarchy
    source = tangled.PLANTED.write(tmp_path / "rows.jsonl")
    reader = read(write_report(tmp_path / "model"))
    walk = in_page("[seed, topics, steps]", _WALK)
    for seed in range(1, 5):
        text, marks = reader.page.evaluate(walk, [seed * 7919, [topic.id for topic in model.subjects], 15 * seed + 10])
        check_edits(model, parse_edits(text.encode(), text, model, is_record=False), has_documents=True)
        if seed % 2:
            continue
        (tmp_path / str(seed)).mkdir()
        new = applied(reader, hartm, tmp_path / "model", tmp_path / str(seed), source)
        helpers.assert_sound(new, [row["id"] for row in tangled.ROWS])
        topics = helpers.topics(new)
        for topic, (name, own) in marks.items():
            gone = any(mark.startswith(("to merge", "to split")) for mark in own)
            assert topics.role.get(topic) == (None if gone else "hidden" if "to be hidden" in own else "subject"), text
            assert gone or "new name" not in own or topics.name[topic] == name, text


def test_a_form_says_what_its_edit_loses(read, planted):
    reader = read((planted / "report.html").as_uri(), "L2T1").click("button", "Hide")
    assert reader.texts(".editor .detail")[0].startswith("Its documents become unclear")
    reader.click("button", "Rename").page.keyboard.type("Mine\n")
    assert reader.settle().click("button", "Split").texts(".editor .detail")[0].endswith("None keeps the name “Mine”.")


def test_only_what_can_follow_the_earlier_edits_is_offered_and_undo_takes_what_depends(read, planted):
    old = hartm_spark.load(planted)
    leaf, top = helpers.leaves(old), helpers.branches(old)
    reader = read((planted / "report.html").as_uri())
    edit(reader, leaf[0], "Hide")
    edit(reader, leaf[1], "Merge", leaf[2])
    assert reader.texts(".actions button") == []
    assert sorted(offered(reader, leaf[2], "Merge")) == sorted(leaf[3:])
    assert offered(reader, leaf[2], "Hide").startswith(f"{top[0]} would have no subtopic")
    assert offered(reader, top[0], "Split").startswith("Each part needs a subtopic")
    edit(reader, leaf[3], "Move", top[0])
    edit(reader, leaf[2], "Hide")
    edit(reader, top[1], "Hide", "Hide them too")
    edit(reader, top[2], "Hide", "Keep them")
    assert reader.go(leaf[8]).texts("h1 .pending") == ["to get a new parent"]
    assert offered(reader, top[0], "Hide") == "Level 1 would have no topic left."

    reader.go("edits").click("button", "Undo edit 6").click("button", "Undo edit 3, and with it 4")
    assert listed(reader)[:2] == [["Hide", leaf[0]], ["Merge", leaf[1], leaf[2]]]
    reader.page.once("dialog", lambda dialog: dialog.accept())
    assert reader.click("button", "Undo all").heading == "Edits"
    reader.page.reload()
    assert reader.settle().texts(".pending") == []


def test_cures_chain_and_each_shows_the_topic_that_it_will_use(read, hartm, tmp_path, hierarchy):
    model = handmade.with_topics(handmade.with_weak_topics(hierarchy), {"L2T4": {"stability": 0.1}})
    model = handmade.with_topics(model, {"L2T2": {"stability": 0.2}})
    reader = read(write_report(handmade.write(tmp_path / "model", model)), "quality")
    weak_edge = ".weakness:has-text('Weak edge')"
    assert reader.texts(f"{weak_edge} .id") == ["L1T2", "L1T1"]
    assert reader.texts(f"{weak_edge} .cure .what") == ["Move it under L1T1 drinks"]
    reader.page.get_by_role("button", name="Merge L2T5 into L2T4").first.press("Enter")
    assert reader.settle().focused() == "Undo edit 1"
    assert "No merge for now. The two are one topic already." in reader.texts(".cure")

    edit(reader, "L2T1", "Merge", "L2T3")
    reader.go("quality").click("button", "Merge L2T2 into L2T3")
    assert reader.page.get_by_role("button", name="Add to the edits").count() == 0
    assert applied(reader, hartm, tmp_path / "model", tmp_path).levels[1].topic_ids == ["L2T3", "L2T4"]


def test_every_cure_can_be_taken_into_one_file(read, hartm, tmp_path, hierarchy):
    top, level = handmade.with_weak_topics(hierarchy).levels
    vague = replace(level.inference, phi=level.inference.phi.copy())
    vague.phi[:, 1] = hierarchy.pipeline.unigram
    model = handmade.write(tmp_path / "model", replace(hierarchy, levels=[top, replace(level, inference=vague)]))
    reader = read(write_report(model), "quality")
    while reader.page.get_by_role("button", name="Add to the edits").count():
        reader.click("button", "Add to the edits")
    assert listed(reader) == [["Merge", "L2T5", "L2T4"], ["Hide", "L2T2"], ["Move", "L2T1", "L1T1"]]
    new = applied(reader, hartm, model, tmp_path)
    assert (new.levels[1].topic_ids, helpers.parents_of(new, "L2T1")) == (["L2T1", "L2T3", "L2T4"], {"L1T1"})


def test_the_keyboard_is_enough_on_a_phone_and_axe_finds_nothing(read, report_url):
    reader = read(report_url, "L2T4")
    page = reader.page
    page.evaluate(Axe().axe_script)

    def check():
        for size in (WIDE, PHONE):
            page.set_viewport_size(size)
            violations = reader.charts().page.evaluate("axe.run().then((found) => found.violations)")
            assert [(one["id"], one["nodes"][0]["html"]) for one in violations] == []
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]

    def press(name, *keys):
        """Tab to a control, backwards if it is behind, and go on with these keys."""
        for key in ["Tab"] * 12 + ["Shift+Tab"] * 24:
            if reader.focused() == name:
                break
            page.keyboard.press(key)
        assert reader.focused() == name
        for key in keys:
            page.keyboard.press(key)
        reader.settle()

    page.set_viewport_size(PHONE)
    press("Hide", "Enter", "Escape")
    assert (reader.focused(), reader.texts(".editor form")) == ("Hide", [])
    press("Rename", "Enter", *"tut/", "Shift+Enter", "u", "Enter")
    assert (reader.heading, reader.focused()) == ("L2T4 tut/\nu new name", "Review and download your edits →")
    press("Move", "Enter", "Tab", "Enter")
    press("Split", "Enter", "ArrowDown")
    check()
    press("Add to the edits", "Enter", "Enter")
    assert reader.heading == "3 edits"
    assert reader.texts(".edit-list .what")[1:] == [
        "Move L2T4 buses under L1T1 drinks",
        "Split L2T4 buses into 3 parts",
    ]
    check()
    press("Undo edit 3", "Enter")
    assert (reader.heading, reader.focused()) == ("2 edits", "Undo edit 2")


def test_without_storage_the_edits_last_until_the_page_is_left(read, report_url):
    reader = read(report_url)
    reader.page.add_init_script(_DENY_STORAGE)
    reader.page.reload()
    edit(reader, "L2T1", "Hide")
    assert listed(reader) == [["Hide", "L2T1"]]
    assert "Download them before" in reader.texts(".warning")[0]
    asked = []
    reader.page.once("dialog", lambda dialog: (asked.append(dialog.type), dialog.accept()))
    reader.page.reload()
    assert (asked, reader.settle().heading) == (["beforeunload"], "Edits")


def test_two_tabs_keep_one_list(browser, served_url):
    with browser.new_context() as context:
        tabs = [context.new_page(), context.new_page()]
        for tab, topic in zip(tabs, ("L2T1", "L2T4"), strict=True):
            tab.goto(f"{served_url}#{topic}")
        for count, tab in enumerate(tabs, 1):
            tab.get_by_role("button", name="Hide").click()
            tab.get_by_role("button", name="Add to the edits").click()
            for each in tabs:
                expect(each.locator(".edit-count")).to_have_text(str(count))


def test_an_lda_model_offers_only_names(read, hartm, tmp_path):
    hartm_spark.fit(helpers.ROWS[:60], 3, model="lda", passes=1).save(tmp_path / "model")
    reader = read(write_report(tmp_path / "model"), "L1T2")
    assert reader.texts(".actions button") == ["Rename"]
    edit(reader, "L1T2", "Rename", "Mine")
    assert helpers.topics(applied(reader, hartm, tmp_path / "model", tmp_path)).name["L1T2"] == "Mine"
