import json
import re
from dataclasses import replace

import numpy as np
import pytest

from hartm_spark.analysis.typical import members
from hartm_spark.engines import tables
from hartm_spark.tree.thresholds import Ties
from hartm_spark.views.graph import Graph
from hartm_spark.views.page import catalogue
from hartm_spark.views.report import contents
from tests.views import handmade


@pytest.fixture
def table_of(hierarchy, tmp_path):
    def table(rows, parts=1, **settings):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        handmade.write_table(handmade.labelled(hierarchy, rows, **settings), folder, parts)
        return tables.LocalTable(sorted(map(str, folder.iterdir())))

    return table


def mixed_rows(count):
    random = np.random.default_rng(0)
    return [{"id": f"{n:06}", "text": " ".join(random.choice(handmade.WORDS, 6))} for n in range(count)]


def test_it_lists_every_document_up_to_a_limit_and_then_stops_growing(hierarchy, table_of, monkeypatch):
    monkeypatch.setattr(catalogue, "MOST_DOCUMENTS", 299)
    listed, small, large = (contents(hierarchy, table_of(mixed_rows(count))) for count in (299, 300, 9000))
    assert [line[0] for line in listed["catalogue"]] == [row["id"] for row in mixed_rows(299)]
    assert small["catalogue"] is None
    assert len(json.dumps(large)) < 1.1 * len(json.dumps(small))


def test_kept_columns_never_enter_the_file(hierarchy, table_of):
    assert "shelf" not in json.dumps(contents(hierarchy, table_of(handmade.rows())))


def test_tags_enter_the_file_unless_the_model_is_private(hierarchy, table_of):
    table = table_of([{"id": "one", "text": "tea", "tags": ["Ann Author"]}])
    assert contents(hierarchy, table)["listing"]["tags"] == [("tags", ["Ann Author"])]
    private = replace(hierarchy, reading=hierarchy.reading | {"keep_text": False})
    assert "Ann Author" not in json.dumps(contents(private, table)["listing"])


def test_the_file_has_whole_snippets_so_that_it_finds_what_the_server_does(hierarchy, table_of):
    text = "tea " * 68 + "zebra"
    lines = contents(hierarchy, table_of([{"id": str(at), "text": text} for at in range(10_000)]))["catalogue"]
    assert {line.snippet for line in lines} == {text}


def test_nothing_depends_on_how_the_table_is_cut(hierarchy, table_of, monkeypatch):
    rows = mixed_rows(600) + handmade.rows() + [row | {"id": "shared"} for row in handmade.rows()]
    whole = contents(hierarchy, table_of(rows[::-1]))
    monkeypatch.setattr(tables, "BATCH_ROWS", 50)
    assert contents(hierarchy, table_of(rows[::-1], parts=4)) == whole


def test_typical_documents_are_full_ones_and_no_copies(hierarchy, table_of):
    full = "The bus driver took the route again. " * 7
    texts = {"bare": "bus", "full": full, "copy": full, "mixed": "bus route coffee " * 15, "other": "tea " * 60}
    found = members(hierarchy, table_of([{"id": key, "text": text} for key, text in texts.items()]), 5)["L2T4"]
    assert ([row["id"] for row in found.typical], found.count) == (["copy", "mixed", "bare"], 4)


def test_a_document_with_only_tags_is_counted_but_never_typical(hierarchy, table_of):
    rows = [{"id": f"empty-{n}", "text": "", "tags": ["city"]} for n in range(40)]
    rows += [{"id": "unknown", "text": "-- the zebra", "tags": ["city"]}, {"id": "real", "text": "Bus, tea and bus."}]
    found = members(hierarchy, table_of(rows), 8)["L2T4"]
    assert ([row["id"] for row in found.typical], found.count) == (["real"], 42)


def test_a_document_with_only_a_title_can_be_typical(hierarchy, table_of):
    found = members(hierarchy, table_of([{"id": "titled", "text": "", "title": "Bus route"}]), 8)["L2T4"]
    assert [row["id"] for row in found.typical] == ["titled"]


def test_the_page_has_each_edges_figures_at_every_threshold(hierarchy):
    top, level = hierarchy.levels
    ties = Ties.of(level, top)
    sent = {(parent, child): states for parent, child, states in contents(hierarchy, None)["levels"][1]["edges"]}
    assert len(sent) == np.count_nonzero(level.psi)
    for place, cut in enumerate(ties.cuts()):
        for child, tie in np.argwhere(ties.up_to > 0):
            states = sent[top.topics[ties.parents[child, tie]].id, level.topics[child].id]
            *_, (_, *figures) = (state for state in states if state[0] <= place)
            assert figures == pytest.approx([float(one[child, tie]) for one in cut], abs=1e-5)


def test_the_page_and_the_terminal_show_the_same_words_beside_a_name(hierarchy):
    graph = Graph.of(hierarchy)
    more = {topic["id"]: topic["more"] for topic in contents(hierarchy, None)["topics"]}
    assert more == {key: graph.more_words(topic, 10) for key, topic in graph.topics.items()}
    assert more["L2T4"] == ["route", "driver"]  # It is named "buses".


def test_the_likeliest_tag_is_first_whatever_the_stored_order(hierarchy):
    top, level = hierarchy.levels
    drinks = replace(top.topics[0], top=top.topics[0].top | {"tags": ['a"b']})
    found = contents(replace(hierarchy, levels=[replace(top, topics=[drinks, top.topics[1]]), level]), None)
    assert found["topics"][0]["tokens"] == [("tags", [("<u>pot</u>", 0.5), ("=2+2", 0.3), ('a"b', 0.2)])]


def test_every_token_is_indexed_under_its_likeliest_topic_of_each_level(hierarchy):
    found = contents(hierarchy, None)
    assert found["index"]["tokens"] == handmade.WORDS + handmade.TAGS
    for row, pairs in enumerate(found["index"]["topics"]):
        listed = {found["topics"][place]["id"] for place in pairs[::2]}
        assert listed >= {level.topics[level.inference.phi[row].argmax()].id for level in hierarchy.levels}


def test_distinctive_words_put_the_common_one_last(hierarchy):
    topic = contents(hierarchy, None)["topics"][3]
    frequent, distinctive = (
        [topic["words"][at][0] for at in topic["orders"][key]] for key in ("frequent", "distinctive")
    )
    assert (frequent, distinctive) == (
        ["common", "coffee", "beans", "espresso"],
        ["coffee", "beans", "espresso", "common"],
    )


def test_weak_topics_come_worst_first_with_their_cures(hierarchy, table_of):
    found = contents(handmade.with_weak_topics(hierarchy), table_of(handmade.rows()[4:20]))
    cures = [(one["topic"], each["kind"], each["cure"]) for one in found["weakTopics"] for each in one["weaknesses"]]
    assert cures == [
        ("L2T5", "Near-duplicate", {"kind": "merge", "topic": "L2T5", "target": "L2T4"}),
        ("L2T5", "Tiny", {"kind": "merge", "topic": "L2T5", "target": "L2T4"}),
        ("L2T1", "No documents", {"kind": "merge", "topic": "L2T1", "target": "L2T2"}),
        ("L2T1", "Weak edge", {"kind": "move", "topic": "L2T1", "target": "L1T1"}),
    ]
    assert found["topics"][5]["related"][0] == ("L2T5", pytest.approx(0, abs=0.001))
    assert contents(hierarchy, None)["weakTopics"] == []


def test_the_title_is_the_flag_or_the_setting_or_the_folders_name(hartm, tmp_path):
    def title(model):
        return re.search('"served":false,"title":"(.*?)"', (tmp_path / model / "report.html").read_text("utf-8"))[1]

    source = tmp_path / "in.jsonl"
    source.write_text("".join(json.dumps(row) + "\n" for row in handmade.rows()[:20]))
    hartm("train", source, "--out", tmp_path / "plain", "--levels", 2)
    assert title("plain") == "plain"
    hartm("report", tmp_path / "plain", "--title", "Café")
    assert title("plain") == "Café"
    hartm("train", source, "--out", tmp_path / "named", "--levels", 2, "--set", "report_title=Tea and trains")
    hartm("update", tmp_path / "named", source, "--out", tmp_path / "later")
    assert title("named") == title("later") == "Tea and trains"
    hartm("update", tmp_path / "later", source, "--out", tmp_path / "last", "--set", "report_title=Trains")
    assert title("last") == "Trains"


def test_keep_text_false_leaves_the_text_out_of_every_file(hartm, tmp_path):
    rows = [row | {"text": f"The 1 OF it {row['text']}"} for row in handmade.rows()[:20]]
    rows[0] |= {"title": "The Secret Title"}
    (tmp_path / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    settings = ["--levels", 2, "--passes", 1, "--set", "keep_text=false", "--set", "title_column=title"]
    hartm("train", tmp_path / "in.jsonl", "--out", tmp_path / "model", *settings)
    page = (tmp_path / "model/report.html").read_bytes()
    assert b'"id":"tea-1"' in page or b'"id":"bus-1"' in page
    files = [file.read_bytes() for file in (tmp_path / "model").rglob("*") if file.is_file()]
    assert not any(secret in data for data in files for secret in (b"Secret Title", b"The 1 OF it"))
    hartm("report", tmp_path / "model")
    assert (tmp_path / "model/report.html").read_bytes() == page
