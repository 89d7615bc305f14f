"""Importing BigARTM's models: files written here by its format, and by BigARTM itself where it is installed."""

import json
import os
import subprocess

import numpy as np
import pytest

import hartm_spark
from hartm_spark.inputs.formats.protobufs import decode
from tests.cli.helpers import vocabulary, write
from tests.planted import plant

KEYS = [("text", "oak"), ("tag", "oak"), ("text", "вяз"), ("tag", "elm")]
N_WT = np.array([[6, 0], [2, 2], [2, 4], [0, 6]], np.float32)
PHI = np.array([[0.75, 0], [1, 0.25], [0.25, 1], [0, 0.75]], np.float32)


def model_file(path, matrix):
    data = b"\0"
    for rows in ([0, 1], [2, 3]):
        chunk = decode("TopicModel", b"", "")
        chunk.topic_name.extend([b"topic_0", b"Trees"])
        for row in rows:
            chunk.class_id.append(KEYS[row][0].encode())
            chunk.token.append(KEYS[row][1].encode())
            chunk.topic_indices.add(value=np.flatnonzero(matrix[row]).tolist())
            chunk.token_weights.add(value=matrix[row][matrix[row] > 0].tolist())
        data += b"%d" % chunk.ByteSize() + chunk.SerializeToString()
    return write(path, data)


def test_a_dumped_model_keeps_its_phi_names_and_weights(hartm, tmp_path):
    model_file(tmp_path / "dump/p_wt.bin", PHI)
    n_wt = model_file(tmp_path / "dump/n_wt.bin", N_WT)
    write(tmp_path / "dump/parameters.json", json.dumps({"class_ids": {"text": 1, "tag": 2}, "num_document_passes": 1}))
    write(tmp_path / "dump/parameters.bin", b"not a pickle that could be opened")
    dictionary = write(
        tmp_path / "d.txt", "name: d num_items: 3\ntoken, class_id, value, tf, df\noak, text, 0.5, 7.0, 2.0\n"
    )
    hartm("from-bigartm", tmp_path / "dump", "--out", tmp_path / "model", "--dictionary", dictionary)
    model = hartm_spark.load(tmp_path / "model")
    assert (model.tokens(), model.levels[0].names[1]) == (["oak", "вяз"], "Trees")
    assert np.array_equal(model.levels[0].phi("tag"), PHI[[1, 3]])
    assert vocabulary(tmp_path / "model") == {
        ("text", "oak"): 7,
        ("text", "вяз"): 6,
        ("tag", "oak"): 2,
        ("tag", "elm"): 3,
    }
    assert model.transform([{"text": "oak", "tag": ["elm"]}])[0][0] == pytest.approx([1 / 3, 2 / 3])
    n_wt.write_bytes(n_wt.read_bytes()[:-3])
    assert "n_wt.bin is cut short" in hartm("from-bigartm", tmp_path / "dump", "--out", tmp_path / "other", code=2).err


TRAIN = """
import artm, json
batches = artm.BatchVectorizer(data_path="in.vw", data_format="vowpal_wabbit", target_folder="batches")
dictionary = artm.Dictionary()
dictionary.gather("batches")
dictionary.save("words.dict")
flat = artm.ARTM(5, dictionary=dictionary, class_ids={"text": 1.0, "tag": 3.0})
hierarchy = artm.hARTM(dictionary=dictionary)
found = []
for topics in (None, 3, 9):
    model = hierarchy.add_level(topics) if topics else flat
    model.initialize(dictionary)
    model.fit_offline(batches, 8)
    phi, theta = artm.ARTM.get_phi(model, class_ids=["text"]), artm.ARTM.transform(model, batches)
    found.append({"phi": {key[1]: row.tolist() for key, row in phi.iterrows()}, "theta": theta.T.values.tolist()})
flat.dump_artm_model("flat")
hierarchy.save("levels")
json.dump(found, open("found.json", "w"))
"""


@pytest.mark.skipif("BIGARTM_PYTHON" not in os.environ, reason="set BIGARTM_PYTHON to a Python that has BigARTM")
def test_models_saved_by_bigartm_have_the_same_phi_and_theta(hartm, tmp_path):
    rows = [row | {"tag": [row["tags"][0][-1]]} for row in plant(documents=300).rows()]
    write(tmp_path / "in.vw", "".join(f"{row['id']} |text {row['text']} |tag {row['tag'][0]}\n" for row in rows))
    (tmp_path / "levels").mkdir()
    subprocess.run([os.environ["BIGARTM_PYTHON"], "-c", TRAIN], cwd=tmp_path, check=True)
    expected = iter(json.loads((tmp_path / "found.json").read_text()))
    for name in ("flat", "levels"):
        hartm(
            "from-bigartm",
            tmp_path / name,
            "--out",
            tmp_path / f"{name}-model",
            "--dictionary",
            tmp_path / "words.dict",
        )
        model = hartm_spark.load(tmp_path / f"{name}-model")
        assert sum(vocabulary(tmp_path / f"{name}-model").values()) == 300 * 61
        for level, theta in zip(model.levels, model.transform(rows), strict=True):
            theirs = next(expected)
            assert np.array_equal(level.phi(), np.array([theirs["phi"][token] for token in model.tokens()], np.float32))
            np.testing.assert_allclose(theta, theirs["theta"], atol=0.001)
