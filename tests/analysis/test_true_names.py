"""A name's terms are in its topic's documents, as a reader of the documents table would count them."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import hartm_spark
from hartm_spark.analysis import labelled_sample
from hartm_spark.analysis.labelled_sample import LabelledSample
from hartm_spark.analysis.naming import with_names
from hartm_spark.analysis.occurrences import TENTH, Evidence
from hartm_spark.analysis.terms import Term, choose_names
from hartm_spark.corpus.collection import MemoryCollection
from hartm_spark.inputs.records import chunks
from hartm_spark.workflows.request import Request, reading
from tests.engines.third_engine import PicklingEngine
from tests.workflows.helpers import write_rows

SUBJECTS = {"film": "Kubrick", "boat": "Magellan", "bird": "Audubon", "cake": "Escoffier"}


def rows_about(subject, count=100):
    """Each word of the subject is in a fifth of the documents. A person is the likeliest token, but in a twentieth."""
    random = np.random.default_rng(list(SUBJECTS).index(subject))
    words = [f"{subject}{first}{second}k" for first in "bdfgk" for second in "aeiou"]
    for number in range(count):
        person = [SUBJECTS[subject]] * 12 * (number % 20 == 0)
        yield {"id": f"{subject}{number}", "text": ", ".join([*random.choice(words, 5, replace=False), *person])}


ROWS = [row for subject in ("film", "boat", "bird") for row in rows_about(subject)]
TEXTS = {row["id"]: row["text"].split(", ") for subject in SUBJECTS for row in rows_about(subject)}


def shares(model, topic):
    """Of the topic's documents that have each term of its name."""
    table = model.table("documents")
    texts = [TEXTS[name] for name, path in zip(table["id"], table["path"], strict=True) if topic in list(path)]
    return [np.mean([term in text for text in texts]) for term in names(model)[topic].split(", ")]


def names(model):
    topics = model.table("topics").query("role == 'subject'")
    return dict(zip(topics["topic"], topics["name"], strict=True))


def unnamed(model):
    hierarchy = model._opened.model
    return hierarchy.with_levels(lambda level: replace(level, topics=[replace(one, name="") for one in level.topics]))


def batch_of(rows):
    with reading(Request(documents=rows), None) as read:
        [batch] = read.documents.batches.collect()
        return batch


@pytest.fixture(scope="module")
def model():
    return hartm_spark.fit(ROWS, 3, repeat_limit=0, drop_boilerplate=False)


@pytest.fixture
def small_sample(monkeypatch):
    monkeypatch.setattr(labelled_sample, "_PER_LEAF", (40, 40))


def test_a_frequent_word_of_few_documents_is_a_top_word_and_in_no_name(model):
    assert {"kubrick", "magellan", "audubon"} <= {word for top in model.table("topics")["top_words"] for word in top}
    for topic in names(model):
        assert min(shares(model, topic)) >= TENTH


@pytest.mark.parametrize("change", ["split", "merge", "merge without input", "update", "add a level"])
def test_new_topics_get_true_names_and_the_others_keep_theirs(model, change, hartm, tmp_path):
    def deeper():
        model.save(tmp_path / "old")
        source = write_rows(tmp_path / "rows.jsonl", ROWS)
        hartm("add-level", tmp_path / "old", source, "--topics", 4, "--out", tmp_path / "new")
        return hartm_spark.load(tmp_path / "new")

    made = {
        "split": lambda: model.edit(ROWS, split={"L1T1": 2}),
        "merge": lambda: model.edit(ROWS, merge=[["L1T1", "L1T2"]]),
        "merge without input": lambda: model.edit(merge=[["L1T1", "L1T2"]]),
        "update": lambda: model.update(list(rows_about("cake"))),
        "add a level": deeper,
    }[change]()
    fresh = names(made).items() - names(model).items()
    assert fresh
    assert names(made)["L1T3"] == names(model)["L1T3"]
    for topic, name in fresh:
        assert min(shares(made, topic)) >= TENTH
        assert name not in names(model).values()


def test_a_retired_name_is_not_given_again(model):
    bare = unnamed(model)
    evidence = Evidence(bare, MemoryCollection([batch_of(ROWS)]))
    [before, *others] = names(model).values()
    [after, *same] = [topic.name for topic in with_names(bare, evidence, retired=[before]).subjects]
    assert set(after.split(", ")) != set(before.split(", "))
    assert same == others


def test_a_parent_is_named_after_its_small_child_too():
    rows = [*rows_about("film", 200), *rows_about("boat", 100)]
    rows = [row | {"text": f"{row['text']}, {row['id'][:4]}"} for row in rows]
    [name] = hartm_spark.fit(rows, [1, 2], max_df=1.0, drop_boilerplate=False).levels[0].names
    assert {"film", "boat"} <= set(name.split(", "))


def test_a_term_that_adds_documents_beats_a_better_one_that_adds_none():
    def term(text, score, documents):
        return Term(text, (text,), 0.1, score, 1.0, covered=np.isin(np.arange(10), documents) / 10)

    found = [term("space", 1, [0, 1, 2]), term("orbit", 0.9, [0, 1]), term("moon", 0.8, [2])]
    found.append(term("doctor", 0.5, [7, 8, 9]))
    assert choose_names({0: found}, {0: set()}, {}, np.zeros((1, 1))) == {0: "space, doctor, orbit"}


def test_a_topic_whose_documents_have_none_of_its_words_still_gets_a_name():
    found = [Term(text, (text,), 0.1, 1.0, 1.0, covered=np.zeros(4)) for text in ("space", "orbit")]
    assert choose_names({0: found}, {0: set()}, {}, np.zeros((1, 1))) == {0: "space, orbit"}


def test_a_lone_person_does_not_stand_for_a_broad_subject():
    words = [f"film{first}{second}k" for first in "bdfgk" for second in "aeiou"]
    texts = [f"{words[at % 25]}, {words[at // 25]}s{', by Kubrick' * (at % 7 == 0)}" for at in range(625)]
    [name] = hartm_spark.fit(texts, 1, drop_boilerplate=False).levels[0].names
    assert "Kubrick" in name.split(", ")
    assert "film" in name


def test_the_sample_has_the_paths_of_the_table(model):
    sample = LabelledSample.of(model._opened.model, MemoryCollection([batch_of(ROWS)]))
    leaves = [path[-1] for path in model.table("documents")["path"]]
    assert np.bincount(sample.paths[:, 0], sample.counts).tolist() == [leaves.count(topic) for topic in names(model)]


def test_the_sample_does_not_depend_on_order_or_batches(model, small_sample):
    rows = ROWS + [ROWS[1] | {"id": f"copy{number}"} for number in range(50)]
    cuts = [rows], [rows[:320:-1], rows[320:0:-1], rows[:1]]
    one, other = (LabelledSample.of(model._opened.model, MemoryCollection([*map(batch_of, cut)])) for cut in cuts)
    assert len(one.hashes) < len(ROWS) / 2
    assert one.counts.max() == 51  # The copies are neither lost nor multiplied.
    for name in ("hashes", "paths", "counts", "in_documents"):
        assert np.array_equal(getattr(one, name), getattr(other, name))


def test_the_driver_holds_few_documents_where_each_leaf_would_take_too_much(model, monkeypatch):
    monkeypatch.setattr(labelled_sample, "_MOST_TOKENS", 30 * labelled_sample._LEAST_LENGTH)
    sample = LabelledSample.of(model._opened.model, MemoryCollection([batch_of(ROWS)]))
    assert 15 < len(sample.hashes) < 45
    assert sample.total == pytest.approx(len(ROWS), rel=0.5)


def test_documents_that_have_no_path_are_not_sampled(model):
    hierarchy = model._opened.model
    foreign = batch_of([{"id": "a", "text": "zzyzx"}, {"id": "b", "text": ""}])
    assert not len(LabelledSample.of(hierarchy, MemoryCollection([foreign])).hashes)
    assert LabelledSample.of(hierarchy, MemoryCollection([foreign, batch_of(ROWS[:7])])).total == 7


def test_another_engine_gives_the_same_names_from_a_sample(small_sample, hartm, tmp_path, monkeypatch):
    source = write_rows(tmp_path / "rows.jsonl", ROWS)
    monkeypatch.setattr("hartm_spark.inputs.files.chunks", partial(chunks, most=70))

    def trained(out):
        hartm("train", source, "--levels", 3, "--passes", 2, "--out", out)
        return names(hartm_spark.load(out))

    expected = trained(tmp_path / "memory")
    monkeypatch.setattr("hartm_spark.engines.choice.MemoryEngine", PicklingEngine)
    assert trained(tmp_path / "third") == expected


def test_a_sampled_topic_asks_more_than_a_tenth_of_a_term(model, request):
    def least():
        evidence = Evidence(model._opened.model, MemoryCollection([batch_of(ROWS)]))
        return evidence.occurrences(0, 0, np.arange(3), np.ones(3)).least

    assert least() == pytest.approx(TENTH)
    request.getfixturevalue("small_sample")
    assert 0.15 < least() < 0.2


def test_a_few_new_documents_do_not_speak_for_an_old_topic(model):
    hierarchy = model._opened.model
    depth, column = hierarchy.find(model.table("documents").set_index("id")["path"]["film0"][0])
    rows = np.array([hierarchy.pipeline.row_of("kubrick", hierarchy.pipeline.main)])
    given = MemoryCollection([batch_of(ROWS[:100:20])])

    def share(**others):
        return Evidence(hierarchy, given, **others).occurrences(depth, column, rows, np.full(1, 3.0)).shares()[0]

    assert share(unseen=295) < TENTH
    assert share(unseen=295, new=names(model)) == pytest.approx(1)
