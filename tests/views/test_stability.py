import csv
import json

import networkx
import pytest

import hartm_spark
from hartm_spark.views.page.contents import contents
from tests.editing.helpers import ROWS
from tests.views import handmade
from tests.workflows.helpers import as_model, write_rows

SUMMARY = "1 stable, 1 fairly stable, 1 unstable, 4 not measured"


@pytest.fixture
def measured(tmp_path, hierarchy):
    return handmade.write(tmp_path / "measured", handmade.with_topics(hierarchy, handmade.STABILITY))


def test_the_tree_marks_only_unstable_topics_and_a_topic_says_what_its_figure_means(hartm, measured, folder):
    *tree, last = hartm("show", measured).out.splitlines()
    assert [line.split("L2T")[1] for line in tree if "stab" in line] == [
        "2 coffee (15.0%) (unstable: 0.25)  beans, espresso  [tags: =2+2]"
    ]
    assert SUMMARY in last
    assert "Stable (stability 0.95): another training would very" in hartm("show", measured, "--topic", "L2T1").out
    assert "(unstable: 0.25)" in hartm_spark.load(measured)._repr_html_()
    assert "stab" not in hartm("show", folder).out + hartm("show", folder, "--topic", "L2T1").out


def test_tables_and_exports_have_the_figure_and_renaming_keeps_it(hartm, measured, tmp_path):
    expected = [None, None, 0.95, 0.25, 0.6, None, None]
    hartm("rename", measured, "L2T2", "Espresso")
    model = hartm_spark.load(measured)
    assert [value for level in model.levels for value in level.stability] == expected
    assert model.table("topics")["stability"].dropna().tolist() == [0.95, 0.25, 0.6]
    assert [topic["stability"] for topic in json.loads(hartm("show", measured, "--json").out)["topics"]] == expected
    for name in ("topics.csv", "graph.graphml", "graph.dot", "all.xlsx"):
        hartm("export", measured, "--out", tmp_path / name)
    rows = csv.DictReader((tmp_path / "topics.csv").read_text("utf-8-sig").splitlines())
    assert [float(row["stability"]) if row["stability"] else None for row in rows] == expected
    assert [value for _, value in networkx.read_graphml(tmp_path / "graph.graphml").nodes(data="stability")] == expected
    assert (tmp_path / "graph.dot").read_text().count("unstable") == 1


def test_evaluate_and_the_weak_topics_name_the_unstable(hartm, measured, tmp_path):
    model = hartm_spark.load(measured)
    top, low = model.evaluate(handmade.rows())["levels"]
    assert ("stability" in top, low["stability"], low["topic_stability"]["L2T2"]) == (False, pytest.approx(0.6), 0.25)
    printed = hartm("evaluate", measured, write_rows(tmp_path / "in.jsonl", handmade.rows())).out
    assert f"{SUMMARY}.\nLeast stable topics: L2T2 (0.25)\n" in printed
    weak = contents(model._hierarchy, None)["weakTopics"]
    assert [one["topic"] for one in weak if "Unstable" in [fault["kind"] for fault in one["weaknesses"]]] == ["L2T2"]


def test_a_topic_that_stays_keeps_it_and_a_merged_or_split_one_has_none():
    def stability(model):
        return {topic.id: topic.stability for topic in model._hierarchy.subjects}

    fitted = hartm_spark.fit(ROWS[:200], [3, 9], passes=2)._hierarchy
    before = {topic.id: number / 20 for number, topic in enumerate(fitted.subjects)}
    model = as_model(handmade.with_topics(fitted, {key: {"stability": value} for key, value in before.items()}))
    assert stability(model.update(ROWS[200:260], new_topics=0)) == before
    edited = stability(model.edit(ROWS[:200], merge=[["L2T1", "L2T2"]], split={"L2T4": 2}, move={"L2T9": "L1T1"}))
    kept = {key: value for key, value in before.items() if key not in ("L2T2", "L2T4")}
    assert edited == kept | dict.fromkeys(["L2T1", "L2T10", "L2T11"])
