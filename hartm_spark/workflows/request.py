"""What a user asked for, and the reading of its inputs on the engine that suits them."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from hartm_spark.analysis.documents.fields import revealing_columns
from hartm_spark.analysis.documents.labelling import Labeller, labeller
from hartm_spark.corpus.copies.groups import Copies
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.em.kernels import KERNEL_OF_DEVICE, cards
from hartm_spark.engines.base import Documents, Engine
from hartm_spark.engines.choice import Cluster, choose_engine, is_spark_frame, locate
from hartm_spark.errors import InputError, Message, Option, Words
from hartm_spark.inputs.finding.find import Inputs, find_inputs, input_weights, is_in_catalogue, vocabulary_of
from hartm_spark.inputs.rows import wanted_columns
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.model.lsi import Lsi
from hartm_spark.paths import Location
from hartm_spark.settings import Settings, parse_given, parse_settings
from hartm_spark.storage.documents import write_rejects
from hartm_spark.storage.outputs import FolderKind, Output
from hartm_spark.storage.prepared import Prepared
from hartm_spark.text.languages import check_languages
from hartm_spark.text.tokenizer import Tokenizer
from hartm_spark.text.tokens import COPY_OF
from hartm_spark.workflows import embeddings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    """The inputs and settings of a run, as the user gave them."""

    inputs: Sequence[str] = ()  # paths, and any `SqlQuery`
    layers: Sequence[Mapping[str, Any]] = ()  # of settings, each overriding those before it
    master: str | None = None
    documents: Any = None  # a Python object, in place of paths
    vocabulary: bytes = b""  # the words of its count vectors, a line each
    defaults: Mapping[str, Any] | None = None  # settings that a workflow brings, beneath the user's
    remote: str | None = None  # the URL of a Spark Connect server
    why_spark: Words | None = None  # a reason that a workflow brings

    @property
    def settings(self) -> Settings:
        """Only what the user gave."""
        return parse_given(*self.layers)

    def plus(self, layer: Mapping[str, Any]) -> Self:
        return replace(self, layers=[*self.layers, layer])

    def keeps_order(self) -> bool:
        """Whether a Python object's documents come back in their order, as they do on the memory engine."""
        return self.engine().name == "memory"

    @property
    def reads_catalogue(self) -> bool:
        return any(is_in_catalogue(name, self.settings) for name in self.inputs)

    @property
    def cluster(self) -> Cluster:
        if is_spark_frame(self.documents):
            return Cluster(session=self.documents.sparkSession)
        return Cluster(self.master, self.remote, scratch=self.settings.scratch if self.documents is None else None)

    def engine(self, *places: Location) -> Engine:
        """For work on these paths that is streamed, so that its size is no reason for Spark."""
        return choose_engine(self.settings.engine, self.cluster, 0, places, self.why_spark)[0]

    def locate(self, path: str) -> Location:
        return locate(path, self.cluster)

    def output(self, out: str, kind: FolderKind, overwrite: bool) -> Output:
        """The folder to write, once it is known that it may be written."""
        check_languages(self.settings.languages)  # Before the seconds that Spark may take to start.
        output = Output(self.locate(out).resolved(), kind, overwrite)
        output.check()
        return output


@dataclass(frozen=True)
class Reading:
    """Inputs that have been read."""

    documents: Documents
    settings: Settings  # the user's, over those of the model or the prepared corpus
    engine: Engine

    def on_device(self, model: Any) -> Any:
        """The model, set to infer mixtures where the `device` setting says. Only for work on these documents."""
        if self.settings.device == "cpu":
            return model
        name = KERNEL_OF_DEVICE[self.settings.device]
        levels = [replace(level, inference=replace(level.inference, kernel_name=name)) for level in model.levels]
        return replace(model, levels=levels)

    @property
    def private(self) -> bool:
        return not self.settings.keep_text

    def with_copies(self, pipeline: Pipeline, earlier: Callable[[Copies], Copies] | None = None) -> Self:
        """With the copies among the documents marked. `earlier` adds those among a model's old documents.

        Bags of words have no order to compare, and a model from before tokeniser 3 must give its old answers.
        """
        names = {name.lower() for name in self.documents.census.columns.names}  # An old corpus may carry any column.
        if not pipeline.running_text or pipeline.tokenizer < 3 or COPY_OF in names:
            return self
        copies = self.documents.find_copies(pipeline, with_singles=earlier is not None)
        copies = earlier(copies) if earlier else copies
        if copies.count:
            log.info("Copies of other documents, which are labelled but weigh little: %s", f"{copies.count:,}")
        return replace(self, documents=self.documents.with_copies(copies))

    def labeller(self, model: Any, documents: Documents | None = None, predict: str | None = None) -> Labeller:
        """For these documents, or for their passages."""
        columns = (documents or self.documents).census.columns
        hidden = revealing_columns(columns.names, self.settings) if self.private else []
        carried = pa.schema(column for column in columns if column.name not in hidden)
        return labeller(self.on_device(model), carried, predict, self.private)

    def write_rejects(self, file: Path) -> None:
        write_rejects(self.documents.rejects(), file, self.private)

    def counts(self) -> dict[str, Any]:
        survey = self.documents.survey
        counts = {"documents": survey.census.documents, "empty": survey.census.empty}
        return counts | {"rejected": survey.rejected, "repeated_ids": self.documents.repeated_ids}


@contextmanager
def reading(
    request: Request,
    model: Hierarchy | Lsi | None = None,
    output: Output | None = None,
    name: str = "read",
    once_each: bool = False,
) -> Iterator[Reading]:
    """Read the inputs. Settings start from the model's, if there is one, or else from a prepared corpus's.

    `name` is what the engine calls all the work that is done inside. With `once_each`, a document that is there
    several times under its own id is read once.
    """
    given = request.settings
    check_languages(given.languages)
    inputs = Inputs() if request.documents is not None else find_inputs(request.locate, list(request.inputs), given)
    corpora = [Prepared.at(folder, weight) for folder, weight in inputs.corpora]
    if output:
        _refuse_inputs_inside(output.folder, inputs)
    inherited = [model.reading] if model else [corpus.manifest.reading for corpus in corpora]
    stored = [*inherited, *(corpus.manifest.reading for corpus in corpora)]
    private = {"keep_text": False} if is_private(given, *stored) else {}
    settings = parse_settings(*inherited, request.defaults or {}, *request.layers, private)
    if output and private:
        output.check_private()
    _check_tokenizer(settings, corpora)
    if model:
        embeddings.check_wanted(given, model.reading)
    settings = embeddings.with_encoder(settings, stored)
    read_with = embeddings.for_readers(settings, name, model is not None, corpora)
    optional = optional_columns(settings, given) if model else set()

    why_spark: Words | None = (
        "the input is a Spark DataFrame" if is_spark_frame(request.documents) else inputs.why_spark()
    )
    why_spark = why_spark or request.why_spark
    if not why_spark and any(corpus.needs_hadoop() for corpus in corpora):
        why_spark = "Hadoop compressed the prepared corpus"
    size = inputs.size + sum(corpus.size for corpus in corpora)
    engine, reason = choose_engine(settings.engine, request.cluster, size, [output.folder] if output else [], why_spark)
    log.info("Engine: %s, since %s", engine.name, reason)
    if settings.device == "cuda" and name != "prepare":
        _check_cuda(model.kind if model else settings.model, engine)
    with engine.phase(name):
        if output:
            engine.check_output(output.folder)
        if request.documents is None:
            opened = engine.read(inputs, corpora, read_with, optional)
        else:
            vocabulary = request.vocabulary or vocabulary_of(request.locate, "the documents", settings)
            (weight,) = input_weights(settings, 1)
            opened = engine.read_object(request.documents, weight, vocabulary, read_with, optional)
        with opened as everything:
            documents = everything.without_doubles() if once_each else everything
            documents.warn_of_repeated_ids()
            with engine.phase("embed"):
                documents, settings = embeddings.embedded(documents, settings, read_with, bool(corpora))
            embeddings.check_vectors(settings, documents.census, model is not None)
            yield Reading(documents, settings, engine)


def is_private(given: Settings, *stored: Mapping[str, Any]) -> bool:
    """Whatever is made from a private model or corpus is private too. `stored` are their reading settings."""
    if all(reading.get("keep_text", True) for reading in stored):
        return not given.keep_text
    if given.keep_text and "keep_text" in given.model_fields_set:
        raise InputError("the model or the corpus was made with keep_text=false, which all that comes from it keeps")
    return True


def _check_cuda(kind: str, engine: Engine) -> None:
    if kind not in ("hartm", "plsa"):
        raise InputError(f"device=cuda does not apply to model={kind}", cure=cards.USE_THE_CPU)
    if engine.name == "memory":  # Spark's driver needs no card, and each executor checks its own.
        cards.check_available()
    log.info("Device: cuda (experimental) for the E-step; reading, the start and the M-step stay on the CPU")


def _check_tokenizer(settings: Settings, corpora: list[Prepared]) -> None:
    """A corpus that was prepared with another version of the tokeniser stays usable."""
    wanted = Tokenizer.of(settings)
    for corpus in corpora:
        used = Tokenizer.of(parse_settings(corpus.manifest.reading))
        if used.segmenter != wanted.segmenter:
            raise InputError(f"{corpus.folder} was prepared with segmenter={used.segmenter}, not {wanted.segmenter}")
        if used != wanted:
            by_language = Message("prepare it with ", Option("language"))
            is_alike = (used.version, used.segmenters) == (wanted.version, wanted.segmenters)
            cure = by_language if is_alike else "give the documents themselves"
            log.warning("%s spells a few words another way; for exact results, %s", corpus.folder, cure)


def optional_columns(settings: Settings, given: Settings) -> set[str]:
    """New documents may lack the tags or dates that the model's had, and all its languages but one."""
    optional = set(wanted_columns(settings)) - set(wanted_columns(given))
    return optional | set(settings.text_column) if settings.other_texts else optional


def _refuse_inputs_inside(folder: Location, inputs: Inputs) -> None:
    for path in inputs.paths:
        if path.startswith("/") == folder.is_local and folder.holds(replace(folder, path=path)):
            raise InputError(Message(f"the input {path} is inside ", Option("out"), ", which would be replaced"))
