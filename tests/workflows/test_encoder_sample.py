"""An encoder that reads a sample, and the words' vectors that stand in for it afterwards."""

import logging

import numpy as np
import pytest

import hartm_spark
from hartm_spark import InputError
from hartm_spark.settings import parse_settings
from hartm_spark.text.encoder import Encoder
from hartm_spark.text.tokenizer import Tokenizer
from hartm_spark.text.tokens import string_hashes
from hartm_spark.text.word_vectors import load_word_vectors
from hartm_spark.training import encoder_sample
from tests.tiny_encoder import write_encoder
from tests.workflows.test_embeddings import LEVELS, VECTORS, documents, purity, same, write

ROWS = documents(count=2000)
WORDS_FILE = "parameters/encoder-words.npy"


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return write_encoder(tmp_path_factory.mktemp("encoders") / "tiny", VECTORS)


@pytest.fixture(scope="module")
def folder(encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sampled") / "model"
    hartm_spark.fit(ROWS, LEVELS, embedding_model=encoder, embedding_sample=500).save(folder)
    return folder


@pytest.fixture
def read(monkeypatch):
    """The texts that the encoder is given."""
    texts, encode = [], Encoder.__call__
    monkeypatch.setattr(Encoder, "__call__", lambda self, text: texts.append(text) or encode(self, text))
    return texts


@pytest.mark.parametrize(
    ("documents", "settings", "expected"),
    [
        (20_000, {}, 20_000),
        (20_001, {}, 10_000),
        (1_000_000, {}, 33_000),
        (131_000_000, {}, 50_000),
        (200_000, {"levels": [50, 2000]}, 40_000),
        (200_000, {"embedding_sample": "all"}, 200_000),
        (300, {"embedding_sample": 500}, 300),
    ],
)
def test_the_sample_follows_the_collection(documents, settings, expected):
    assert encoder_sample.sample_size(documents, parse_settings(settings)) == expected


def test_a_large_collection_is_sampled_by_default_and_still_sorted(encoder, read, monkeypatch, caplog):
    monkeypatch.setattr(encoder_sample, "_ALL_UP_TO", 1000)
    monkeypatch.setattr(encoder_sample, "_SAMPLE", (500, 500))
    with caplog.at_level(logging.INFO):
        model = hartm_spark.fit(ROWS, LEVELS, embedding_model=encoder)
    assert len(read) == 500
    assert "The encoder reads 500 of 2,000 documents" in caplog.text
    assert purity(model, documents(seed=1)) > 0.97


def test_copies_count_once_in_the_sample(encoder, read):
    hartm_spark.fit([row["text"] for row in ROWS[:300]] * 10, LEVELS, embedding_model=encoder, embedding_sample=200)
    assert len(set(read)) == 200


def test_new_documents_are_labelled_as_the_old_were_and_need_no_encoder(folder, read):
    model = hartm_spark.load(folder)
    assert model.label(ROWS).equals(model.label())
    alone = [model.transform([row])[-1] for row in ROWS[:5]]
    assert np.array_equal(np.vstack(alone), model.transform(ROWS)[-1][:5])
    assert (model.label(documents(seed=1))["status"] == "ok").mean() > 0.9
    assert not read


def test_an_update_gives_vectors_to_new_words_and_leaves_the_old(folder, tmp_path):
    hartm_spark.load(folder).update(documents((4,), 400, seed=2)).save(tmp_path / "new")
    old, new = (load_word_vectors((one / WORDS_FILE).read_bytes()) for one in (folder, tmp_path / "new"))
    assert np.array_equal(new.vectors[np.searchsorted(new.hashes, old.hashes)], old.vectors)
    assert len(new.hashes) > len(old.hashes) + 125
    assert purity(hartm_spark.load(tmp_path / "new"), documents(range(5), seed=1)) > 0.95


def test_spark_draws_the_same_sample(spark, encoder, folder, tmp_path, hartm):
    inputs = [write(tmp_path / f"{part}.jsonl", ROWS[::-1][part::2]) for part in range(2)]
    settings = ["--set", f"embedding_model={encoder}", "--set", "embedding_sample=500", "--set", "partitions=2"]
    hartm("train", *inputs, "--engine", "spark", "--levels", "2,4", "--out", tmp_path / "model", *settings)
    assert same(hartm_spark.load(tmp_path / "model"), hartm_spark.load(folder))


def test_a_corpus_is_encoded_whole_and_a_sampled_model_reads_it_as_it_reads_text(
    encoder, folder, tmp_path, hartm, read, monkeypatch
):
    monkeypatch.setattr(encoder_sample, "_ALL_UP_TO", 0)
    monkeypatch.setattr(encoder_sample, "_SAMPLE", (100, 100))
    source = write(tmp_path / "in.jsonl", documents(seed=1))
    hartm("prepare", source, "--out", tmp_path / "corpus", "--set", f"embedding_model={encoder}")
    assert len(read) == 160
    model = hartm_spark.load(folder)
    assert model.label(tmp_path / "corpus").equals(model.label(source))


def test_a_sampled_corpus_trains_the_same_model_and_is_refused_by_a_whole_one(encoder, folder, tmp_path, hartm):
    settings = ["--set", f"embedding_model={encoder}", "--set", "embedding_sample=500"]
    hartm("prepare", write(tmp_path / "in.jsonl", ROWS), "--out", tmp_path / "corpus", *settings)
    assert same(hartm_spark.fit(tmp_path / "corpus", LEVELS), hartm_spark.load(folder))
    with pytest.raises(InputError, match=r"only a sample of \S+corpus, so its vectors are unlike the model's"):
        hartm_spark.fit(documents(), LEVELS, embedding_model=encoder).label(tmp_path / "corpus")


def test_corpora_with_samples_of_their_own_are_not_joined(encoder, tmp_path, hartm):
    for name, seed, sample in (("one", 1, 100), ("two", 2, 100), ("whole", 3, "all")):
        settings = ["--set", f"embedding_model={encoder}", "--set", f"embedding_sample={sample}"]
        hartm("prepare", write(tmp_path / f"{name}.jsonl", documents(seed=seed)), "--out", tmp_path / name, *settings)
    for names in (("one", "two"), ("one", "whole"), ("whole", "one")):
        with pytest.raises(InputError, match=r"only a sample of \S+one, so its vectors are unlike another corpus's"):
            hartm_spark.fit([tmp_path / name for name in names], 2)


def test_a_word_of_one_document_gets_no_vector(encoder, tmp_path):
    texts = [f"{row['text']} secret{number}x" for number, row in enumerate(ROWS[:600])]
    secrets = string_hashes(Tokenizer()([text.split()[-1] for text in texts]).tokens)
    hartm_spark.fit(texts, 2, embedding_model=encoder, embedding_sample=500).save(tmp_path / "model")
    kept = load_word_vectors((tmp_path / "model" / WORDS_FILE).read_bytes()).hashes
    assert len(kept) > 300
    assert not {*kept.tolist()} & {*secrets.tolist()}


def test_mistakes_are_named(encoder, folder):
    with pytest.raises(InputError, match="read only a sample of the stored documents"):
        hartm_spark.load(folder).label(ROWS, embedding_sample="all")
    with pytest.raises(InputError, match="does not go with embedding_column"):
        hartm_spark.fit(ROWS, 2, embedding_model=encoder, embedding_column="vec", embedding_sample=500)
    with pytest.raises(InputError, match="embedding_sample needs embedding_model"):
        hartm_spark.fit(ROWS, 2, embedding_sample=500)
    for value in (0, 50, 0.2, "ALL", True):
        with pytest.raises(InputError, match=r"setting embedding_sample = .*from 100, or all"):
            hartm_spark.fit(ROWS, 2, embedding_model=encoder, embedding_sample=value)
