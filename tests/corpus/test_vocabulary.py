import numpy as np
import pytest

import hartm_spark
from hartm_spark.corpus import census, vocabulary
from hartm_spark.corpus.discovery import phrases
from tests.inputs.helpers import parse
from tests.planted import plant, spelled


def counts(documents, **settings):
    table = hartm_spark.fit(documents, 1, passes=1, **settings)._hierarchy.pipeline.vocabulary
    return {(row["modality"], row["token"]): (row["count"], row["documents"]) for row in table.to_pylist()}


def test_text_loses_stop_words_and_numbers_but_token_lists_lose_nothing():
    assert counts(["The oak and the oak, 42 x", "An oak"]) == {("text", "oak"): (3, 2)}
    assert set(counts([["The", "42", "x"]])) == {("text", "The"), ("text", "42"), ("text", "x")}
    assert set(counts([["Ещё", "дуб", "elm"]], language="ru", stop_words=["ELM"])) == {("text", "дуб")}


def test_content_words_that_long_stop_lists_hold_are_kept():
    assert len(counts(["computer state research world война россия"], language="en,ru")) == 6


def test_limits_are_per_modality():
    rows = [{"text": " ".join(map(spelled, range(d, d + 150))), "tags": [f"tag {d}"]} for d in range(5)]
    found = counts(rows, max_words=100, min_df=2, modalities={"tags": None})
    assert [sum(modality == name for modality, _ in found) for name in ("text", "tags")] == [100, 5]
    assert ("tags", "tag 1") not in counts(rows, modalities={"tags": {"max_words": 1}})


def test_limits_include_their_ends():
    texts = ["oak elm ash fir", "oak elm ash", "oak elm", "oak"]
    assert list(counts(texts, min_df=2, max_df=0.75)) == [("text", "elm"), ("text", "ash")]
    with pytest.raises(hartm_spark.InputError, match=r"no words are left.*min_df"):
        counts(texts, min_df=5)


def test_a_vocabulary_over_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(vocabulary, "MAX_VOCABULARY", 2)
    with pytest.raises(hartm_spark.InputError, match="over the limit of 2 tokens"):
        counts([["a", "b", "c"]])


@pytest.mark.parametrize("sampled", [False, True])
def test_phrases_add_to_their_words_and_do_not_cross_punctuation(monkeypatch, sampled):
    monkeypatch.setattr(phrases, "_SAMPLE_DOCUMENTS", 150 if sampled else 1000)
    extra = ["Supreme Court", "navy, budget", "court"]
    texts = [
        f"{row['text']}. {extra[d % 10] if d % 10 < 3 else ''}" for d, row in enumerate(plant(documents=300).rows())
    ]
    found = counts(texts)
    assert [token for _, token in found if " " in token] == ["supreme court"]
    assert [found["text", token] for token in ("supreme court", "supreme", "court")] == [(30, 30), (30, 30), (60, 60)]
    pipeline = hartm_spark.fit(texts, 1)._hierarchy.pipeline
    assert pipeline.count(parse("supreme court\nsupreme. court\ncourt", "lines").batch).sum(1).tolist() == [3, 2, 1]


def test_lemmas_are_real_words_and_a_stored_model_needs_no_lemmatiser(tmp_path, monkeypatch):
    texts = ["Кошки ловят мышей", "кошка и кошками", "поезда едут", "поезд"]
    assert counts(texts, language="ru", lemmatize=True)["text", "кошка"] == (3, 2)
    hartm_spark.fit(texts, 2, language="ru", lemmatize=True).save(tmp_path / "model")
    monkeypatch.setattr("hartm_spark.text.languages.lemma", None)
    [theta] = hartm_spark.load(tmp_path / "model").transform(["кошками", "кошка", "поезда"])
    assert np.array_equal(theta[0], theta[1])
    assert theta[0].argmax() != theta[2].argmax()


def test_partial_sums_stay_bounded_and_lose_nothing(monkeypatch):
    monkeypatch.setattr(census, "_MERGE_ROWS", 100)
    batches = [parse(" ".join(map(spelled, range(20 * d, 20 * d + 40))), "lines").batch for d in range(30)]
    parts = list(census.partly_summed(census.tally_of("", batch.fields[""].frequencies()) for batch in batches))
    assert max(map(len, parts)) <= 140
    assert sorted(census.summed(parts)["count"].to_pylist()) == [1] * 40 + [2] * 580
