"""What a stored folder may hold. Everything that is loaded passes through these, since a folder is only data."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from hartm_spark.errors import InputError, damaged, listing
from hartm_spark.model.edits import Binding, NamedBy
from hartm_spark.model.record import TrainingRecord
from hartm_spark.settings import READING_KEYS, LevelSettings, parse_settings
from hartm_spark.settings.installed import Segmenter
from hartm_spark.storage.classifiers import StoredClassifier
from hartm_spark.text.languages import check_languages

_Schema = TypeVar("_Schema", bound=BaseModel)


def _only_reading_keys(reading: dict[str, Any]) -> dict[str, Any]:
    if foreign := sorted(reading.keys() - READING_KEYS):
        raise ValueError(f"a stored folder may not set {listing(foreign)}")
    parse_settings(reading)
    return {"tokenizer": 1} | reading  # Folders from before there was a choice do not name it here.


def _with_valid_plans(settings: dict[str, Any]) -> dict[str, Any]:
    """A later run starts from these. Their regularizers are never run unless the user names them again."""
    _Plans.model_validate(settings)
    return settings


def _known_language(code: str) -> str:
    check_languages([code])
    return code


class _Plans(BaseModel):
    levels: list[LevelSettings] = []
    language: list[str] | None = None


Reading = Annotated[dict[str, Any], AfterValidator(_only_reading_keys)]
TopicId = Annotated[str, Field(pattern=r"^L[0-9]+[TB][0-9]+$")]
Language = Annotated[str, AfterValidator(_known_language)]
Size = Annotated[int, Field(ge=0)]
Hash = Annotated[int, Field(ge=0, lt=2**64)]
Amount = Annotated[float, Field(ge=0)]


class _Stored(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class StoredModality(_Stored):
    name: str
    start: Size
    stop: Size
    coefficient: Amount


class StoredVectors(_Stored):
    """The vector modality of a level that was trained with embeddings."""

    concentration: Annotated[float, Field(ge=0, le=1e6)]
    tokens: Annotated[float, Field(ge=0, le=1e6)]


class StoredLevel(_Stored):
    """An entry of `levels`. That of an LSI model has only a history."""

    topic_ids: list[TopicId] = []
    background_ids: list[TopicId] = []
    bindings: dict[TopicId, Binding] = {}
    edge_threshold: Amount = 0
    agrees: bool = False
    sparse: bool = False
    document_passes: Annotated[int, Field(ge=1, lt=2**31)] = 1
    document_tolerance: Amount = 0
    history: list[dict[str, float | None]]
    vectors: StoredVectors | None = None
    classifier: StoredClassifier | None = None


class StoredUneditedLevel(StoredLevel):
    hidden: Size
    shares: list[Amount]


class StoredUnedited(_Stored):
    """`unedited`, in a model that was edited without documents."""

    levels: Annotated[list[StoredUneditedLevel], Field(min_length=1)]
    steps: Annotated[int, Field(ge=1)]


class StoredTopic(_Stored):
    """A row of topics.parquet."""

    topic: TopicId
    level: int
    role: Literal["subject", "hidden", "background"]
    name: str
    share: Amount
    top_tokens: dict[str, list[str]]
    named_by: NamedBy | None = None
    stability: Annotated[float, Field(ge=0, le=1)] | None = None

    @property
    def name_source(self) -> NamedBy:
        """The first release did not record it. Its own names were lists of a topic's top words."""
        top = {token for tokens in self.top_tokens.values() for token in tokens}
        return self.named_by or ("words" if top.intersection(self.name.split(", ")) else "user")


class StoredBoilerplate(_Stored):
    windows: tuple[Hash, ...] = ()
    edges: tuple[Hash, ...] = ()
    placeholders: tuple[Hash, ...] = ()
    passages: dict[str, Size] = {}
    subjects: tuple[Hash, ...] = ()


class StoredSpoken(_Stored):
    languages: tuple[Language, ...] = ()
    function_words: dict[str, tuple[str, ...]] = {}
    shared: tuple[str, ...] = ()
    local: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _has_lists(self) -> Self:
        if self.local and not self.function_words:
            raise ValueError("the local words have no language")
        return self


class StoredPipeline(_Stored):
    """parameters/pipeline.json: the fields of a Pipeline that are not arrays, in the order that they are written."""

    tokenizer: int
    segmenter: str | None
    running_text: bool
    phrases: bool
    repeat_limit: int | float
    local_weight: Literal["frequency", "binary", "sqrt", "log", "max"]
    global_weight: Literal["none", "l2", "gfidf", "idf", "entropy"]
    stop_words: tuple[str, ...]
    weak_words: tuple[str, ...]
    lemmas: dict[str, str]
    dotless_i: bool = False
    segmenters: tuple[Segmenter, ...] = ()
    boilerplate: StoredBoilerplate = StoredBoilerplate()
    forms: dict[str, str] = {}
    modifiers: tuple[str, ...] = ()
    correspondents: tuple[str, ...] = ()
    caseless: tuple[str, ...] = ()
    spoken: StoredSpoken = StoredSpoken()


class ModelManifest(TrainingRecord):
    """model.json."""

    format_version: int
    kind: str
    settings: Annotated[dict[str, Any], AfterValidator(_with_valid_plans)]
    reading: Reading
    modalities: Annotated[list[StoredModality], Field(min_length=1)]
    levels: Annotated[list[StoredLevel], Field(min_length=1)]
    unedited: StoredUnedited | None = None
    checksums: dict[Annotated[str, Field(pattern=r"^(parameters/)?[\w-]+\.(npy|json|onnx|parquet)$")], str]

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        stops = [0, *(modality.stop for modality in self.modalities)]
        if [modality.start for modality in self.modalities] != stops[:-1] or stops != sorted(stops):
            raise ValueError("the modalities' rows do not follow one another")
        return self


class CorpusManifest(_Stored):
    """_corpus.json."""

    format_version: int
    tokenizer: int
    reading: Reading
    read: dict[str, Any]
    files: dict[Annotated[str, Field(pattern=r"^part-[\w.-]+$")], Size]


class TableManifest(_Stored):
    """_documents.json. A table from before version 0.4.0 has neither field."""

    model: str | None = None  # the `version` of the model that labelled it
    files: dict[Annotated[str, Field(pattern=r"^part-[\w.-]+$")], Size] | None = None


def read_manifest(schema: type[_Schema], data: bytes, shown: object, newest: int) -> _Schema:
    """The version is looked at first, since a newer format need not fit the schema."""
    try:
        found = json.loads(data)
        version = int(found["format_version"])
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(shown, error) from None
    if version > newest:
        cure = f"this hartm-spark reads up to {newest}, so upgrade it"
        raise InputError(f"{shown} has format version {version}", cure=cure)
    return validated(schema, found, shown)


def validated(schema: type[_Schema], value: Any, shown: object) -> _Schema:
    try:
        return schema.model_validate(value)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise InputError(f"{shown} is damaged: {place}: {first['msg'].removeprefix('Value error, ')}") from None


def write_json(value: Any, file: Path) -> None:
    file.write_text(json.dumps(value, ensure_ascii=False, indent=1, allow_nan=False), "utf-8", "backslashreplace")
