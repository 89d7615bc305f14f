"""Decide which sentence encoder a run uses and on how many documents, and check that they have got vectors."""

import logging
from collections.abc import Sequence
from functools import partial
from typing import Any

from hartm_spark.corpus.census import Census
from hartm_spark.engines.base import Documents
from hartm_spark.errors import InputError, Message, Option
from hartm_spark.inputs.values.embeddings import with_vectors
from hartm_spark.settings import Settings
from hartm_spark.settings.encoder_files import WAITING, EncoderFiles
from hartm_spark.storage.prepared import Prepared
from hartm_spark.text.encoder import Encoder, find_encoder
from hartm_spark.training.encoder_sample import learn_word_vectors, sample_size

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


def for_readers(settings: Settings, command: str, has_model: bool, corpora: Sequence[Prepared]) -> Settings:
    """The settings with which to read. Where the encoder may read a sample, the texts wait for `embedded`.

    A corpus is encoded whole unless the user asks, since it may later be joined with others.
    """
    encoder = settings.embedding_model
    is_fresh = not (has_model or corpora)
    if not isinstance(encoder, EncoderFiles):
        if is_fresh and isinstance(settings.embedding_sample, int):
            raise InputError(Message(Option("embedding_sample"), " needs ", Option("embedding_model")))
        return settings
    _check_sampled_alike(settings, encoder, has_model, corpora)
    if encoder.words:  # An update's texts may have new words.
        waits = command == "update" and not corpora
    else:
        usual = "all" if command == "prepare" or settings.embedding_column else None
        waits = is_fresh and (settings.embedding_sample or usual) != "all"
    if encoder.words and not waits:
        log.info("Vectors come from the words that the encoder's stored sample had")
    elif isinstance(settings.embedding_sample, int) and not waits:
        log.info("%s is not used, since the encoder read all the stored documents", Option("embedding_sample"))
    return settings.model_copy(update={"embedding_model": WAITING}) if waits else settings


def embedded(
    documents: Documents, settings: Settings, read_with: Settings, prepared: bool
) -> tuple[Documents, Settings]:
    """The documents with their final vectors, and the settings that give later documents theirs in the same way."""
    encoder = settings.embedding_model
    if not isinstance(encoder, EncoderFiles):
        return documents, settings
    if read_with.embedding_model == WAITING:
        filled = documents.census.documents - documents.census.empty
        size = sample_size(filled, settings)
        log.info("The encoder reads %s of %s documents (%s)", f"{size:,}", f"{filled:,}", Option("embedding_sample"))
        if (size < filled or encoder.words) and (found := learn_word_vectors(documents, encoder, size)):
            encoder = encoder.with_words(found.to_bytes())
    elif not (prepared and encoder.words):  # A corpus's own vectors would be unlike the model's.
        return documents, settings
    documents = documents.mapped_once(partial(with_vectors, encoder=encoder))
    return documents, settings.model_copy(update={"embedding_model": encoder})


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


def _check_sampled_alike(
    settings: Settings, encoder: EncoderFiles, has_model: bool, corpora: Sequence[Prepared]
) -> None:
    """Vectors that come from words lie closer together than the encoder's own, so the two kinds must not mix."""
    every = Option("embedding_sample", "all")
    stored = {one.folder: own.words for one in corpora if (own := one.manifest.reading.get("embedding_model"))}
    sampled = next((folder for folder, words in stored.items() if words), None)
    if sampled and (not encoder.words or (not has_model and len(set(stored.values())) > 1)):
        others = "the model's" if has_model else "another corpus's"
        unlike = f"the encoder read only a sample of {sampled}, so its vectors are unlike {others}"
        raise InputError(unlike, cure=Message("give the texts themselves, or prepare them with ", every))
    if encoder.words and (settings.embedding_sample == "all" or settings.embedding_column):
        asked = Option("embedding_column") if settings.embedding_column else every
        cause = Message("the encoder read only a sample of the stored documents, so ", asked, " does not apply")
        raise InputError(cause, cure=Message("leave it out, or start again from the texts with ", every))


def check_wanted(settings: Settings, model_reading: dict[str, Any]) -> None:
    """Vectors mean nothing to a model that was trained without them."""
    if settings.embedded and not (model_reading.get("embedding_column") or model_reading.get("embedding_model")):
        raise InputError(
            "the model was trained without embeddings, so embedding_column and embedding_model do not apply"
        )


def check_vectors(settings: Settings, census: Census, has_model: bool) -> None:
    """A model can place a document by its words alone, but training that asks for vectors must get some."""
    missing = census.documents - census.empty - census.vectors
    is_sampled = isinstance(settings.embedding_model, EncoderFiles) and settings.embedding_model.words
    if not settings.embedded or missing <= 0 or is_sampled:  # Some texts have no word of the sample.
        return
    if census.vectors or has_model:
        log.warning("%s documents have no embedding, so only their words place them", f"{missing:,}")
    elif settings.embedding_model:
        raise InputError(
            "embedding_model needs running text", cure="give it to hartm prepare too, if you prepare a corpus"
        )
    else:
        raise InputError(f"embedding_column: no document has a vector in {settings.embedding_column!r}")
