import html
import shutil
from dataclasses import replace

import pytest

import hartm_spark
from hartm_spark.views.notebook import html_tree
from tests.views import handmade


def test_a_model_shows_itself_as_a_tree(folder):
    shown = hartm_spark.load(folder)._repr_html_()
    assert html.escape(handmade.MARKUP_NAME) in shown
    assert "</script>" not in shown
    assert shown.count("L2T3") == 2
    assert shown.count("<details") == 2


def test_a_topic_id_stays_text(hierarchy):
    odd = [replace(level, topics=[replace(t, id=f"<i>{t.id}") for t in level.topics]) for level in hierarchy.levels]
    shown = html_tree(replace(hierarchy, levels=odd))
    assert "<i>" not in shown
    assert "(also under &lt;i&gt;L1T1)" in shown


def test_tables_come_as_dataframes(folder):
    model = hartm_spark.load(folder)
    topics = model.table("topics").set_index("topic")
    assert (topics.name["L2T3"], topics.top_tokens["L2T4"]["tags"]) == ("buffet car", ["city"])
    assert model.table("edges").query("child == 'L2T3'").parent.tolist() == ["L1T1", "L1T2"]
    assert model.table("vocabulary").token.tolist() == handmade.WORDS + handmade.TAGS
    assert sorted(model.table("documents").id) == sorted(row["id"] for row in handmade.rows())


def test_a_missing_table_is_named(folder):
    model = hartm_spark.load(folder)
    with pytest.raises(hartm_spark.InputError, match="topics, edges, vocabulary"):
        model.table("topic")
    shutil.rmtree(folder / "documents")
    with pytest.raises(hartm_spark.InputError, match="no documents table"):
        model.table("documents")
