"""The copy of its sentence encoder that a model or a prepared corpus holds, so that it needs no other file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from hartm_spark.errors import InputError
from hartm_spark.settings.encoder_files import EncoderFiles
from hartm_spark.text.word_vectors import load_word_vectors

_KEY = "embedding_model"
_FILES = ("parameters/encoder.onnx", "parameters/encoder-tokenizer.json", "parameters/encoder-options.json")
_WORDS = "parameters/encoder-words.npy"


def write_encoder(reading: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Write the encoder of these reading settings, if they have one. Returns them as the manifest stores them."""
    if not (encoder := reading.get(_KEY)):
        return reading
    (folder / "parameters").mkdir(exist_ok=True)
    for name, data in zip(_FILES, (encoder.network, encoder.tokenizer, encoder.options), strict=True):
        (folder / name).write_bytes(data)
    if encoder.words:
        (folder / _WORDS).write_bytes(encoder.words)
    return reading | {_KEY: encoder.name}


def read_encoder(reading: dict[str, Any], read: Callable[[str], bytes], shown: object) -> dict[str, Any]:
    """The reverse. The stored name is never looked up, so a folder cannot cause a download or name another file."""
    if not (name := reading.get(_KEY)):
        return reading
    try:
        return reading | {_KEY: EncoderFiles(name, *map(read, _FILES)).with_words(_words(read))}
    except (OSError, ValueError) as error:
        raise InputError(f"{shown} is damaged: its copy of the encoder cannot be read ({error})") from None


def _words(read: Callable[[str], bytes]) -> bytes:
    try:
        words = read(_WORDS)
    except FileNotFoundError:  # The encoder has read every document.
        return b""
    load_word_vectors(words)
    return words
