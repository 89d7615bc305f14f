import logging
import random

import pandas as pd
import pytest

import hartm_spark
from tests.workflows.helpers import opened, write_rows

GRAMMAR = {
    "en": "the of and with that is for",
    "de": "der die und war mit nicht auch",
    "ru": "и на что как для или",
}
SUBJECTS = {
    "en": ["army battle soldier general treaty war", "piano violin concert melody singer choir"],
    "de": ["Wald Baum Eiche Förster Wurzel Blätter", "Küche Suppe Löffel Zwiebel Pfanne Gewürz"],
    "ru": ["поезд вокзал билет вагон рельсы машинист", "море волна корабль парус берег якорь"],
}
GRAMMAR = {language: words.split() for language, words in GRAMMAR.items()}
SUBJECTS = {language: [words.split() for words in both] for language, both in SUBJECTS.items()}


def written(seed=0, **documents):
    chance = random.Random(seed)
    return [
        {
            "id": f"{language}-{seed}-{at}",
            "text": " ".join(
                f"{chance.choice(GRAMMAR[language])} {chance.choice(SUBJECTS[language][at % 2])}" for _ in range(9)
            ),
        }
        for language, count in documents.items()
        for at in range(count)
    ]


def counts(folder):
    return pd.read_parquet(folder / "vocabulary.parquet").set_index("token")["count"]


def uses(rows, word, language):
    return sum(row["text"].split().count(word) for row in rows if row["id"].startswith(language))


def test_each_language_is_recorded_and_loses_its_own_function_words(hartm, tmp_path, engine):
    rows = [*written(en=200, de=30, ru=12), {"id": "numbers", "text": "12 34"}]
    hartm("train", write_rows(tmp_path / "a.jsonl", rows), "--levels", 6, "--engine", engine, "--out", tmp_path / "m")
    found = counts(tmp_path / "m")
    assert not {*GRAMMAR["en"], *GRAMMAR["de"], *GRAMMAR["ru"]} & set(found.index) - {"war"}
    assert uses(rows, "war", "de") > 0
    assert found["war"] == uses(rows, "war", "en")
    languages = pd.read_parquet(tmp_path / "m/documents").set_index("id")["language"].dropna()
    assert languages.to_dict() == {row["id"]: row["id"][:2] for row in rows[:-1]}
    assert opened(tmp_path / "m").record.settings["language"] == ["en", "de", "ru"]
    assert "de" in hartm("compare", tmp_path / "m", "--by", "language").out


@pytest.mark.parametrize(
    ("language", "kept"), [("en", {"und"}), ("de", {"the"}), ("none", {"the", "und"}), ("auto", set())]
)
def test_a_language_that_is_named_is_the_only_one(hartm, tmp_path, language, kept):
    file = write_rows(tmp_path / "a.jsonl", written(en=30, de=30))
    hartm("train", file, "--levels", 2, "--language", language, "--out", tmp_path / "m")
    assert {"the", "und"} & set(counts(tmp_path / "m").index) == kept


def test_an_update_takes_up_a_new_language(hartm, tmp_path):
    old, new, newer = written(en=100), written(1, en=20, de=40), written(2, de=20)
    hartm("train", write_rows(tmp_path / "0.jsonl", old), "--levels", 2, "--out", tmp_path / "0")
    for at, rows in enumerate([new, newer], 1):
        hartm("update", tmp_path / f"{at - 1}", write_rows(tmp_path / f"{at}.jsonl", rows), "--out", tmp_path / f"{at}")
    found = counts(tmp_path / "2")
    assert "suppe" in found
    assert set(GRAMMAR["de"]) & set(found.index) == {"war"}
    assert found["war"] == uses(old + new, "war", "en")


def test_a_topic_that_holds_a_whole_language_is_named(caplog):
    rows = written(en=100)
    chance = random.Random(0)
    words = [word for subject in SUBJECTS["ru"] for word in subject] + GRAMMAR["ru"] * 2
    rows += [{"id": f"ru{at}", "text": " ".join(chance.choices(words, k=20))} for at in range(40)]
    with caplog.at_level(logging.WARNING):
        model = hartm_spark.fit(pd.DataFrame(rows), levels=[3])
    (topic,) = model.table("documents").set_index("id")["path"]["ru0"]
    assert f"language may hold together: {topic} has nearly all documents in ru." in caplog.text


def test_a_users_own_language_column_is_kept():
    rows = pd.DataFrame(written(en=20)).assign(language="Python")
    assert set(hartm_spark.fit(rows, levels=[2], keep_columns=["language"]).table("documents")["language"]) == {
        "Python"
    }


NON_ANSWERS = [
    "n/a", "N/A.", "NA", "None", "no comment", "No further comments, thanks", "Nothing to add", "idk", "I don't know",
    "No, nothing really", "not applicable", "None that I can think of", "k.A.", "N.A.", "(blank)", "No response", "нет",
]  # fmt: skip
ANSWERS = ["no piano", "none of the choir", "not enough melody", "nothing but war", "no comment on the concert"]


def test_non_answers_get_no_topic_in_training_or_later(hartm, tmp_path):
    rows = [*written(en=40), *({"id": text, "text": text} for text in NON_ANSWERS * 2 + ANSWERS)]
    hartm("train", write_rows(tmp_path / "a.jsonl", rows), "--levels", 2, "--min-df", 1, "--out", tmp_path / "m")
    hartm("transform", tmp_path / "m", tmp_path / "a.jsonl", "--out", tmp_path / "later")
    assert not {"idk", "applicable", "comments"} & set(counts(tmp_path / "m").index)
    for table in (pd.read_parquet(tmp_path / "m/documents"), pd.read_parquet(tmp_path / "later")):
        silent = table["id"].isin(NON_ANSWERS)
        assert set(table["status"][silent]) == {"no_known_words"}
        assert (table["path"].map(len) == ~silent).all()


@pytest.mark.parametrize(("subjects", "each"), [(2, 12), (4, 6), (6, 5), (3, 25)])
def test_a_small_collection_gets_a_topic_for_each_subject(subjects, each):
    chance = random.Random(0)
    vocabularies = [words for language in SUBJECTS.values() for words in language][:subjects]
    texts = [" ".join(chance.choices(words, k=5)) for words in vocabularies for _ in range(each)]
    leaves = hartm_spark.fit(texts).table("documents")["path"].str[-1].to_numpy().reshape(subjects, each)
    assert (leaves == leaves[:, :1]).all()
    assert len(set(leaves[:, 0])) == subjects


def test_a_reply_shows_its_own_words_and_keeps_its_other_columns():
    reply = "On Monday, Ann wrote:\n> The boiler rattles.\n\nBleed the radiator.\n-- \nBob, plumber"
    rows = pd.DataFrame({"text": [reply, "> The valve leaks."], "note": "urgent", "title": "Heating"})
    model = hartm_spark.fit(rows, levels=[1], title_column="title")
    assert model.table("documents")["snippet"][0] == "Bleed the radiator."
    assert set(model.tokens()) == {"heating", "bleed", "radiator", "valve", "leaks"}
    assert set(hartm_spark.fit(rows[:1], [1], text_column=["text", "note"]).tokens()) == {"bleed", "radiator", "urgent"}
