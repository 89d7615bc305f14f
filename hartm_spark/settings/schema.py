"""The keys of a whole run. Each default stands once, here or in training.py; docs/settings.md explains the keys."""
# ruff: noqa: RUF012
# pydantic copies a field's default, so it may be mutable.

import codecs
import os
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, InstanceOf, PlainSerializer, field_validator, model_validator

from hartm_spark.settings.encoder_files import EncoderFiles
from hartm_spark.settings.installed import Segmenter, installed_segmenters
from hartm_spark.settings.training import LevelSettings, Seed, SeedPath, Strength, Training
from hartm_spark.settings.values import Amount, Count, Names, Share, Strict, as_list, shorthand

MAX_WEIGHT = 1e6

Format = Literal[
    "jsonl", "json", "csv", "tsv", "excel", "parquet", "arrow", "vw", "lines", "text", "mallet", "wikiextractor", "wos",
    "pubmed", "ris", "uci", "mm", "bigartm", "table", "mail", "slack", "telegram", "whatsapp", "pdf", "docx",
    "subtitles", "bibtex",
]  # fmt: skip


def _as_text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _as_sample(value: Any) -> Any:
    if value in (None, "all") or (str(value).isdecimal() and int(value) >= 100):
        return value
    raise ValueError("it is a number of documents, from 100, or all")


# A user gives a name or a folder. A workflow puts the encoder's files in its place before it reads.
Encoder = Annotated[
    str | InstanceOf[EncoderFiles],
    BeforeValidator(_as_text),
    PlainSerializer(str, when_used="json"),
]


class Limits(Strict):
    """Which tokens of one modality enter the vocabulary. None leaves the choice to the collection."""

    min_df: Count | None = None
    max_df: Share | None = None
    max_words: Count | None = None


class ModalitySettings(Limits):
    weight: Annotated[float, Field(ge=0, le=1e6)] | None = None
    coefficient: Annotated[float, Field(ge=0, le=1e6)] | None = None
    separator: str | None = None
    language: Names = ()  # With one, the column is running text.

    @property
    def share(self) -> float:
        return self.weight if self.weight is not None else 1.0 if self.language else 0.05


class Settings(Training, Limits):
    # Reading
    format: Format | None = None
    encoding: str = "utf-8"
    quoting: bool = True
    header: bool = True
    id_column: str | None = None
    text_column: Annotated[Names, Field(min_length=1)] = ("text",)
    title_column: str | None = None
    count_titles: bool = True
    date_column: str | None = None
    date_format: str | None = None
    weight_column: str | None = None
    embedding_column: str | None = None
    embedding_model: Encoder | None = None
    embedding_sample: Annotated[int | Literal["all"] | None, BeforeValidator(_as_sample)] = None
    input_weights: Annotated[tuple[Annotated[float, Field(ge=0, le=MAX_WEIGHT)], ...], BeforeValidator(as_list)] = ()
    keep_columns: Names = ()
    keep_text: bool | Literal["full"] = True
    modalities: dict[str, Annotated[ModalitySettings, shorthand("weight")]] = {}
    vocabulary_file: str | None = None
    segmenter: Segmenter | None = None
    segmenters: tuple[Segmenter, ...] = Field(default_factory=installed_segmenters)  # Stored, as `tokenizer` is.
    tokenizer: Annotated[int, Field(ge=1, le=3)] = 3  # Only a stored model or corpus sets it.
    bad_records: Literal["stop", "skip"] = "stop"
    # From tokens to words
    language: Names | None = None
    stop_words: Names = ()
    lemmatize: bool = False
    phrases: bool = True
    drop_boilerplate: bool = True
    passage_length: Annotated[int, Field(ge=10, le=10**6)] | None = None
    repeat_limit: Amount = 30
    local_weight: Literal["frequency", "binary", "sqrt", "log", "max"] | None = None
    global_weight: Literal["none", "l2", "gfidf", "idf", "entropy"] | None = None
    # The run
    model: Literal["hartm", "plsa", "lda", "pachinko", "lsi"] = "hartm"
    levels: Annotated[tuple[Annotated[LevelSettings, shorthand("topics")], ...], BeforeValidator(as_list)] = ()
    seed_column: str | None = None
    holdout: Annotated[float, Field(ge=0, le=0.5)] | None = None
    keep_years: Annotated[float, Field(ge=1 / 12, le=10_000)] | None = None
    report_title: str | None = None
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 1
    engine: Literal["auto", "memory", "spark"] = "auto"
    device: Literal["cpu", "cuda"] = "cpu"
    partitions: Annotated[int, Field(ge=1, le=100_000)] | None = None
    scratch: Annotated[str, BeforeValidator(_as_text), Field(min_length=1)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _keeps_the_seed_column(cls, given: Any) -> Any:
        """Training reads the labels from the columns that documents carry."""
        if isinstance(given, dict) and isinstance(column := given.get("seed_column"), str):
            kept = as_list(given.get("keep_columns") or ())
            return given if column in kept else given | {"keep_columns": [*kept, column]}
        return given

    @field_validator("encoding")
    @classmethod
    def _is_a_text_encoding(cls, name: str) -> str:
        try:
            "".encode(name)
        except LookupError:
            raise ValueError("Python knows no such text encoding") from None
        return codecs.lookup(name).name

    def seeds_by_level(self) -> list[dict[SeedPath, Seed]]:
        """Each level's seeds: the children of those above, and then its own. A repeated seed is under its namesake."""
        own = [self.resolve(level).seeds for level in self.levels] or [self.seeds]
        levels: list[dict[SeedPath, Seed]] = []
        above: dict[SeedPath, Seed] = {}
        while own or any(seed.children for seed in above.values()):
            seeds = {(*path, name): child for path, seed in above.items() for name, child in seed.children.items()}
            namesakes = {path[-1]: path for path in above}
            for name, seed in (own.pop(0) if own else {}).items():
                seeds[*namesakes.get(name, ()), name] = seed
            levels.append(above := seeds)
        return levels

    @property
    def embedded(self) -> bool:
        """Whether documents get vectors from outside: from a column, an encoder, or the encoder for empty cells."""
        return bool(self.embedding_column or self.embedding_model)

    @property
    def runs_encoder(self) -> bool:
        """Whether reading may take the encoder's time. Where words stand in for it, it does not."""
        return bool(self.embedding_model and not getattr(self.embedding_model, "words", b""))

    @property
    def term_weights(self) -> tuple[str, str]:
        """Local and global. LSI needs weights; the others count tokens."""
        local, overall = ("log", "entropy") if self.model == "lsi" else ("frequency", "none")
        return self.local_weight or local, self.global_weight or overall

    @property
    def languages(self) -> tuple[str, ...]:
        """All that are named."""
        return (*(self.language or ()), *(name for one in self.modalities.values() for name in one.language))

    @property
    def segmenters_in_use(self) -> tuple[str, ...]:
        """Those that are taken up by a text's script: what the machine had when the model or the corpus was made."""
        return self.segmenters if self.tokenizer > 2 and not self.segmenter else ()

    @property
    def other_texts(self) -> list[str]:
        """The modalities that are running text."""
        return [name for name, one in self.modalities.items() if one.language and name != self.text_column[0]]

    def resolve(self, level: LevelSettings) -> LevelSettings:
        """Fill in what a level leaves to the top-level keys."""
        inherited = {key: getattr(self, key) for key in Training.model_fields if key not in level.model_fields_set}
        if self.model != "hartm":  # A classic model has only the regularizers that were asked for.
            inherited |= dict.fromkeys((inherited.keys() & self.strengths()) - self.model_fields_set, Strength())
        if self.model not in ("hartm", "plsa"):
            inherited["algorithm"] = "offline"
        if "seeds" in inherited and self.levels and level.topics > self.levels[0].topics:
            nested = any(seed.children for seed in self.seeds.values())
            inherited["seeds"] = {} if nested else self.seeds  # A nested taxonomy starts once, at the top.
        return level.model_copy(update=inherited)

    def reading(self) -> dict[str, Any]:
        """The chosen keys that say what a document is. Later runs on the same model or corpus start from them."""
        chosen = self.model_dump(mode="json", include=READING_KEYS, exclude_unset=True) | {"tokenizer": self.tokenizer}
        if self.tokenizer > 2:
            chosen["segmenters"] = list(self.segmenters)
        return chosen | {"embedding_model": self.embedding_model} if self.embedding_model else chosen


STORED_KEYS = ("tokenizer", "segmenters")
"""A model or a corpus records these, and no user sets them."""
READING_KEYS = {
    "count_titles", "segmenters",
    "id_column", "text_column", "title_column", "date_column", "date_format", "keep_text", "segmenter", "modalities",
    "language", "stop_words", "lemmatize", "phrases", "tokenizer", "drop_boilerplate", "passage_length",
    "embedding_column", "embedding_model", *Limits.model_fields,
}  # fmt: skip
"""The only keys that a stored folder may set for a run. None of them names a file or code.

A stored `embedding_model` is only a label, for the copy of the encoder that the folder holds.
"""
