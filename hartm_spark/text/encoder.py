"""A sentence encoder on ONNX Runtime: a string to a vector. It needs the `embeddings` extra."""

import json
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from hartm_spark.errors import InputError

NETWORKS = ("onnx/model.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"
_LENGTH = "sentence_bert_config.json"
_POOLING = "1_Pooling/config.json"
FILES = (*NETWORKS, _TOKENIZER, _LENGTH, _POOLING)
"""All that is read of an encoder's folder. None of them holds Python code."""

_MOST_TOKENS = 512  # where the encoder's files give no limit
_CHARACTERS_PER_TOKEN = 32  # Generous. It only spares the tokeniser the rest of a very long text.
_NO_EXTRA = "embedding_model needs the embeddings extra: pip install 'hartm-spark[embeddings]'"


class Encoder:
    """A transformer in the layout of sentence-transformers. Several threads may call it at once."""

    def __init__(self, folder: Path) -> None:
        try:
            import onnxruntime
            import tokenizers
        except ImportError:
            raise InputError(_NO_EXTRA) from None
        network = next((folder / name for name in NETWORKS if (folder / name).is_file()), None)
        if network is None or not (folder / _TOKENIZER).is_file():
            raise InputError(f"embedding_model: {folder} must hold {_TOKENIZER}, and {' or '.join(NETWORKS)}")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # The callers run one thread per core.
        try:
            self._session = onnxruntime.InferenceSession(str(network), options, ["CPUExecutionProvider"])
            tokenizer = tokenizers.Tokenizer.from_file(str(folder / _TOKENIZER))
            own_limit = tokenizer.truncation.max_length if tokenizer.truncation else _MOST_TOKENS
            self._most_tokens = _config(folder / _LENGTH).get("max_seq_length") or own_limit
            tokenizer.padding = None
            tokenizer.truncation = tokenizers.Truncation(self._most_tokens)
            self._tokenizer = tokenizer.compile()
            self._first_token = bool(_config(folder / _POOLING).get("pooling_mode_cls_token"))
            self._inputs = [one.name for one in self._session.get_inputs()]
            self.dimensions = len(self._vector("a"))
        except Exception as error:  # Both libraries raise bare Exceptions.
            raise InputError(f"embedding_model: cannot run the encoder in {folder}: {error}") from None

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """Texts x dimensions. A blank text gets zeros.

        Each text is run alone. In a padded batch its last bits would depend on its neighbours, and so on partitioning.
        """
        vectors = np.zeros((len(texts), self.dimensions), np.float32)
        for row, text in enumerate(texts):
            if text.strip():
                vectors[row] = self._vector(text)
        return vectors

    def _vector(self, text: str) -> np.ndarray:
        start = text.lstrip()[: self._most_tokens * _CHARACTERS_PER_TOKEN]
        ids = np.array([self._tokenizer.encode(start).ids], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(None, {name: feed[name] for name in self._inputs})[0][0]
        if states.ndim == 1:  # The network pools its tokens itself.
            return states
        return states[0] if self._first_token else states.mean(0)


@lru_cache(maxsize=2)
def load_encoder(folder: str) -> Encoder:
    """One copy for each process."""
    return Encoder(Path(folder))


def _config(file: Path) -> dict[str, Any]:
    return json.loads(file.read_bytes()) if file.is_file() else {}
