import json
from itertools import combinations

import numpy as np
import pytest

import hartm_spark
from tests.cli.helpers import write
from tests.planted import hellinger, plant


def test_unknown_tokens_are_counted_apart(hartm, tmp_path):
    hartm_spark.fit([["a", "a", "b", "b"]], 1, phi_smoothing=0).save(tmp_path / "model")
    source = write(tmp_path / "in.vw", "d |text a b zzz")
    scores = json.loads(hartm("evaluate", tmp_path / "model", source, "--json").out)
    assert scores["levels"][0]["perplexity"] == {"text": pytest.approx(2.0)}
    assert scores["tokens"] == {"text": {"known": 2, "unknown": 1}}
    assert "2 tokens scored, 1 unknown" in hartm("evaluate", tmp_path / "model", source).out


@pytest.mark.parametrize("tags", [[], ["t"] * 1000])
def test_the_texts_perplexity_does_not_depend_on_other_modalities(hartm, tmp_path, tags):
    row = {"text": ["a", "a", "a", "b"], "tags": tags}
    model = hartm_spark.fit([row], 1, phi_smoothing=0, passes=2, modalities={"tags": 1} if tags else {})
    model.save(tmp_path / "model")
    scores = json.loads(
        hartm("evaluate", tmp_path / "model", write(tmp_path / "in.jsonl", json.dumps(row)), "--json").out
    )
    assert scores["levels"][0]["perplexity"]["text"] == pytest.approx(1.7548, abs=1e-4)
    assert model._hierarchy.levels[0].history[-1]["perplexity"] == pytest.approx(1.7548, abs=1e-4)


def test_scores_match_their_dense_definitions(hartm, tmp_path):
    planted = plant(documents=300)
    model = hartm_spark.fit(planted.counts, [3, 9], tokens=planted.tokens)
    model.save(tmp_path / "model")
    for part in range(3):
        planted.write(tmp_path / f"{part}.jsonl", range(part, 300, 3))
    result = hartm("evaluate", tmp_path / "model", tmp_path / "*.jsonl", "--json", "--label-column", "label")
    top, found = json.loads(result.out)["levels"]
    level, occurs = model.levels[1], planted.counts.toarray() > 0
    heads = np.argsort(-level.phi(), 0)[:10].T

    def npmi(a, b):
        both = (occurs[:, a] & occurs[:, b]).mean()
        return np.log(both / occurs[:, a].mean() / occurs[:, b].mean()) / -np.log(both) if both else -1

    above, theta = model.transform(planted.counts)
    assert found["npmi"] == pytest.approx(np.mean([npmi(*pair) for head in heads for pair in combinations(head, 2)]))
    assert found["diversity"] == len(set(heads.ravel())) / 90
    assert found["hellinger_phi"] == pytest.approx(
        hellinger(model.levels[0].phi(), level.phi() @ level.psi).mean(), 1e-3
    )
    assert found["hellinger_theta"] == pytest.approx(hellinger(above.T, (theta @ level.parents).T).mean(), 1e-3)
    assert (found["nmi"], found["label_purity"], found["path"], found["parents_per_child"]) == pytest.approx(
        (1, 1, 1, 1)
    )
    assert top["nmi"] == pytest.approx(2 / 3, abs=0.01)
    assert found["perplexity"]["text"] < top["perplexity"]["text"]
    assert len(found["edges"]) == 9
    assert min(edge["npmi"] for edge in found["edges"]) > 0.1
