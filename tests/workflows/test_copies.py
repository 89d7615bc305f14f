import json
import math
import random

import pandas as pd
import pytest

import hartm_spark
from hartm_spark.corpus.copies import search
from tests.planted import spelled
from tests.workflows.helpers import assert_same_model, opened, write_rows

POST = "Enormous violet meteor blazes over northern fishing village, skippers amazed"


def text(chance, subject=0, length=40, words=300):
    return " ".join(spelled(1000 * subject + chance.randrange(words)) for _ in range(length))


def edited(chance, original, changes):
    words = original.split()
    for place in chance.sample(range(len(words)), changes):
        words[place] = spelled(9000 + chance.randrange(1000))
    return " ".join(words)


def subjects(count=120, seed=0, prefix="d", **shape):
    chance = random.Random(seed)
    return [{"id": f"{prefix}{at}", "text": text(chance, at % 4, **shape)} for at in range(count)]


def originals(table):
    return table.set_index("id")["copy_of"].dropna().to_dict()


def found_in(rows, **settings):
    return originals(hartm_spark.fit(pd.DataFrame(rows), levels=[2], **settings).table("documents"))


def stored(folder):
    return pd.read_parquet(folder / "documents")


def test_planted_copies_are_found_alike_on_every_engine_and_in_any_number_of_shards(
    hartm, tmp_path, engine, monkeypatch
):
    chance = random.Random(1)
    rows = subjects(400)
    planted = {f"copy{at}": rows[at // 2] for at in range(100)}
    rows += [{"id": name, "text": edited(chance, row["text"], chance.randrange(4))} for name, row in planted.items()]
    hartm("train", write_rows(tmp_path / "a.jsonl", rows), "--levels", 4, "--out", tmp_path / "one")
    chance.shuffle(rows)
    monkeypatch.setattr(search, "SHARD_TEXTS", 170)
    files = [write_rows(tmp_path / f"{part}.jsonl", rows[part::2]) for part in range(2)]
    hartm("train", *files, "--levels", 4, "--engine", engine, "--out", tmp_path / "three")
    wanted = {name: row["id"] for name, row in planted.items()}
    assert originals(stored(tmp_path / "one")) == originals(stored(tmp_path / "three")) == wanted
    assert_same_model(opened(tmp_path / "one"), opened(tmp_path / "three"))


@pytest.mark.parametrize("ending", ["https://example.org/{}", "#tag{}"])
def test_a_post_that_is_copied_often_takes_no_subjects_topic_or_name(ending):
    rows = subjects(length=8, words=15)
    rows += [{"id": f"post{at}", "text": f"{POST} {ending.format(at)}"} for at in range(90)]
    model = hartm_spark.fit(pd.DataFrame(rows), levels=[4])
    table = model.table("documents")
    assert table["path"].map(len).tolist() == [1] * 210
    assert originals(table) == {f"post{at}": "post0" for at in range(1, 90)}
    assert sorted(name[2] for name in model.table("topics")["name"]) == ["b", "c", "d", "f"]
    assert "document_weight" not in table


def test_copies_weigh_one_and_the_logarithm_of_their_number(hartm, tmp_path):
    rows = [*subjects(8), *({"text": POST} for _ in range(50))]
    hartm("train", write_rows(tmp_path / "a.jsonl", rows), "--levels", 1, "--out", tmp_path / "model")
    model = opened(tmp_path / "model")
    row = model.pipeline.rows["text"]["meteor"]
    assert model.levels[0].n_wt[row].sum() == pytest.approx(1 + math.log(50), rel=0.01)


def test_the_earliest_is_the_original_and_alone_is_typical(hartm, tmp_path):
    rows = [row | {"date": "2024-01-01"} for row in subjects(40)]
    rows += [{"id": f"p{at}", "text": f"{spelled(5000 + at)} {POST}", "date": f"2024-02-{20 - at}"} for at in range(9)]
    file = write_rows(tmp_path / "a.jsonl", rows)
    hartm("train", file, "--levels", 5, "--date-column", "date", "--out", tmp_path / "model")
    table = stored(tmp_path / "model")
    assert originals(table) == {f"p{at}": "p8" for at in range(8)}
    (topic,) = table.set_index("id")["path"]["p8"]
    shown = json.loads(hartm("show", tmp_path / "model", "--topic", topic, "--json").out)
    assert [one["id"] for one in shown["documents"] if one["id"].startswith("p")] == ["p8"]


def test_a_short_answer_a_shared_footer_and_a_small_vocabulary_make_no_copies():
    footer = text(random.Random(5), 7, 80)
    assert not found_in(
        [*subjects(20), *({"id": f"a{at}", "text": "It is far too expensive for me"} for at in range(30))]
    )
    assert not found_in([row | {"text": f"{row['text']}. {footer}"} for row in subjects(200, length=15, words=60)])
    assert not found_in(subjects(40, length=2000, words=20))


def test_a_form_that_many_fill_in_makes_no_copies():
    form = (
        "Dear {}, parcel {} was marked delivered on Monday, yet never reached our office building, despite promises. {}"
    )
    tickets = [{"id": f"t{at}", "text": form.format(*map(spelled, range(5000 + at, 8000, 1000)))} for at in range(60)]
    assert not found_in(subjects(60) + tickets)
    chance = random.Random(0)
    form = "Password reset request for employee {} {} in department {}. Account locked after failed logins. Ticket {}"
    names = [[spelled(1000 * slot + chance.randrange(6)) for slot in (5, 6, 7)] for _ in range(80)]
    assert not found_in(
        subjects(60) + [{"id": f"t{at}", "text": form.format(*own, at)} for at, own in enumerate(names)]
    )


def test_a_burst_of_copies_is_counted_and_is_no_trend():
    chance = random.Random(2)
    rows = [row | {"date": f"2024-{chance.randint(1, 12):02}-01"} for row in subjects(600)]

    def with_late(texts):
        late = [{"id": f"late{at}", "text": one, "date": f"2024-{10 + at % 3}-01"} for at, one in enumerate(texts)]
        return hartm_spark.fit(pd.DataFrame(rows + late), levels=[4], date_column="date").compare()

    burst = with_late([text(chance)] * 300)
    assert burst["documents"].sum() == 4 * 900
    assert not len(burst.attrs["rising"]) + len(burst.attrs["falling"])
    assert "due to copies" in burst.attrs["note"]
    assert len(with_late([text(chance) for _ in range(300)]).attrs["rising"]) == 1


def test_later_versions_know_the_old_originals_and_forget_them(hartm, tmp_path):
    old = subjects(80)
    hartm("train", write_rows(tmp_path / "a.jsonl", old), "--levels", 4, "--out", tmp_path / "one")
    new = [*subjects(20, 1, "n"), {"id": "a", "text": old[7]["text"]}, {"id": "b", "text": old[7]["text"]}, old[9]]
    hartm("update", tmp_path / "one", write_rows(tmp_path / "b.jsonl", new), "--out", tmp_path / "two")
    assert originals(stored(tmp_path / "two")) == {"a": "d7", "b": "d7"}
    hartm("transform", tmp_path / "one", tmp_path / "b.jsonl", "--out", tmp_path / "labels")
    assert originals(pd.read_parquet(tmp_path / "labels")) == {"b": "a"}
    hartm("forget", tmp_path / "two", "d7", "--out", tmp_path / "three")
    assert originals(stored(tmp_path / "three")) == {"b": "a"}
