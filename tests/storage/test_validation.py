"""A stored folder is data: an edited one runs no code, names no outside file, and reaches no kernel unchecked."""

import hashlib
import json

import numpy as np
import pytest

import hartm_spark
from hartm_spark import InputError
from tests.cli.helpers import manifest, write
from tests.workflows.helpers import planted_rows, write_rows


@pytest.fixture(scope="module")
def fitted():
    return hartm_spark.fit(planted_rows()[:100], [2, 4], passes=1)


@pytest.fixture
def model(fitted, tmp_path):
    fitted.save(tmp_path / "model")
    return tmp_path / "model"


def edit(file, change):
    found = json.loads(file.read_text())
    change(found)
    file.write_text(json.dumps(found))


@pytest.mark.parametrize("stored", ["model/model.json", "corpus/_corpus.json"])
def test_a_folder_cannot_name_code_to_run(hartm, model, tmp_path, monkeypatch, stored):
    monkeypatch.syspath_prepend(tmp_path)
    write(tmp_path / "planted_code.py", f"open({str(tmp_path / 'ran')!r}, 'w')")
    hartm("prepare", write_rows(tmp_path / "in.jsonl", planted_rows()[100:150]), "--out", tmp_path / "corpus")
    rule = {"kind": "custom", "python": "planted_code:Rule", "share": 0.1}
    edit(tmp_path / stored, lambda found: found["reading"].update(regularizers=[rule]))
    said = hartm("update", model, tmp_path / "corpus", "--out", tmp_path / "new", code=2).err
    assert "may not set regularizers" in said
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda found: found["reading"].update(vocabulary_file="words.txt"), "may not set vocabulary_file"),
        (lambda found: found["reading"].update(segmenter="os"), "segmenter"),
        (lambda found: found["checksums"].update({"../outside.json": "0"}), "checksums"),
        (lambda found: found["checksums"].update({"/outside.json": "0"}), "checksums"),
        (lambda found: found["levels"][0]["topic_ids"].append("<img src=x>"), "topic_ids"),
        (lambda found: found["levels"][1]["topic_ids"].pop(), "do not fit together"),
        (lambda found: found["levels"].pop(0), "do not fit together"),
        (lambda found: found["levels"][0].update(document_passes=-1), "document_passes"),
        (lambda found: found["modalities"][0].update(stop=10**6), "do not fit together"),
        (lambda found: found["modalities"][0].update(start=1), "rows"),
        (lambda found: found["settings"].update(levels=7), "levels"),
        (lambda found: found.update(warnings=7), "warnings"),
        (lambda found: found.pop("reading"), "reading"),
    ],
)
def test_an_edited_manifest_is_refused_by_name(model, change, said):
    edit(model / "model.json", change)
    with pytest.raises(InputError, match=f"damaged.*{said}"):
        hartm_spark.load(model)


@pytest.mark.parametrize("change", [lambda phi: phi[:5], lambda phi: phi.astype(int), lambda phi: phi.astype(object)])
def test_an_array_is_checked_even_if_its_checksum_is_right(model, change):
    name = "parameters/level-1-phi.npy"
    np.save(model / name, change(np.load(model / name)))
    checksums = manifest(model)["checksums"] | {name: hashlib.sha256((model / name).read_bytes()).hexdigest()}
    edit(model / "model.json", lambda found: found.update(checksums=checksums))
    with pytest.raises(InputError, match="damaged"):
        hartm_spark.load(model)
