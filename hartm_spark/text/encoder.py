"""A sentence encoder on ONNX Runtime: a string to a vector. It needs the `embeddings` extra."""

import base64
import os
import re
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from hartm_spark.errors import InputError
from hartm_spark.settings.encoder_files import EncoderFiles
from hartm_spark.text.encoder_options import FILES, WHOLE, Layer, Options, read_options
from hartm_spark.text.extras import optional

_NETWORKS = ("onnx/model.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"

_MOST_TOKENS = 512  # where the encoder's files give no limit
_CHARACTERS_PER_TOKEN = 32  # Generous. It only spares the tokeniser the rest of a very long text.
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_EXAMPLE = "Xenova/all-MiniLM-L6-v2"

Step = Callable[[np.ndarray], np.ndarray]
_POOLINGS: dict[str, Step] = {  # Each takes (tokens, dimensions).
    "cls": lambda states: states[0],
    "lasttoken": lambda states: states[-1],
    "max": lambda states: states.max(0),
    "mean": lambda states: states.mean(0),
    "mean_sqrt_len_tokens": lambda states: states.sum(0) / len(states) ** 0.5,
    "weightedmean": lambda states: np.average(states, 0, np.arange(1, len(states) + 1, dtype=np.float32)),
}
_ACTIVATIONS: dict[str, Step] = {"Identity": lambda x: x, "Tanh": np.tanh, "ReLU": lambda x: np.maximum(x, 0)}


class Encoder:
    """It gives the direction that sentence-transformers gives. Several threads may call it at once."""

    def __init__(self, files: EncoderFiles) -> None:
        onnxruntime = optional("onnxruntime", "embeddings")
        tokenizers = optional("tokenizers", "embeddings")
        session = onnxruntime.SessionOptions()
        session.intra_op_num_threads = 1  # The callers run one thread per core.
        # A network may name other files that hold its weights. A model's folder must not make us read any.
        session.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
        try:
            stored = Options.model_validate_json(files.options)
            tokenizer = tokenizers.Tokenizer.from_str(files.tokenizer.decode("utf-8-sig"))
            own_limit = tokenizer.truncation.max_length if tokenizer.truncation else _MOST_TOKENS
            self._most_tokens = stored.max_seq_length or own_limit
            tokenizer.padding = None
            tokenizer.truncation = tokenizers.Truncation(self._most_tokens, direction=stored.truncation_side)
            self._tokenizer = tokenizer.compile()
            self._session = onnxruntime.InferenceSession(files.network, session, ["CPUExecutionProvider"])
            self._inputs = [one.name for one in self._session.get_inputs()]
            self.options = _in_effect(stored, self._most_tokens, [one.name for one in self._session.get_outputs()])
            self._layers = [_step(layer) for layer in self.options.layers]
            self.dimensions = len(self._vector("a"))
        except Exception as error:  # Both libraries raise bare Exceptions.
            raise InputError(f"embedding_model: cannot run {files.name}: {_first_line(error)}") from None

    def __call__(self, text: str) -> np.ndarray:
        """The text's vector, (dimensions,). A blank text gets zeros.

        Each text is run alone. In a padded batch its last bits would depend on its neighbours, and so on partitioning.
        """
        return self._vector(text) if text.strip() else np.zeros(self.dimensions, np.float32)

    def _vector(self, text: str) -> np.ndarray:
        ids = np.array([self._tokenizer.encode(self._read_part(text)).ids], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vector = self._session.run(self.options.outputs, {name: feed[name] for name in self._inputs})[0][0]
        if vector.ndim > 1:
            vector = np.concatenate([_POOLINGS[mode](vector) for mode in self.options.pooling])
        for layer in self._layers:
            vector = layer(vector)
        return vector[: self.options.dimensions]

    def _read_part(self, text: str) -> str:
        text = self.options.prompt + text.lstrip()
        most = self._most_tokens * _CHARACTERS_PER_TOKEN
        part = text[:most] if self.options.truncation_side == "right" else text[-most:]
        part = part.encode(errors="replace").decode()  # JSON can spell half an emoji, which the tokeniser refuses.
        return part.lower() if self.options.lower_case else part


def _in_effect(options: Options, most_tokens: int, outputs: list[str]) -> Options:
    """The options with nothing left open, so that equal ones give equal vectors."""
    if not options.pools_prompt:
        raise ValueError("it leaves its prompt out of the pooling; encode the texts elsewhere, for embedding_column")
    output = next((name for name in options.outputs if name in outputs), outputs[0])
    pooling = options.pooling or ["cls" if options.pooling_mode_cls_token else "mean"]
    settled = {"max_seq_length": most_tokens, "outputs": [output], "pooling": pooling, "pooling_mode_cls_token": None}
    return options.model_copy(update=settled | ({"pooling": ["mean"], "layers": []} if output == WHOLE else {}))


def _step(layer: Layer) -> Step:
    if layer.kind == "Normalize":
        return lambda vector: vector / max(np.linalg.norm(vector), 1e-12)
    if not layer.weights or layer.activation not in _ACTIVATIONS:
        raise ValueError(f"its {layer.kind} layer is not in the ONNX file; export it with a {WHOLE} output")
    from safetensors.numpy import load

    arrays = load(base64.b64decode(layer.weights))
    weights = arrays["linear.weight"]
    bias = arrays.get("linear.bias", 0)
    activation = _ACTIVATIONS[layer.activation]
    # Not through BLAS, whose last bits may depend on its number of threads.
    return lambda vector: activation(np.einsum("oi,i->o", weights, vector) + bias)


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
        options = read_options(folder).model_dump_json(exclude_defaults=True)
        return EncoderFiles(_label(name), network.read_bytes(), (folder / _TOKENIZER).read_bytes(), options.encode())
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"embedding_model: cannot read {name}: {_first_line(error)}") from None


def _label(name: str) -> str:
    """What a model records of its encoder's name: a folder's path is private, so only its last part."""
    return name if _HUB_NAME.fullmatch(name) else Path(name).expanduser().resolve().name


def _downloaded(name: str) -> Path:
    if not _HUB_NAME.fullmatch(name):
        raise InputError(f"embedding_model: {name} is neither a folder nor a name like {_EXAMPLE}")
    hub = optional("huggingface_hub", "embeddings")
    try:
        return Path(hub.snapshot_download(name, allow_patterns=[*_NETWORKS, _TOKENIZER, *FILES]))
    except Exception as error:  # The hub's errors and those of its HTTP client share no other base.
        raise InputError(
            f"embedding_model: {name} is no folder and cannot be downloaded: {_first_line(error)}"
        ) from None


def _first_line(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"{first['loc'][0]} cannot be {first['input']!r}" if first["loc"] else first["msg"]
    return str(error).strip().partition("\n")[0]
