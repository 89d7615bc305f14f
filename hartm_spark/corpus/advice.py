"""Warnings about a collection's text, each with the setting that cures it."""

from collections.abc import Iterator

from hartm_spark.corpus.census import Census
from hartm_spark.errors import Message, Option, Words
from hartm_spark.settings import Settings
from hartm_spark.text.segmenters import UNSPACED
from hartm_spark.text.tokens import MAIN

_UNSPACED_SHARE = 0.01  # characters per token; a quoted name here and there stays under it
_LONG_DOCUMENT = 5000  # words
_DOCUMENTS_PER_TOPIC = 20  # enough that a topic is a subject, and not its documents
_USUAL_TOPICS = 50  # taken when the sizes are yet to be chosen
_FEWEST_PER_TOPIC = 5  # documents


def unspaced_scripts(census: Census, settings: Settings) -> Iterator[Words]:
    """In a script without spaces whole clauses come out as tokens, and nearly all are too rare to keep."""
    for script, characters in sorted(census.unspaced.items()):
        segmenters = UNSPACED[script][2]
        is_taken_up = bool(segmenters) and set(segmenters) <= set(settings.segmenters_in_use)
        if characters < _UNSPACED_SHARE * census.entries or settings.segmenter in segmenters or is_taken_up:
            continue
        if segmenters:
            first, *others = (Option("segmenter", name) for name in segmenters)
            others_too = [Message(" or ", other) for other in others]
            yield Message(f"the text holds {script}, which needs a segmenter: ", first, *others_too, ".")
        else:
            yield (
                f"the text holds {script}, which puts no spaces between words, and there is no segmenter for it. "
                "Cut it into words first, and give them with spaces or as lists of tokens."
            )


def long_documents(census: Census, settings: Settings) -> Iterator[Words]:
    """Topics come from words that meet in a document, and in a few books nearly all words meet."""
    if MAIN not in census.texts or settings.passage_length:
        return
    length = census.tokens[MAIN] / max(census.documents - census.empty, 1)
    topics = max((level.topics for level in settings.levels), default=_USUAL_TOPICS)
    if length >= _LONG_DOCUMENT and census.documents < _DOCUMENTS_PER_TOPIC * max(topics, _USUAL_TOPICS):
        yield Message(
            f"the {census.documents:,} documents have {length:,.0f} words on average, so topics will describe single "
            "documents, not subjects. Cut them into passages with ",
            Option("passage_length", 300),
            ".",
        )


def too_many_topics(census: Census, topics: int) -> Iterator[Words]:
    """With a few documents each, topics learn those by heart, and say little about new ones."""
    documents = census.documents - census.empty
    if topics > 2 * _USUAL_TOPICS and documents < _FEWEST_PER_TOPIC * topics:
        yield Message(
            f"{topics:,} topics for {documents:,} documents will describe single documents, not subjects. "
            f"Ask for about {max(documents // _DOCUMENTS_PER_TOPIC, 2):,} in ",
            Option("levels"),
            ".",
        )
