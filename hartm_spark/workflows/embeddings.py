"""Decide which sentence encoder a run uses, and check that its documents have got vectors."""

import logging
from collections.abc import Sequence
from typing import Any

from hartm_spark.corpus.census import Census
from hartm_spark.errors import InputError
from hartm_spark.settings import Settings
from hartm_spark.settings.encoder_files import EncoderFiles
from hartm_spark.text.encoder import Encoder, find_encoder

log = logging.getLogger(__name__)


def with_encoder(settings: Settings, stored: Sequence[dict[str, Any]]) -> Settings:
    """The settings, with the encoder's files in place of its name.

    `stored` holds the reading settings of the run's model and prepared corpora. Vectors of two encoders cannot be
    compared, so all must have the same one.
    """
    encoders = [reading["embedding_model"] for reading in stored if reading.get("embedding_model")]
    chosen = settings.embedding_model
    if chosen and isinstance(chosen, str):
        chosen = _named(chosen, encoders)
        settings = settings.model_copy(update={"embedding_model": chosen})
    encoders += [chosen] if chosen else []
    for other in encoders[1:]:
        _check_same(encoders[0], other)
    return settings


def _named(name: str, stored: list[EncoderFiles]) -> EncoderFiles:
    """A file of settings that trained a model serves its later runs too, which go on with the model's own copy."""
    if copy := next((one for one in stored if one.name == name), None):
        return copy  # with no second download
    found = find_encoder(name)
    return next((one for one in stored if one.has_network_of(found)), found)


def _check_same(first: EncoderFiles, other: EncoderFiles) -> None:
    if other == first:
        return
    if not other.has_network_of(first):
        raise InputError(f"embedding_model: {other} differs from {first}, which made the stored vectors")
    if Encoder(other).options != Encoder(first).options:
        raise InputError(
            f"embedding_model: the corpus was prepared with another length limit or pooling of {other} than the stored "
            "vectors were",
            cure="give the documents themselves in its place",
        )


def check_wanted(settings: Settings, model_reading: dict[str, Any]) -> None:
    """Vectors mean nothing to a model that was trained without them."""
    if settings.embedded and not (model_reading.get("embedding_column") or model_reading.get("embedding_model")):
        raise InputError(
            "the model was trained without embeddings, so embedding_column and embedding_model do not apply"
        )


def check_vectors(settings: Settings, census: Census, has_model: bool) -> None:
    """A model can place a document by its words alone, but training that asks for vectors must get some."""
    missing = census.documents - census.empty - census.vectors
    if not settings.embedded or missing <= 0:
        return
    if census.vectors or has_model:
        log.warning("%s documents have no embedding, so only their words place them", f"{missing:,}")
    elif settings.embedding_model:
        raise InputError(
            "embedding_model needs running text", cure="give it to hartm prepare too, if you prepare a corpus"
        )
    else:
        raise InputError(f"embedding_column: no document has a vector in {settings.embedding_column!r}")
