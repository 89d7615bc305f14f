"""A sentence encoder on ONNX Runtime: a string to a vector. It needs the `embeddings` extra."""

import json
import os
import re
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from hartm_spark.errors import InputError
from hartm_spark.settings.encoder_files import EncoderFiles

# The files that are read, in the layout of sentence-transformers. None of them holds Python code.
_NETWORKS = ("onnx/model.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"
_OPTIONS = {"max_seq_length": "sentence_bert_config.json", "pooling_mode_cls_token": "1_Pooling/config.json"}

_MOST_TOKENS = 512  # where the encoder's files give no limit
_CHARACTERS_PER_TOKEN = 32  # Generous. It only spares the tokeniser the rest of a very long text.
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_EXAMPLE = "Xenova/all-MiniLM-L6-v2"
_NO_EXTRA = "embedding_model needs the embeddings extra: pip install 'hartm-spark[embeddings]'"


class Encoder:
    """Several threads may call it at once."""

    def __init__(self, files: EncoderFiles) -> None:
        try:
            import onnxruntime
            import tokenizers
        except ImportError:
            raise InputError(_NO_EXTRA) from None
        session = onnxruntime.SessionOptions()
        session.intra_op_num_threads = 1  # The callers run one thread per core.
        # A network may name other files that hold its weights. A model's folder must not make us read any.
        session.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
        try:
            options = json.loads(files.options)
            self._first_token = bool(options.get("pooling_mode_cls_token"))
            tokenizer = tokenizers.Tokenizer.from_str(files.tokenizer.decode("utf-8-sig"))
            own_limit = tokenizer.truncation.max_length if tokenizer.truncation else _MOST_TOKENS
            self._most_tokens = options.get("max_seq_length") or own_limit
            tokenizer.padding = None
            tokenizer.truncation = tokenizers.Truncation(self._most_tokens)
            self._tokenizer = tokenizer.compile()
            self._session = onnxruntime.InferenceSession(files.network, session, ["CPUExecutionProvider"])
            self._inputs = [one.name for one in self._session.get_inputs()]
            self.dimensions = len(self._vector("a"))
        except Exception as error:  # Both libraries raise bare Exceptions.
            raise InputError(f"embedding_model: cannot run {files.name}: {_first_line(error)}") from None

    def __call__(self, text: str) -> np.ndarray:
        """The text's vector, (dimensions,). A blank text gets zeros.

        Each text is run alone. In a padded batch its last bits would depend on its neighbours, and so on partitioning.
        """
        return self._vector(text) if text.strip() else np.zeros(self.dimensions, np.float32)

    def _vector(self, text: str) -> np.ndarray:
        start = text.lstrip()[: self._most_tokens * _CHARACTERS_PER_TOKEN]
        start = start.encode(errors="replace").decode()  # JSON can spell half an emoji, which the tokeniser refuses.
        ids = np.array([self._tokenizer.encode(start).ids], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(None, {name: feed[name] for name in self._inputs})[0][0]
        if states.ndim == 1:  # The network pools its tokens itself.
            return states
        return states[0] if self._first_token else states.mean(0)


@lru_cache(maxsize=1)
def load_encoder(files: EncoderFiles) -> Encoder:
    """One copy for each process."""
    return Encoder(files)


def find_encoder(name: str) -> EncoderFiles:
    """The encoder in a local folder, or else the one of that name on the Hugging Face Hub, which is downloaded."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        folder = _downloaded(name)
    network = next((folder / file for file in _NETWORKS if (folder / file).is_file()), None)
    if network is None or not (folder / _TOKENIZER).is_file():
        raise InputError(
            f"embedding_model: {name} must hold {_TOKENIZER}, and {' or '.join(_NETWORKS)}, as {_EXAMPLE} does"
        )
    try:
        options = json.dumps({key: _option(folder / file, key) for key, file in _OPTIONS.items()})
        return EncoderFiles(_label(name), network.read_bytes(), (folder / _TOKENIZER).read_bytes(), options.encode())
    except (OSError, ValueError, AttributeError) as error:
        raise InputError(f"embedding_model: cannot read {name}: {error}") from None


def _label(name: str) -> str:
    """What a model records of its encoder's name: a folder's path is private, so only its last part."""
    return name if _HUB_NAME.fullmatch(name) else Path(name).expanduser().resolve().name


def _downloaded(name: str) -> Path:
    if not _HUB_NAME.fullmatch(name):
        raise InputError(f"embedding_model: {name} is neither a folder nor a name like {_EXAMPLE}")
    try:
        from huggingface_hub import snapshot_download
    except ImportError:
        raise InputError(_NO_EXTRA) from None
    try:
        return Path(snapshot_download(name, allow_patterns=[*_NETWORKS, _TOKENIZER, *_OPTIONS.values()]))
    except Exception as error:  # The hub's errors and those of its HTTP client share no other base.
        raise InputError(
            f"embedding_model: {name} is no folder and cannot be downloaded: {_first_line(error)}"
        ) from None


def _option(file: Path, key: str) -> Any:
    return json.loads(file.read_bytes()).get(key) if file.is_file() else None


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
