import json
from itertools import combinations

import numpy as np
import pytest

import hartm_spark
from tests.cli.helpers import write
from tests.planted import hellinger, plant
from tests.views import handmade
from tests.workflows.helpers import write_rows


def test_unknown_tokens_are_counted_apart(hartm, tmp_path):
    hartm_spark.fit([["a", "a", "b", "b"]], 1, phi_smoothing=0).save(tmp_path / "model")
    source = write(tmp_path / "in.vw", "d |text a b zzz")
    scores = json.loads(hartm("evaluate", tmp_path / "model", source, "--json").out)
    assert scores["levels"][0]["perplexity"] == {"text": pytest.approx(2.0)}
    assert scores["tokens"] == {"text": {"known": 2, "unknown": 1, "ignored": 0}}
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


def test_stop_words_numbers_and_boilerplate_are_not_unknown():
    footer = " This message was sent from my pocket telephone, so kindly forgive its brevity"
    rows = [row | {"text": row["text"] + footer, "de": "der Hund"} for row in plant(documents=120).rows()]
    model = hartm_spark.fit(rows, 3, passes=1, modalities={"de": {"language": "de"}})
    word = model.tokens()[0]
    scores = model.evaluate([{"text": f"The {word} of 1984, {word} and a {word} zebra.{footer}", "de": "die Katze"}])
    assert scores["tokens"] == {
        "text": {"known": 3, "unknown": 1, "ignored": 5 + len(footer.split())},
        "de": {"known": 0, "unknown": 1, "ignored": 1},
    }
    assert scores["unknown_share"] == 0.25


def test_accuracy_counts_documents_without_a_topic_as_wrong_and_those_without_a_label_not_at_all(hartm, tmp_path):
    folder = handmade.write(tmp_path / "model")
    texts = {"tea leaves": "007", "kettle tea": "007", "rail train": "007", "zebra": "007", "bus route": 7, "bus": " "}
    source = write_rows(tmp_path / "in.jsonl", [{"text": text, "truth": label} for text, label in texts.items()])
    scores = json.loads(hartm("evaluate", folder, source, "--label-column", "truth", "--json").out)
    assert (scores["labelled"], scores["statuses"]) == (5, {"no_known_words": 1, "ok": 5})
    assert [level["accuracy"] for level in scores["levels"]] == [0.6, 0.6]
    assert scores["levels"][1]["confusion"] == {"007": {"L2T1": 2, "L2T5": 1, "none": 1}, "7": {"L2T4": 1}}
    printed = hartm("evaluate", folder, source, "--label-column", "truth").out
    assert "Level 1: 60.0%  by the best one-to-one matching" in printed
    lines = [line.split() for line in printed.splitlines()]
    grid = lines.index(["label", "right", "L1T1", "L1T2", "none"])
    assert lines[grid + 2 : grid + 4] == [["007", "50%", "2", "1", "1"], ["7", "100%", "0", "1", "0"]]
    assert "accuracy" not in hartm("evaluate", folder, source).out


def test_a_model_that_has_the_labels_as_a_modality_is_not_shown_them(tmp_path):
    model = hartm_spark.load(handmade.write(tmp_path / "model"))
    rows = [{"text": "zebra", "tags": tag} for tag in handmade.TAGS]
    assert all(model.label(rows)["status"] != "no_known_words")
    assert [level["accuracy"] for level in model.evaluate(rows, "tags")["levels"]] == [0, 0]


def test_many_labels_get_a_line_each_the_worst_first_and_stay_text(hartm, tmp_path):
    rows = [{"text": "tea", "truth": f"label {number} " + "long " * 20} for number in range(40)]
    rows += [{"text": "bus", "truth": "[red]\x1b[2J"}] * 5 + [{"text": "bus", "truth": ":smile:"}] * 4
    source = write_rows(tmp_path / "in.jsonl", rows)
    printed = hartm("evaluate", handmade.write(tmp_path / "model"), source, "--label-column", "truth").out
    lines = [line.split() for line in printed.splitlines() if "%  " in line and "Level" not in line]
    assert lines[0] == [":smile:", "4", "0%", "-", "[red]\\x1b[2J", "(4)"]
    assert len(lines) == 30
    assert max(len(" ".join(line)) for line in lines) < 80
    assert "30 of 42 labels" in printed
