"""Tell topics that are about a way of writing from those that are about a subject."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from hartm_spark.analysis.naming import candidates
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.em.topic_words import each_head
from hartm_spark.errors import Message, Option, Words, listing
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.text.languages import filler_words

_WORDS = 12  # of each topic, that are looked at
_STYLE_WORDS = 8  # With so many of those that say nothing, a topic is about a style.
_TEMPLATE_WORDS = 6  # With half of them always together, it is about a template.
_NAMED = 8  # topics in one warning
_ONCE = 1.25  # the most repeats in a document, on average, of a template's word
_ALWAYS = 0.8  # A word that stands in one phrase so often has no use outside it.


def style_warnings(model: Hierarchy) -> Iterator[Words]:
    pipeline = model.pipeline
    if not pipeline.running_text:
        return
    tokens = pipeline.tokens(pipeline.main).to_pylist()
    is_phrase = np.array([" " in token for token in tokens])
    empty_words = filler_words().union(pipeline.weak_words)
    styles = {}
    templates = {}
    for level in model.levels:
        heads = each_head(level.inference.phi, pipeline.main.rows, len(level.psi))
        for topic, (head_rows, head) in zip(level.subjects, heads, strict=True):
            likely = candidates(head)
            likely = likely[np.argsort(-head[likely], kind="stable")]
            rows = head_rows[likely]
            values = dict(zip(rows.tolist(), head[likely].tolist(), strict=True))
            words = rows[~is_phrase[rows]][:_WORDS].tolist()
            phrases = {tokens[row]: values[row] for row in rows[is_phrase[rows]].tolist()}
            shown = topic.top[pipeline.main.name][:_WORDS]
            if _is_template({tokens[row]: row for row in words}, phrases, values, pipeline):
                templates[topic.id] = shown
            elif sum(not empty_words.isdisjoint(token.split(" ")) for token in shown) >= _STYLE_WORDS:
                styles[topic.id] = shown
    # Where half the topics are fixed sentences, as in forms and logs, those are the subjects.
    if 0 < 2 * len(templates) < len(model.subject_ids):
        keeps_repeats = pipeline.tokenizer > 1 and model.reading.get("drop_boilerplate") is False
        cure = (
            Message("leave ", Option("drop_boilerplate"), " on")
            if keeps_repeats
            else Message("put its words or phrases in ", Option("stop_words"))
        )
        found = f"topics about a template or a signature: {_described(templates)}."
        yield Message(found, " If that is no subject, ", cure, ".")
    if styles:
        yield Message(
            f"topics about a style of writing, not a subject: {_described(styles)}. ",
            Message("Let a background topic take such words with ", Option("background_topics", 1)),
            Message(", put them in ", Option("stop_words"), ", or hide the topics with hartm edit."),
        )


def _is_template(
    words: dict[str, int], phrases: dict[str, float], values: dict[int, float], pipeline: Pipeline
) -> bool:
    """A template's words come once in a document, and together: always in one phrase, or in the same documents."""
    count = pipeline.vocabulary["count"].to_numpy()
    documents = pipeline.vocabulary["documents"].to_numpy()
    once = {word: row for word, row in words.items() if count[row] <= _ONCE * documents[row] and documents[row] >= 10}
    bound = {
        word
        for phrase, probability in phrases.items()
        for word in phrase.split(" ")
        if word in once and probability >= _ALWAYS * values[once[word]]
    }
    together = max(Counter(documents[row] for row in once.values()).values(), default=0)
    return max(len(bound), together) >= _TEMPLATE_WORDS


def _described(topics: dict[str, list[str]]) -> str:
    return listing((f"{topic} ({', '.join(words[:3])})" for topic, words in topics.items()), _NAMED)
