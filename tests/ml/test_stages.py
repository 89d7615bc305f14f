import datetime
import json
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.classification import NaiveBayes
from pyspark.ml.feature import CountVectorizer, StringIndexer, Tokenizer

import hartm_spark
from hartm_spark import HARTM, HARTMModel, InputError
from hartm_spark.tree.edges import edges_of
from tests.workflows.helpers import assert_same_model, opened, planted_rows, write_rows

ROWS = planted_rows()[:300]
SETTINGS = {"modalities": {"tags": 0.1}}


@pytest.fixture(scope="module")
def frame(spark, tmp_path_factory):
    """From Parquet, whose rows reach a UDF by a way of their own."""
    pq.write_table(pa.Table.from_pylist(ROWS), file := tmp_path_factory.mktemp("rows") / "rows.parquet")
    return spark.read.parquet(str(file))


@pytest.fixture(scope="module")
def model(frame):
    return HARTM(levels=[3, 9], maxIter=2, seed=5, settings=SETTINGS).fit(frame)


@pytest.fixture(scope="module")
def expected():
    return hartm_spark.fit(ROWS, [3, 9], passes=2, seed=5, **SETTINGS)


def vectors(rows, column="topicDistribution"):
    return np.array([row[column].toArray() for row in sorted(rows, key=lambda row: int(row["id"][1:]))])


def test_fit_and_transform_agree_with_the_in_memory_model(frame, model, expected):
    assert_same_model(model._hierarchy, expected._hierarchy)
    assert model._hierarchy.record.calibration == expected._hierarchy.record.calibration
    top, lower = expected.transform(ROWS)
    labelled = model.transform(frame)
    assert labelled.columns == [*frame.columns, "topicDistribution", "topicPath"]
    assert np.allclose(vectors(rows := labelled.collect()), lower, atol=1e-6)
    assert np.mean([row.topicPath[1] == model.topicIds()[row.topicDistribution.values.argmax()] for row in rows]) > 0.9
    assert np.allclose(vectors(model.transform(frame, {model.outputLevel: 1}).collect()), top, atol=1e-6)


def test_a_level_of_many_topics_gives_sparse_vectors_with_the_same_values(frame):
    trained = hartm_spark.fit(ROWS, [3, 250], passes=2)
    one_empty = frame.selectExpr("id", "if(id = 'd0', '', text) AS text")  # It gets every topic's share.
    rows = HARTMModel(trained._hierarchy).transform(one_empty).collect()
    assert np.array_equal(vectors(rows)[0] > 0, trained.transform([""])[1][0] > 0)
    assert np.allclose(vectors(rows)[1:], trained.transform(ROWS[1:])[1], atol=1e-6)
    assert np.median([len(row.topicDistribution.values) for row in rows]) < 25


def test_examples_keep_their_categories(frame):
    seeds = {"Odd": {"documents": ["d1", "d3", "d5"]}, "Even": {"documents": ["d0", "d2", "d4"]}}
    model = HARTM(levels=[2], maxIter=1, settings={"seeds": seeds}).fit(frame)
    found = vectors(model.transform(frame).collect())
    assert found[:6].max(1).tolist() == [1] * 6
    assert np.allclose(found, hartm_spark.fit(ROWS, 2, passes=1, seeds=seeds).transform(ROWS)[0], atol=1e-6)


def test_a_row_without_known_words_has_no_path(spark, model):
    stray = ROWS[0]["text"].split()[0] + " goalie puck rink referee playoffs"
    frame = spark.createDataFrame([(None,), ("",), ("unheard of",), (ROWS[0]["text"],), (stray,)], "`the.body` string")
    params = {model.inputCol: "the.body", model.statusCol: "status", model.fitCol: "fit"}
    rows = model.transform(frame.coalesce(1), params).collect()
    assert [len(row.topicPath) for row in rows] == [0, 0, 0, 2, 2]
    assert [row.status for row in rows] == ["empty", "empty", "no_known_words", "ok", "unclear"]
    assert [row.fit and row.fit > 0.025 for row in rows[:4]] == [None, None, None, True]


def test_count_vectors_give_the_model_of_their_tokens(frame, tmp_path):
    words = Tokenizer(inputCol="text", outputCol="words").transform(frame)
    counter = CountVectorizer(inputCol="words", outputCol="counts").fit(words)
    counted = counter.transform(words)
    stage = HARTM(levels=[3], inputCol="counts", maxIter=2)
    named = stage.fit(counted, {stage.vocabulary: counter.vocabulary})
    expected = hartm_spark.fit([row["text"].split() for row in ROWS], [3], passes=2)
    assert np.array_equal(named._hierarchy.levels[0].inference.phi, expected.levels[0].phi())

    stage.fit(counted).save(str(tmp_path / "numbered"))
    numbered = HARTMModel.load(str(tmp_path / "numbered"))
    assert all(term.isdigit() for row in numbered.describeTopics(3).collect() for term in row.terms)
    assert np.median(vectors(numbered.transform(counted).collect()).max(1)) > 0.9
    theta = expected.transform([row["text"].split() for row in ROWS])[0]
    assert np.allclose(vectors(named.transform(counted).collect()), theta, atol=1e-6)


def test_a_described_parent_has_an_edge(spark, expected):
    top, lower = expected._hierarchy.levels
    unconnected = np.where(edges_of(lower), 0.1, 0.9)  # The likeliest parent of each topic is one without an edge.
    model = replace(expected._hierarchy, levels=[top, replace(lower, parents=unconnected)])
    edges = set(map(tuple, expected.table("edges")[["parent", "child"]].to_numpy()))
    assert {(row.parent, row.topic) for row in HARTMModel(model).describeTopics().collect()[3:]} <= edges


def test_describe_topics_gives_words_and_parents(model, expected):
    rows, (top, lower) = model.describeTopics(3).collect(), expected.levels
    assert [row.topic for row in rows] == top.topic_ids + lower.topic_ids
    assert [row.parent for row in rows] == [None] * 3 + [top.topic_ids[a] for a in lower.parents.argmax(1)]
    best = np.argsort(-lower.phi()[:, -1], kind="stable")[:3]
    assert rows[-1].terms == [expected.tokens()[word] for word in best]
    assert rows[-1].termWeights == lower.phi()[best, -1].tolist()
    assert [row.stability for row in rows] == top.stability + lower.stability


def test_transform_labels_a_stream(spark, frame, model, expected, tmp_path):
    write_rows(tmp_path / "in/1.jsonl", ROWS[:5])
    write_rows(tmp_path / "in/2.jsonl", ROWS[5:9])
    stream = spark.readStream.schema(frame.schema).option("maxFilesPerTrigger", 1).json(str(tmp_path / "in"))
    writer = model.transform(stream).writeStream.option("checkpointLocation", str(tmp_path / "state"))
    assert writer.format("parquet").trigger(availableNow=True).start(str(tmp_path / "out")).awaitTermination(600)
    rows = spark.read.parquet(str(tmp_path / "out")).collect()
    assert np.allclose(vectors(rows), expected.transform(ROWS[:9])[1], atol=1e-6)
    with pytest.raises(InputError, match="not a stream"):
        HARTM(levels=[2]).fit(stream)


def test_a_pipeline_is_saved_and_loaded_before_and_after_fitting(frame, tmp_path):
    topics = HARTM(levels=[9], inputCol="words", maxIter=2, topicDistributionCol="features")
    stages = [Tokenizer(inputCol="text", outputCol="words"), topics, StringIndexer(inputCol="label", outputCol="y")]
    Pipeline(stages=[*stages, NaiveBayes(labelCol="y")]).save(str(tmp_path / "unfitted"))
    fitted = Pipeline.load(str(tmp_path / "unfitted")).fit(frame)
    fitted.save(str(tmp_path / "fitted"))
    rows = PipelineModel.load(str(tmp_path / "fitted")).transform(frame).collect()
    assert np.array_equal(vectors(rows, "features"), vectors(fitted.transform(frame).collect(), "features"))
    assert np.mean([row.prediction == row.y for row in rows]) > 0.7
    (metadata,) = tmp_path.glob("fitted/stages/1_*/metadata/part-*")
    assert json.loads(metadata.read_text())["class"] == "hartm_spark.HARTMModel"


def test_a_saved_stage_is_a_model_folder_and_any_model_folder_is_a_stage(model, expected, tmp_path):
    expected.save(tmp_path / "model")
    assert HARTMModel.load(str(tmp_path / "model")).setOutputLevel(1).topicIds() == expected.levels[0].topic_ids
    with pytest.raises(InputError, match=r"exists; choose another path, or replace it with write\(\)\.overwrite\(\)$"):
        model.save(str(tmp_path / "model"))
    model.write().overwrite().save(str(tmp_path / "model"))
    assert_same_model(opened(tmp_path / "model"), expected._hierarchy)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"inputCol": "body"}, "no column 'body'"),
        ({"pathCol": "label"}, "'label' would be written twice"),
        ({"outputLevel": 3}, "no such level"),
    ],
)
def test_bad_params_are_named_before_any_job_runs(frame, model, params, message):
    with pytest.raises(InputError, match=message):
        HARTM(levels=[3, 9], **params).fit(frame)
    with pytest.raises(InputError, match=message):
        model.transform(frame, {model.getParam(name): value for name, value in params.items()})


def test_every_getter_answers_before_its_param_is_set(expected):
    def values(stage):
        getters = {param.name: getattr(stage, f"get{param.name[0].upper()}{param.name[1:]}") for param in stage.params}
        return {name: getter() for name, getter in getters.items()}

    shared = {"inputCol": "text", "outputLevel": 0, "vocabulary": []}
    shared |= {"pathCol": "topicPath", "topicDistributionCol": "topicDistribution", "statusCol": "", "fitCol": ""}
    assert values(HARTMModel(expected._hierarchy)) == shared
    assert values(HARTM()) == shared | {"levels": [], "maxIter": None, "seed": 1, "settings": {}}
    settings = {"levels": [2, 4], "passes": 3, "seed": 7, "text_column": "body"}
    own = {"levels": [2, 4], "maxIter": 3, "seed": 8, "inputCol": "body", "settings": settings}
    assert values(HARTM(settings=settings, seed=8)) == shared | own


def test_transform_reads_binary_cells_and_typed_tags_as_training_does(spark):
    at = datetime.datetime(2024, 3, 15, 1, 2, 3, 4)
    tags = {"names": [b"tree"], "price": Decimal("1.50"), "at": at, "size": float(np.float32(0.1))}
    rows = [{"text": "old oak", **tags}, {"text": "red wine", "names": [b"drink"], "price": Decimal("2.00")}]
    trained = hartm_spark.fit(rows, [2], passes=2, min_df=1, modalities=dict.fromkeys(tags, 1))
    # A row with only one cell has a path only if the model knows that cell.
    rows = [{"text": "old oak"}, *({"text": None, name: cell} for name, cell in tags.items())]
    schema = "text binary, names array<binary>, price decimal(3, 2), at timestamp_ntz, size float"
    frame = spark.createDataFrame([row | {"text": row["text"] and row["text"].encode()} for row in rows], schema)
    labelled = HARTMModel(trained._hierarchy).transform(frame.coalesce(1)).collect()
    assert [len(row.topicPath) for row in labelled] == [1] * 5
    assert np.allclose([row.topicDistribution for row in labelled], trained.transform(rows)[0], atol=1e-6)
