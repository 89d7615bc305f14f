"""The pyspark.ml stages. docs/spark-ml.md describes them."""

import json
import os
import re
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

from pyspark.ml import Estimator, Model
from pyspark.ml.linalg import VectorUDT
from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.param.shared import HasInputCol
from pyspark.ml.util import (
    DefaultParamsReadable,
    DefaultParamsReader,
    DefaultParamsWritable,
    DefaultParamsWriter,
    MLReadable,
    MLReader,
    MLWritable,
    MLWriter,
)
from pyspark.sql import DataFrame, SparkSession

from hartm_spark.analysis.documents.labelling import for_inference
from hartm_spark.em.topic_words import each_column, largest
from hartm_spark.engines.choice import is_connect_session, spark_session
from hartm_spark.engines.spark.mapping import Mappable
from hartm_spark.engines.spark.sql import quoted
from hartm_spark.engines.spark.topics_udf import mixture_of, topics_of
from hartm_spark.engines.spark.uris import literal
from hartm_spark.errors import InputError
from hartm_spark.inputs.finding.find import vocabulary_of
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.paths import Location
from hartm_spark.settings import Settings, parse_settings
from hartm_spark.storage.model_folder import write_model
from hartm_spark.storage.outputs import OutputExistsError
from hartm_spark.tree.edges import edges_of, main_parents
from hartm_spark.workflows import train
from hartm_spark.workflows.models import model_output, open_model
from hartm_spark.workflows.request import Request
from hartm_spark.workflows.training_run import Target

_PARAMS = "metadata/part-00000"
_DESCRIPTION = (
    "topic string, level int, name string, parent string, share double, terms array<string>, termWeights array<double>"
    ", stability double"
)


def _param(name: str, doc: str, converter: Any) -> Param:
    return Param(Params._dummy(), name, doc, converter)


def _holds_vectors(dataset: DataFrame, column: str) -> bool:
    return column in dataset.columns and isinstance(dataset.schema[column].dataType, VectorUDT)


def _lines(words: list[str]) -> bytes:
    """The words as a vocabulary file holds them."""
    return "\n".join(word.replace("\n", " ") for word in words).encode()


class _Labelling(HasInputCol):
    """The Params of both stages."""

    topicDistributionCol = _param("topicDistributionCol", "the column for p(topic | document)", TypeConverters.toString)
    pathCol = _param("pathCol", "the column for the topic ids from the top level down", TypeConverters.toString)
    statusCol = _param("statusCol", "a column for the status, such as ok or unclear", TypeConverters.toString)
    fitCol = _param("fitCol", "a column for how well the document fits, from 0 to 1", TypeConverters.toString)
    outputLevel = _param("outputLevel", "the level of topicDistributionCol; 0 is the last", TypeConverters.toInt)
    vocabulary = _param("vocabulary", "the words of a count vector's places", TypeConverters.toListString)

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(topicDistributionCol="topicDistribution", pathCol="topicPath", outputLevel=0)
        self._setDefault(statusCol="", fitCol="")

    def setInputCol(self, value: str) -> Self:
        return self._set(inputCol=value)

    def getTopicDistributionCol(self) -> str:
        return self.getOrDefault(self.topicDistributionCol)

    def setTopicDistributionCol(self, value: str) -> Self:
        return self._set(topicDistributionCol=value)

    def getPathCol(self) -> str:
        return self.getOrDefault(self.pathCol)

    def setPathCol(self, value: str) -> Self:
        return self._set(pathCol=value)

    def getStatusCol(self) -> str:
        return self.getOrDefault(self.statusCol)

    def setStatusCol(self, value: str) -> Self:
        return self._set(statusCol=value)

    def getFitCol(self) -> str:
        return self.getOrDefault(self.fitCol)

    def setFitCol(self, value: str) -> Self:
        return self._set(fitCol=value)

    def getOutputLevel(self) -> int:
        return self.getOrDefault(self.outputLevel)

    def setOutputLevel(self, value: int) -> Self:
        return self._set(outputLevel=value)

    def getVocabulary(self) -> list[str]:
        return self.getOrDefault(self.vocabulary) if self.isSet(self.vocabulary) else []

    def setVocabulary(self, value: Sequence[str]) -> Self:
        return self._set(vocabulary=value)

    def _outputs(self) -> dict[str, str]:
        """The columns to add, by what they hold."""
        always = {"mixture": self.getTopicDistributionCol(), "path": self.getPathCol()}
        optional = {"status": self.getStatusCol(), "fit": self.getFitCol()}
        return always | {field: name for field, name in optional.items() if name}

    def _check_outputs(self, dataset: DataFrame, levels: int | None) -> None:
        names = [name.lower() for name in self._outputs().values()]
        twice = [name for name in names if names.count(name) > 1]
        if taken := [column for column in dataset.columns if column.lower() in names] or twice:
            cure = "set topicDistributionCol or pathCol, or give statusCol or fitCol another name"
            raise InputError(f"the column {taken[0]!r} would be written twice", cure=cure)
        if self.getOutputLevel() < 0 or (levels and self.getOutputLevel() > levels):
            raise InputError(f"outputLevel = {self.getOutputLevel()}: the model has no such level")


class HARTM(Estimator, _Labelling, DefaultParamsReadable, DefaultParamsWritable):
    """Trains a topic hierarchy on text, token arrays or count vectors. An unset Param is left to `settings`."""

    __module__ = "hartm_spark"  # A saved stage holds its class's path, which must be the public one.

    levels = _param("levels", "the number of topics on each level, from the top", TypeConverters.toListInt)
    maxIter = _param("maxIter", "the most passes per level", TypeConverters.toInt)
    seed = _param("seed", "one seed gives one model", TypeConverters.toInt)
    settings = _param("settings", "any other settings, keyed as in a file of settings", dict)

    def __init__(
        self, *, levels: Sequence[int] | None = None, inputCol: str | None = None, maxIter: int | None = None,
        seed: int | None = None, settings: Mapping[str, Any] | None = None, topicDistributionCol: str | None = None,
        pathCol: str | None = None, outputLevel: int | None = None, vocabulary: Sequence[str] | None = None,
        statusCol: str | None = None, fitCol: str | None = None,
    ) -> None:  # fmt: skip
        super().__init__()
        self._setDefault(settings={})
        self.setParams(
            levels=levels, inputCol=inputCol, maxIter=maxIter, seed=seed, settings=settings,
            topicDistributionCol=topicDistributionCol, pathCol=pathCol, outputLevel=outputLevel, vocabulary=vocabulary,
            statusCol=statusCol, fitCol=fitCol,
        )  # fmt: skip

    def setParams(self, **params: Any) -> Self:
        return self._set(**{name: value for name, value in params.items() if value is not None})

    def getInputCol(self) -> str:
        return self._given(self.inputCol, lambda settings: settings.text_column[0])

    def getLevels(self) -> list[int]:
        """Empty if they are to be chosen from the data."""
        return self._given(self.levels, lambda settings: [level.topics for level in settings.levels])

    def setLevels(self, value: Sequence[int]) -> Self:
        return self._set(levels=value)

    def getMaxIter(self) -> int | None:
        """None if it is to be chosen from the data."""
        return self._given(self.maxIter, lambda settings: settings.passes)

    def setMaxIter(self, value: int) -> Self:
        return self._set(maxIter=value)

    def getSeed(self) -> int:
        return self._given(self.seed, lambda settings: settings.seed)

    def setSeed(self, value: int) -> Self:
        return self._set(seed=value)

    def getSettings(self) -> dict[str, Any]:
        return dict(self.getOrDefault(self.settings))

    def setSettings(self, value: Mapping[str, Any]) -> Self:
        return self._set(settings=value)

    def _given(self, param: Param, otherwise: Callable[[Settings], Any]) -> Any:
        """A Param's value, or what `settings` leaves in its place."""
        return self.getOrDefault(param) if self.isSet(param) else otherwise(parse_settings(self.getSettings()))

    def _fit(self, dataset: DataFrame) -> "HARTMModel":
        keys = {"levels": self.levels, "passes": self.maxIter, "seed": self.seed, "text_column": self.inputCol}
        given = {key: self.getOrDefault(param) for key, param in keys.items() if self.isSet(param)}
        given |= {"text_column": [self.getInputCol()]} if "text_column" in given else {}  # A comma is part of its name.
        request = Request(layers=[self.getSettings(), given], documents=dataset)
        self._check_outputs(dataset, len(request.settings.levels))
        if request.settings.model == "lsi":
            raise InputError("model=lsi gives no topics", cure="it goes with hartm train and hartm_spark.fit only")
        words = self._words(dataset, request)
        model = train.train(replace(request, vocabulary=_lines(words)), Target(label=False)).model
        stage = self._copyValues(HARTMModel(model.with_topics("HARTM")))
        return stage.setVocabulary(words) if words else stage

    def _words(self, dataset: DataFrame, request: Request) -> list[str]:
        """For a column of count vectors, the word of each place. As in Spark's LDA, the default is its number."""
        column = request.settings.text_column[0]
        if dataset.isStreaming or not _holds_vectors(dataset, column):
            return []
        if self.isSet(self.vocabulary):
            return self.getVocabulary()
        if from_file := vocabulary_of(request.locate, column, request.settings):
            return from_file.decode().split("\n")
        first = dataset.selectExpr(quoted(column)).dropna().first()
        return [str(place) for place in range(first[0].size if first else 0)]


class HARTMModel(Model, _Labelling, MLReadable, MLWritable):
    """A trained hierarchy as a Transformer. Get one from `HARTM.fit`, or `load` any model folder."""

    __module__ = "hartm_spark"

    def __init__(self, hierarchy: Hierarchy) -> None:
        super().__init__()
        self._hierarchy = hierarchy
        self._shared: dict[Any, Mappable] = {}  # Lazy DataFrames refer to it, so it is never destroyed.

    def getInputCol(self) -> str:
        return self._input_columns()[0]

    def topicIds(self) -> list[str]:
        """The topics of `outputLevel`, in the order of the vectors that `transform` gives."""
        return [topic.id for topic in self._hierarchy.levels[self.getOutputLevel() - 1].subjects]

    def describeTopics(self, maxTermsPerTopic: int = 10) -> DataFrame:
        """A row for each topic of each level, with its likeliest words and their probabilities."""
        if maxTermsPerTopic < 1:
            raise InputError(f"maxTermsPerTopic must be at least 1, not {maxTermsPerTopic}")
        model, rows = self._hierarchy, []
        words = model.pipeline.tokens(model.pipeline.main)
        for above, level in zip([None, *model.levels], model.levels, strict=False):
            mains = main_parents(edges_of(level), level.parents)
            for column, (topic, values) in enumerate(
                zip(level.subjects, each_column(level.inference.phi), strict=False)
            ):
                phi = values[model.pipeline.main.rows]
                top = largest(phi, maxTermsPerTopic)
                parent = above.topics[mains[column]].id if above else None
                terms = words.take(top).to_pylist(), phi[top].tolist()
                rows.append((topic.id, topic.level, topic.name, parent, topic.share, *terms, topic.stability))
        return spark_session().createDataFrame(rows, _DESCRIPTION)

    def write(self) -> MLWriter:
        return _Writer(self)

    @classmethod
    def read(cls) -> MLReader:
        return _Reader()

    def _input_columns(self) -> list[str]:
        """Unless `inputCol` is set, those that the model was trained on."""
        if self.isSet(self.inputCol):
            return [self.getOrDefault(self.inputCol)]
        return self._hierarchy.reading.get("text_column", [self._hierarchy.pipeline.main.name])

    def _sent(self, spark: SparkSession) -> Mappable:
        """The model, sent to the executors once. Each kind of Spark is imported only where it is used."""
        is_connect = is_connect_session(spark)
        key = spark if is_connect else spark.sparkContext
        if key not in self._shared and is_connect:
            from hartm_spark.engines.spark.connect.artifacts import Artifact

            self._shared[key] = Artifact(spark, for_inference(self._hierarchy))
        elif key not in self._shared:
            from hartm_spark.engines.spark.sharing import Shared

            self._shared[key] = Shared(spark.sparkContext, for_inference(self._hierarchy))
        return self._shared[key]

    def _transform(self, dataset: DataFrame) -> DataFrame:
        model = self._hierarchy
        self._check_outputs(dataset, len(model.levels))
        text = self._input_columns()
        words = self.getVocabulary()
        if not words and any(_holds_vectors(dataset, column) for column in text):
            raise InputError("the input column holds count vectors", cure="name their words with setVocabulary")
        both = f"hartm_{uuid.uuid4().hex}"
        frame = dataset.withColumn(
            both,
            topics_of(dataset, model, self._sent(dataset.sparkSession), text, self.getOutputLevel() - 1, _lines(words)),
        )
        found = {field: frame[both][field] for field in ("path", "status", "fit")}
        found["mixture"] = mixture_of(frame[both], len(self.topicIds()))
        return frame.withColumns({name: found[field] for field, name in self._outputs().items()}).drop(both)


class _Writer(MLWriter):
    """An ordinary model folder, with the Params in `metadata/`."""

    def __init__(self, stage: HARTMModel) -> None:
        super().__init__()
        self._stage = stage

    def save(self, path: str) -> None:
        """MLWriter's own would delete the old folder before the new one is whole."""
        try:
            output = model_output(Request(), os.fspath(path), self.shouldOverwrite)
        except OutputExistsError as error:
            raise InputError(error.cause, cure="choose another path, or replace it with write().overwrite()") from None
        if self._is_apart_from_its_pipeline(output.folder):
            cause = f"the Spark Connect server has written this pipeline elsewhere than {output.folder.parent.parent}"
            raise InputError(cause, cure="give an absolute path that this machine and the server share")
        with output.staged() as (_, local):
            # Spark's own writer would run on the server, which may not see the client's disk.
            (local / _PARAMS).parent.mkdir()
            (local / _PARAMS).write_text(
                DefaultParamsWriter._get_metadata_to_save(self._stage, self.sparkSession) + "\n"
            )
            write_model(self._stage._hierarchy, local)

    def _is_apart_from_its_pipeline(self, folder: Location) -> bool:
        """Spark writes a pipeline's own metadata first, and on Connect the server does."""
        is_stage = folder.parent.name == "stages" and folder.name.endswith(self._stage.uid)
        return is_stage and is_connect_session(self.sparkSession) and not (folder.parent.parent / "metadata").exists()


class _Reader(MLReader):
    def load(self, path: str) -> HARTMModel:
        opened = open_model(os.fspath(path))
        stage = HARTMModel(opened.model.with_topics("HARTMModel"))
        folder = opened.source()
        if names := [name for name in (folder / "metadata").children() or () if name.startswith("part-")]:
            if re.fullmatch(r"[^.]+(\.txt)?", names[0]):
                metadata = json.loads((folder / "metadata" / names[0]).read_bytes())
            else:  # A cluster's settings made Spark compress it.
                metadata = json.loads(self.sparkSession.read.text(literal((folder / "metadata").uri)).head(1)[0][0])
            DefaultParamsReader.getAndSetParams(stage._resetUid(metadata["uid"]), metadata)
        return stage
