import json

import pytest

import hartm_spark
from hartm_spark import InputError
from hartm_spark.workflows.deployment.gate import Gate
from hartm_spark.workflows.deployment.scheduled import prepare_interval
from hartm_spark.workflows.request import Request
from tests.tiny_encoder import released_copy, write_encoder
from tests.workflows.helpers import summary, write_rows
from tests.workflows.test_embeddings import VECTORS, documents

GATE = Gate(max_perplexity_rise=0.1, max_npmi_drop=0.05, max_unknown_rise=0.2)


def scores(perplexity=100.0, npmi=0.2, unknown=0.1, **more_topics):
    level = {"level": 1, "perplexity": {"text": perplexity}, "topic_npmi": {"L1T1": npmi} | more_topics}
    return {"unknown_share": unknown, "levels": [level]}


@pytest.mark.parametrize(
    ("candidate", "unknown", "earlier", "objection"),
    [
        (scores(109, 0.16, L1T2=-1.0), 0.29, [], None),
        (scores(perplexity=111), 0.1, [], "perplexity on the reference set rose from 100.0 to 111.0"),
        (scores(npmi=0.14), 0.1, [], "NPMI on the reference set fell from 0.200 to 0.140"),
        (scores(), 0.31, [], "31% of the new tokens are unknown to the published model; 10% is usual"),
        (scores(), 0.5, [0.4, 0.0, 0.45], None),
    ],
)
def test_the_gate_objects_only_past_a_threshold(candidate, unknown, earlier, objection):
    found = {"published": scores(), "candidate": candidate, "interval": scores(unknown=unknown)}
    objections = [text.removeprefix("level 1: ") for text in GATE.objections(found, earlier)]
    assert objections == ([objection] if objection else [])


def test_an_interval_without_documents_leaves_no_corpus_but_a_broken_one_is_an_error(tmp_path):
    corpus, day = tmp_path / "corpus", tmp_path / "day"
    file = write_rows(day / "in.jsonl", [{"text": "some words"}])
    prepare_interval(Request([str(day)]), str(corpus), published=None)
    assert summary(corpus)["read"]["documents"] == 1
    file.write_text("{broken")
    with pytest.raises(InputError, match="broken JSON"):
        prepare_interval(Request([str(day)]), str(corpus), published=None)
    for take_away in (lambda: file.write_text("\n"), file.unlink, day.rmdir):
        take_away()
        prepare_interval(Request([str(day)]), str(corpus), published=None)
        assert not corpus.exists()


def test_a_corpus_is_as_private_as_the_published_model_and_has_its_vectors(tmp_path):
    encoder = write_encoder(tmp_path / "tiny", VECTORS)
    model = hartm_spark.fit(documents(), 2, keep_text=False, embedding_model=released_copy(encoder, most_tokens=2))
    model.save(tmp_path / "model")
    day = write_rows(tmp_path / "day.jsonl", documents(seed=1))
    for settings in ({"keep_text": True, "embedding_model": str(encoder)}, {}):
        prepare_interval(Request([str(day)], [settings]), str(tmp_path / "corpus"), published=str(tmp_path / "model"))
        assert json.loads((tmp_path / "corpus/_corpus.json").read_text())["reading"]["keep_text"] is False
        assert model.label(tmp_path / "corpus").equals(model.label(day))
