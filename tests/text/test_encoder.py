import json

import numpy as np
import onnx
import pytest

from hartm_spark.errors import InputError
from hartm_spark.text.encoder import Encoder, find_encoder
from tests.tiny_encoder import write_encoder

WORDS = dict(zip(("cat", "dog", "fish"), np.eye(3), strict=True))


@pytest.fixture
def folder(tmp_path):
    return write_encoder(tmp_path / "encoder", WORDS, most_tokens=4)


def test_a_text_is_the_mean_of_its_first_tokens(folder):
    encode = Encoder(find_encoder(str(folder)))
    assert encode("cat cat cat dog fish fish").tolist() == [0.75, 0.25, 0]
    assert encode(" \n").tolist() == [0, 0, 0]
    assert encode("dog \ud83d").tolist() == [0, 0.5, 0]


def test_an_encoder_may_ask_for_its_first_token(folder):
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text(json.dumps({"pooling_mode_cls_token": True}))
    assert Encoder(find_encoder(str(folder)))("dog cat").tolist() == [0, 1, 0]


def test_what_is_no_encoder_is_refused_by_name(folder, tmp_path):
    with pytest.raises(InputError, match="neither a folder nor a name like"):
        find_encoder(str(tmp_path / "nowhere"))
    with pytest.raises(InputError, match=r"must hold tokenizer\.json, and onnx/model\.onnx or model\.onnx"):
        find_encoder(str(tmp_path))
    (folder / "model.onnx").write_bytes(b"version https://git-lfs")
    with pytest.raises(InputError, match="cannot run encoder"):
        Encoder(find_encoder(str(folder)))


def test_a_network_cannot_read_other_files(folder, monkeypatch):
    network = str(folder / "model.onnx")
    onnx.save(onnx.load(network), network, save_as_external_data=True, location="weights", size_threshold=0)
    monkeypatch.chdir(folder)
    with pytest.raises(InputError, match="cannot run encoder"):
        Encoder(find_encoder(str(folder)))
