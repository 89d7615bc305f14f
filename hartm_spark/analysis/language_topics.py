"""Find the topics that only a language holds together."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial

from hartm_spark.analysis.documents.judging import paths_of
from hartm_spark.analysis.documents.labelling import for_inference, languages_of
from hartm_spark.corpus import pool
from hartm_spark.corpus.collection import ParsedCollection
from hartm_spark.errors import Message, Option, Words
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.text.tokens import TokenBatch
from hartm_spark.tree.sorting import encoded

_SAMPLE = 20_000  # documents
_LEAST = 10  # documents of a language
_MOST = 0.8  # of a language's documents are in such a topic, and of the topic's documents in that language


def language_warnings(model: Hierarchy, collection: ParsedCollection) -> Iterator[Words]:
    """Languages share few words, so a topic may gather a small one whatever its documents are about."""
    if len(model.pipeline.spoken.languages) < 2:
        return
    share = min(_SAMPLE / collection.census.documents, 1)
    count = partial(_count, for_inference(model), share)
    counts = sum(collection.for_sample(share).gather(count, 1), Counter[tuple[str, int, int]]())
    by_language, by_topic = Counter[tuple[str, int]](), Counter[tuple[int, int]]()
    for (language, depth, column), documents in counts.items():
        by_language[language, depth] += documents
        by_topic[depth, column] += documents
    wholes = defaultdict(list)  # by topic, the languages of which it has nearly all documents
    for (language, depth, column), documents in sorted(counts.items()):
        if language and documents >= max(_LEAST, _MOST * by_language[language, depth]):
            wholes[depth, column].append(language)
    held = [
        f"{model.levels[depth].subjects[column].id} has nearly all documents in {' and '.join(languages)}"
        for (depth, column), languages in sorted(wholes.items())
        if len(model.levels[depth].subjects) > 1
        and sum(counts[language, depth, column] for language in languages) >= _MOST * by_topic[depth, column]
    ]
    if held:
        yield Message(
            f"topics that only a language may hold together: {', '.join(held)}. ",
            Message("To tell subjects apart within a language, ask for more in ", Option("levels"), "; "),
            Message("to join them across languages, give a multilingual ", Option("embedding_model"), "."),
        )


def _count(model: Hierarchy, share: float, batch: TokenBatch) -> Counter[tuple[str, int, int]]:
    """Documents by language, depth and their topic's column there."""
    if not (batch := batch.take(pool.draws(batch) < share)):
        return Counter()
    paths, known = paths_of(model, encoded(model, batch))
    languages = languages_of(model.pipeline, batch).fill_null("").filter(known).to_pylist()
    rows = zip(languages, paths[known].tolist(), strict=True)
    return Counter((language, depth, column) for language, path in rows for depth, column in enumerate(path))
