"""A user's seeds, resolved against a collection: their words as rows of Φ, and their examples as counts."""

import logging
from collections import Counter
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import pyarrow as pa

from hartm_spark.corpus.census import Tallies
from hartm_spark.corpus.collection import Collection
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.errors import InputError, listing
from hartm_spark.model.edits import Binding
from hartm_spark.model.hierarchy import LevelState
from hartm_spark.settings import Seed, SeedPath, Settings, parse_settings
from hartm_spark.settings.training import topics_needed
from hartm_spark.training.taxonomy.examples import Examples, Marked, count_labels, find_examples, find_marked, label_key

log = logging.getLogger(__name__)

Term = tuple[int, ...]
"""Rows of Φ. A document uses the term if it has them all, which is how a phrase outside the vocabulary is found."""


@dataclass(frozen=True)
class Category:
    """One seeded topic. It has the terms and examples of its descendants as well as its own."""

    path: SeedPath
    terms: tuple[Term, ...]
    marked: Marked
    examples: Examples

    @property
    def name(self) -> str:
        return self.path[-1]

    @property
    def repeats_its_parent(self) -> bool:
        """A seed that several levels share gives a topic of ordinary size on each of the lower ones."""
        return self.path[-2:-1] == self.path[-1:]

    @property
    def rows(self) -> list[int]:
        return list(dict.fromkeys(row for term in self.terms for row in term))

    def binding(self, pipeline: Pipeline, above: LevelState | None) -> Binding:
        parents = [
            topic.id for topic in (above.subjects if above else ()) if topic.binding.seed == self.path[:-1] != ()
        ]
        tokens = pipeline.vocabulary["token"].take(pa.array(self.rows, pa.int64()))
        return Binding(tuple(parents), seed=self.path, seed_words=tuple(tokens.to_pylist()))


def categories_by_level(collection: Collection, pipeline: Pipeline, settings: Settings) -> list[list[Category]]:
    """The categories of each of the settings' levels."""
    levels = settings.seeds_by_level()
    seeds = {path: seed for level in levels for path, seed in level.items()}
    marked = find_marked(collection, seeds, settings.seed_column)
    examples = find_examples(collection, pipeline, marked, settings.seed)
    terms = {path: _own_terms(path, seed, pipeline) for path, seed in seeds.items()}

    def category(path: SeedPath) -> Category:
        family = [other for other in seeds if other[: len(path)] == path]
        own_terms = dict.fromkeys(term for member in family for term in terms[member])
        everyone = Marked.join([marked[member] for member in family])
        return Category(path, tuple(own_terms), everyone, Examples.join([examples[member] for member in family]))

    found = [[category(path) for path in level] for level in levels]
    if seeds and not any(one.terms or one.examples for level in found for one in level):
        path, seed = next(iter(seeds.items()))
        words = listing(seed.words or path[-1:])
        raise InputError(f"seeds.{'.'.join(path)}: none of its words is in the vocabulary ({words})")
    return found


def with_labels_as_seeds(collection: Tallies, settings: Settings) -> Settings:
    """With a `seed_column` and no seeds, each label is a seed of the top level. Letter case and spacing don't count."""
    if not settings.seed_column or any(settings.seeds_by_level()):
        return settings
    names: dict[str, str] = {}
    for label, _ in Counter(count_labels(collection, settings.seed_column)).most_common():
        names.setdefault(label_key(label), label.strip())
    seeds = {name: Seed() for name in sorted(names.values())}
    if not settings.levels:
        return settings.model_copy(update={"seeds": seeds})
    top = settings.levels[0]
    if len(seeds) > top.topics:
        raise InputError(f"seed_column: its {len(seeds)} labels do not fit a level of {top.topics} topics")
    return settings.model_copy(update={"levels": (top.model_copy(update={"seeds": seeds}), *settings.levels[1:])})


def with_room(settings: Settings, sizes: list[int]) -> Settings:
    """Settings with the levels that the data chose, enlarged where the seeds or the shape need more topics.

    Seeds that all have examples are taken to be the whole top level. A few examples can suggest a gap by chance, so
    free topics must be asked for.
    """
    seeded = settings.seeds_by_level()
    with_examples = {
        path[:1] for seeds in seeded for path, seed in seeds.items() if seed.documents or settings.seed_column
    }
    if len(with_examples) > 1 and with_examples == seeded[0].keys():
        sizes = [len(with_examples), *sizes[1:]]
    levels: list[dict[str, Any]] = []
    parents = 0
    for chosen, seeds in zip_longest(sizes, seeded):
        needed = topics_needed(seeds or (), parents, settings.min_children)
        # A level that the seeds have outgrown still divides its parents.
        parents = max(needed, chosen if chosen and chosen > parents else parents + 1 if seeds else 2 * parents)
        levels.append({"topics": parents, "seeds": {} if levels else settings.seeds})
    layers = {"levels": levels if any(seeded) else [level["topics"] for level in levels]}
    return parse_settings(settings.model_dump(exclude_unset=True), layers)


def _own_terms(path: SeedPath, seed: Seed, pipeline: Pipeline) -> list[Term]:
    if seed.words or seed.documents:
        terms = {word: _term(word, pipeline) for word in seed.words}
        if unknown := [word for word, term in terms.items() if not term]:
            log.warning("seeds.%s: not in the vocabulary: %s", ".".join(path), listing(unknown))
        return [term for term in terms.values() if term]
    # A bare name stands for each of its words. Headings are often plural where texts are not, or the reverse.
    words = _words(path[-1], pipeline)
    own = [word for word in words if word not in pipeline.stop_words]
    # `grammar.other_numbers` is too careful for this: it takes "CPUs" and "Wikis" for singulars.
    spellings = [" ".join(words), *own, *(word[:-1] if word.endswith("s") else f"{word}s" for word in own)]
    spellings = [one for one in (path[-1], *spellings) if pipeline.tokenize.normalize(one) not in pipeline.stop_words]
    rows = (pipeline.row_of(spelling, pipeline.main) for spelling in spellings)
    return [(row,) for row in dict.fromkeys(rows) if row is not None]


def _term(text: str, pipeline: Pipeline) -> Term:
    """The row of a word or phrase, or else the rows of all its words but the stop words. Empty if one is unknown."""
    words = _words(text, pipeline)
    for spelling in (text, " ".join(words)):
        if (row := pipeline.row_of(spelling, pipeline.main)) is not None:
            return (row,)
    rows = [pipeline.row_of(word, pipeline.main) for word in words if word not in pipeline.stop_words]
    known = tuple(row for row in rows if row is not None)
    return known if len(known) == len(rows) else ()


def _words(text: str, pipeline: Pipeline) -> list[str]:
    return pipeline.tokenize.terms([text])[0].split()
