import json
from dataclasses import replace

import numpy as np
import pytest

from hartm_spark.analysis import queries as tables
from hartm_spark.analysis.timeline import MOST_PERIODS, timeline
from hartm_spark.analysis.typical import members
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


def test_its_size_does_not_grow_with_the_collection(hierarchy, table_of):
    small, large = (len(json.dumps(contents(hierarchy, table_of(mixed_rows(count))))) for count in (300, 9000))
    assert large < 1.1 * small


def test_nothing_depends_on_how_the_table_is_cut(hierarchy, table_of, monkeypatch):
    rows = mixed_rows(600) + handmade.rows()
    whole = contents(hierarchy, table_of(rows[::-1]))
    monkeypatch.setattr(tables, "BATCH_ROWS", 50)
    assert contents(hierarchy, table_of(rows[::-1], parts=4)) == whole


def test_typical_documents_are_full_ones_and_no_copies(hierarchy, table_of):
    full = "The bus driver took the route again. " * 7
    texts = {"bare": "bus", "full": full, "copy": full, "mixed": "bus route coffee " * 15, "other": "tea " * 60}
    found = members(hierarchy, table_of([{"id": key, "text": text} for key, text in texts.items()]), 5)["L2T4"]
    assert ([row["id"] for row in found.typical], found.count) == (["copy", "mixed", "bare"], 4)


def test_shares_over_time_follow_the_dates(hierarchy, table_of):
    found = timeline(hierarchy, table_of(handmade.rows()))
    assert (found.unit, found.starts, found.documents) == ("year", ["2001-01-01", "2002-01-01"], [12, 8])
    assert found.shares["L2T2"] == pytest.approx([1 / 3, 0])
    assert found.shares["L2T4"] == pytest.approx([0, 1 / 2])
    assert timeline(hierarchy, table_of(mixed_rows(5))) is None


@pytest.mark.parametrize(
    ("step", "unit", "first"),
    [
        (0.02, "day", "1969-12-24"),
        (0.2, "week", "1969-12-22"),
        (2, "quarter", "1969-10-01"),
        (40, "5 years", "1965-01-01"),
    ],
)
def test_periods_are_few_whatever_the_span(hierarchy, table_of, step, unit, first):
    dates = np.datetime64("1969-12-24") + (np.arange(2000) * step).astype(int)
    found = timeline(hierarchy, table_of([{"text": "tea", "date": str(date)} for date in dates]))
    assert (found.unit, found.starts[0], sum(found.documents)) == (unit, first, 2000)
    assert len(found.starts) <= MOST_PERIODS


def test_distinctive_words_put_the_common_one_last(hierarchy):
    topic = contents(hierarchy, None)["topics"][3]
    frequent, distinctive = (
        [topic["words"][at][0] for at in topic["orders"][key]] for key in ("frequent", "distinctive")
    )
    assert (frequent, distinctive) == (
        ["common", "coffee", "beans", "espresso"],
        ["coffee", "beans", "espresso", "common"],
    )


def test_weak_topics_and_edges_are_named(hierarchy, table_of):
    top, level = hierarchy.levels
    phi = level.inference.phi[:, [0, 1, 2, 3, 3]]
    topics = [*level.topics[:4], replace(level.topics[4], share=0.001)]
    weak = replace(level, topics=topics, inference=replace(level.inference, phi=phi), edge_threshold=0.01)
    found = contents(replace(hierarchy, levels=[top, weak]), table_of(handmade.rows()[4:20]))
    assert {kind["title"]: [case["topics"] for case in kind["cases"]] for kind in found["findings"]} == {
        "Tiny topics": [["L2T5"]],
        "Near-duplicates": [["L2T4", "L2T5"]],
        "Topics without documents": [["L2T1"]],
        "Weak edges": [["L1T2", "L2T1"]],
    }
    assert found["topics"][5]["related"][0] == ("L2T5", pytest.approx(0, abs=0.001))
    assert contents(hierarchy, None)["findings"] == []


def test_keep_text_false_leaves_the_text_out_of_every_file(hartm, tmp_path):
    rows = [row | {"title": "The Secret Title", "text": f"The 1 OF it {row['text']}"} for row in handmade.rows()[:20]]
    (tmp_path / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    settings = ["--levels", 2, "--passes", 1, "--set", "keep_text=false", "--set", "title_column=title"]
    hartm("train", tmp_path / "in.jsonl", "--out", tmp_path / "model", *settings)
    page = (tmp_path / "model/report.html").read_bytes()
    assert b'"id":"tea-1"' in page or b'"id":"bus-1"' in page
    files = [file.read_bytes() for file in (tmp_path / "model").rglob("*") if file.is_file()]
    assert not any(secret in data for data in files for secret in (b"Secret Title", b"The 1 OF it"))
    hartm("report", tmp_path / "model")
    assert (tmp_path / "model/report.html").read_bytes() == page
