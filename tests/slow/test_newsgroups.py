"""A real collection gains a subject."""

import gzip
import json

import numpy as np
import pytest

import hartm_spark
from tests.slow.processes import BIN, ROOT, run
from tests.workflows.helpers import opened, write_rows

SOURCE = ROOT.parent / "shared/data/20newsgroups.jsonl.gz"


@pytest.mark.skipif(not SOURCE.exists(), reason="needs 20 Newsgroups")
def test_topics_keep_their_meaning_and_medicine_is_reported_as_new(tmp_path):
    with gzip.open(SOURCE, "rt", encoding="utf-8") as file:
        rows = [json.loads(line) for line in file]
    medicine = [row for row in rows if row["label"] == "sci.med"]
    others = [row for row in rows if row["label"] != "sci.med"]
    old = hartm_spark.fit(others, [6, 20, 60])
    old.save(tmp_path / "old")
    source = write_rows(tmp_path / "medicine.jsonl", medicine)
    run([BIN / "hartm", "update", tmp_path / "old", source, "--out", tmp_path / "new"], tmp_path / "log")
    new = hartm_spark.load(tmp_path / "new")

    # A topic keeps its meaning if its id still has 7 of its 10 likeliest words and 70% of its documents.
    kept, sample = [], others[::3]
    for before, after, then, now in zip(
        old.levels, new.levels, old.transform(sample), new.transform(sample), strict=True
    ):
        words_then, words_now = top_words(old, before), top_words(new, after)
        topics_then, topics_now = np.array(before.topic_ids)[then.argmax(1)], np.array(after.topic_ids)[now.argmax(1)]
        for topic, words in words_then.items():
            stayed = topics_now[topics_then == topic] == topic
            kept.append(len(words & words_now.get(topic, set())) >= 7 and stayed.sum() >= 0.7 * len(stayed))
    print(f"{sum(kept)} of {len(kept)} topics kept their meaning")
    assert np.mean(kept) >= 0.9

    changes = opened(tmp_path / "new").record.update.changes
    born = [change for change in changes if change["change"] == "appeared"]
    medical = {"medical", "medicine", "doctor", "disease", "patients", "treatment"}
    assert any(len(medical & set(change["words"])) >= 2 for change in born), born
    leaves = np.array(new.levels[-1].topic_ids)[new.transform(medicine)[-1].argmax(1)]
    assert np.isin(leaves, [change["topic"] for change in born]).mean() > 0.5


def top_words(model, level):
    tops = np.array(model.tokens())[np.argsort(-level.phi(), axis=0)[:10]].T
    return {topic: set(words) for topic, words in zip(level.topic_ids, tops, strict=True)}
