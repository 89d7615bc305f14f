"""From a file with dates, tags and a kept column to comparisons and exports, on both engines."""

import json

import numpy as np
import pandas as pd
import pytest

import hartm_spark
from hartm_spark.errors import InputError
from tests.planted import plant
from tests.workflows.helpers import planted_rows, write_rows


@pytest.fixture(scope="module")
def rows():
    """The first top topic is written about mostly in the later years, and gets two more stars."""
    planted = plant(shape=(3, 2), documents=600)
    random = np.random.default_rng(0)
    years = np.where(planted.tops == 0, random.binomial(5, 0.8, 600), random.integers(6, size=600)) + 2000
    stars = 3 + 2 * (planted.tops == 0) + random.normal(size=600)
    return [
        row | {"date": f"{years[at]}-03-04", "stars": stars[at], "author": at % 50}
        for at, row in enumerate(planted.rows())
    ]


@pytest.fixture(scope="module")
def folder(rows, tmp_path_factory):
    folder = tmp_path_factory.mktemp("compared") / "model"
    settings = {"date_column": "date", "modalities": {"tags": {}}, "keep_text": "full"}
    hartm_spark.fit(rows, [3, 6], keep_columns=["label", "stars", "author"], **settings).save(folder)
    return folder


def topic_of_first_branch(folder, rows):
    labels = hartm_spark.load(folder).label().set_index("id")
    return labels.loc[[row["id"] for row in rows if row["tags"] == ["top 0"]], "topic_1"].mode()[0]


def test_the_data_frame_is_what_pandas_makes_of_the_documents_table(folder):
    model = hartm_spark.load(folder)
    documents = model.table("documents")
    theta = pd.DataFrame(
        {one["topic"]: one["probability"] for one in own if one["level"] == 2} for own in documents.topics
    )
    theta = theta.fillna(0).div(theta.sum(axis=1), axis=0)
    found = model.compare(by="label", level=2).pivot(index="group", columns="topic", values="share")
    np.testing.assert_allclose(found, theta.groupby(documents["label"]).mean()[found.columns], atol=1e-6)
    assert model.compare()["topic"].nunique() == 9
    with pytest.raises(InputError, match="it has date, author, label, stars, tags"):
        model.compare(by="desk")


def test_the_command_names_the_riser_and_each_tags_topic(hartm, folder, rows, tmp_path):
    riser = topic_of_first_branch(folder, rows)
    assert [one["topic"] for one in hartm_spark.load(folder).compare(level=1).attrs["rising"]] == [riser]
    rose, _, fell = hartm("compare", folder, "--level", 1, "--period", "year").out.partition("Fell")
    assert (riser in rose, riser in fell) == (True, False)
    lines = hartm("compare", folder, "--by", "tags", "--out", tmp_path / "tags.csv").out.splitlines()
    assert riser in lines[next(at for at, line in enumerate(lines) if line.startswith("top 0")) + 1]
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "tags.csv"), hartm_spark.load(folder).compare("tags"))


def test_the_command_and_python_name_an_outcomes_driver(hartm, folder, rows, tmp_path):
    driver = topic_of_first_branch(folder, rows)
    found = hartm_spark.load(folder).compare(level=1, outcome="stars", adjust="date", cluster="author")
    assert list(found)[:5] == ["topic", "name", "effect", "low", "high"]
    assert (found.topic[0], found.effect[0]) == (driver, pytest.approx(2, abs=0.4))
    options = ("--level", 1, "--outcome", "stars", "--adjust", "date", "--cluster", "author")
    higher, _, lower = hartm("compare", folder, *options, "--out", tmp_path / "effects.csv").out.partition("Lower")
    assert (driver in higher, f"{driver} " in lower) == (True, False)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "effects.csv"), found)
    assert "either --by or --outcome" in hartm("compare", folder, "--by", "tags", "--outcome", "stars", code=2).err


def test_a_question_that_can_find_little_is_told_what_to_ask(hartm, folder, tmp_path):
    model = hartm_spark.load(folder)
    assert "take it as the outcome" in model.compare("stars").attrs["note"]
    for question in ({"by": "tags"}, {"outcome": "stars"}):
        assert "only 6 clusters of label" in model.compare(**question, cluster="label").attrs["note"]
        assert "note" not in model.compare(**question, cluster="author").attrs
    assert "add --json" not in hartm("compare", folder, "--out", tmp_path / "shares.csv").out


def test_python_takes_a_period_and_any_letter_case(folder):
    found = hartm_spark.load(folder).compare("Date", period="5 years", cluster="AUTHOR")
    assert list(found["group"].unique()) == ["2000-01-01", "2005-01-01"]
    assert (found.attrs["ungrouped"], found.attrs["left_out"]) == (0, 0)


def test_a_spike_and_a_confounder_in_texts_are_seen_for_what_they_are(hartm, tmp_path):
    planted = plant(shape=(3, 2), documents=1500)
    random = np.random.default_rng(0)
    days = np.datetime64("2024-01-01") + random.integers(300, size=1500)
    days[np.flatnonzero(planted.tops == 0)[:150]] = "2024-10-01"
    is_blog = random.random(1500) < np.where(planted.tops == 1, 0.9, 0.2)
    is_north = random.random(1500) < np.where(is_blog, 0.8, 0.2)
    rows = [
        row | {"date": str(days[at]), "blog": bool(is_blog[at]), "north": bool(is_north[at])}
        for at, row in enumerate(planted.rows())
    ]
    options = ("--levels", 3, "--date-column", "date", "--set", "keep_columns=blog,north")
    hartm("train", write_rows(tmp_path / "rows.jsonl", rows), *options, "--out", tmp_path / "model")
    model = hartm_spark.load(tmp_path / "model")

    found = model.compare().attrs
    assert [(one["first"], one["last"]) for one in found["peaks"]] == [("2024-10-01", "2024-10-01")]
    assert found["rising"] + found["falling"] == []
    assert "2024-10-01" in hartm("compare", tmp_path / "model").out.partition("Peaked")[2]
    assert model.compare("north").attrs["distinctive"]
    assert not model.compare("north", adjust=["blog"]).attrs["distinctive"]
    higher = hartm("compare", tmp_path / "model", "--outcome", "blog").out.partition("Higher")[2].splitlines()
    assert "in percentage points" in higher[0]
    assert float(higher[1].split()[0]) == pytest.approx(100 * model.compare(outcome="blog").effect[0], abs=0.1)


def test_a_topic_from_an_update_has_no_past_until_the_old_inputs_are_given_again(hartm, tmp_path):
    dated = [row | {"date": f"{2000 + number // 150}-01-01"} for number, row in enumerate(planted_rows())]
    early = [row for row in dated[:900] if row["label"] != "leaf 8"]
    old = hartm_spark.fit(early, [3, 8], date_column="date")
    new = old.update(early[-100:] + dated[900:])
    (born,) = set(new.table("topics")["topic"]) - set(old.table("topics")["topic"])

    found = new.compare(level=2)
    own = found[found["topic"] == born].set_index("group")["documents"]
    assert own.to_dict() == {"2005-01-01": 100, "2006-01-01": 150, "2007-01-01": 150}
    new.save(tmp_path / "new")
    assert f"Newer topics ({born})" in hartm("compare", tmp_path / "new").out

    again = new.update(early)
    found = again.compare(level=2)
    np.testing.assert_allclose(found.groupby("group")["share"].sum(), [1] * 8)
    assert found.groupby("topic")["documents"].sum().tolist() == [len(early) + 300] * 9
    assert [one["topic"] for one in found.attrs["rising"]] == [born]


def test_csv_is_not_written_under_another_formats_name(hartm, folder, tmp_path):
    assert "--out writes CSV" in hartm("compare", folder, "--out", tmp_path / "shares.XLSX", code=2).err
    assert not (tmp_path / "shares.XLSX").exists()


def test_whole_texts_and_tags_are_kept_only_as_asked(hartm, folder, rows):
    shown = hartm("show", folder, "--document", "d7").out
    assert rows[7]["text"] in shown
    assert f"tags: {rows[7]['tags'][0]}" in shown
    assert "whole_text" not in hartm_spark.load(folder).similar(document="d7")
    for keep_text, kept in [(True, {"snippet", "document_tags"}), (False, set())]:
        table = hartm_spark.fit(rows[:100], 2, modalities={"tags": {}}, keep_text=keep_text, passes=1).table(
            "documents"
        )
        assert set(table) & {"snippet", "document_tags", "whole_text"} == kept


def test_spark_labels_compares_and_exports_as_memory_does(hartm, spark, folder, rows, tmp_path):
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    kept = ("--set", "keep_columns=stars,author")
    hartm("transform", folder, tmp_path / "rows.jsonl", *kept, "--out", tmp_path / "table", "--engine", "spark")
    on_spark = ("--table", tmp_path / "table", "--engine", "spark")

    def on_both(*options):
        return (json.loads(hartm("compare", folder, *options, "--json", *engine).out) for engine in ((), on_spark))

    expected, found = on_both("--outcome", "stars", "--level", 1, "--adjust", "date")
    pd.testing.assert_frame_equal(pd.DataFrame(found["effects"]), pd.DataFrame(expected["effects"]))
    for options in (("--by", "tags"), ("--adjust", "stars", "--cluster", "author")):
        expected, found = on_both(*options)
        assert found["groups"] == expected["groups"]
        for key in ("share", "low", "high"):
            figures = [np.array([one[key] for one in of["topics"]], float) for of in (found, expected)]
            np.testing.assert_allclose(*figures, atol=2e-6)
    hartm("export", folder, "--out", tmp_path / "documents.csv", *on_spark)
    exported = pd.read_csv(tmp_path / "documents.csv").set_index("id")
    labels = hartm_spark.load(folder).label().set_index("id")
    assert exported["name_2"].to_dict() == labels["name_2"].to_dict()
    assert pd.read_parquet(tmp_path / "table").set_index("id")["whole_text"].to_dict() == {
        row["id"]: row["text"] for row in rows
    }
