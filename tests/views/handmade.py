"""A small hierarchy with known parameters: a buffet car belongs both to drinks and to transport."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hartm_spark.analysis.documents import labelling as documents
from hartm_spark.corpus.census import TALLY
from hartm_spark.corpus.pipeline import Modality, Pipeline
from hartm_spark.em.steps import Inference
from hartm_spark.inputs import objects as in_memory
from hartm_spark.model.hierarchy import Hierarchy, LevelState, Topic
from hartm_spark.model.record import TrainingRecord
from hartm_spark.paths import on_local_disk
from hartm_spark.settings import parse_settings
from hartm_spark.storage import model_folder as storage
from hartm_spark.storage.documents import TABLE_MANIFEST, write_table_manifest

MARKUP_NAME = '=1+1 </script><b>[red]\\N &amp; "a" %{x} <!--'
MARKUP_ID, MARKUP_TEXT = "<b>1</b>", "tea leaves kettle </script><i>[bold]leaves</i> {{7*7}} <!-- $data :smile:"
LEAVES = {  # name: words, tag
    MARKUP_NAME: (["tea", "leaves", "kettle"], "<u>pot</u>"),
    "coffee": (["coffee", "beans", "espresso"], "=2+2"),
    "buffet car": (["buffet", "trolley", "snack"], 'a"b'),
    "buses": (["bus", "route", "driver"], "city"),
    "поезда": (["train", "rail", "поезд"], "@rail"),
}
WORDS = ["common", *(word for words, _ in LEAVES.values() for word in words)]
TAGS = [tag for _, tag in LEAVES.values()]
PSI = np.array([[0.5, 0.02], [0.3, 0], [0.2, 0.1], [0, 0.48], [0, 0.4]])
THRESHOLD = 0.1
READING = {"title_column": "title", "date_column": "date", "modalities": {"tags": {}}}
STABILITY = {"L2T1": {"stability": 0.95}, "L2T2": {"stability": 0.25}, "L2T3": {"stability": 0.6}}


def hierarchy():
    phi = np.zeros((len(WORDS) + len(TAGS), len(LEAVES)), np.float32)
    for leaf in range(len(LEAVES)):
        phi[[0, 1 + 3 * leaf, 2 + 3 * leaf, 3 + 3 * leaf, len(WORDS) + leaf], leaf] = 0.4, 0.3, 0.2, 0.1, 1
    shares = PSI @ [0.5, 0.5]
    counts = 1000 * phi @ shares
    columns = [["text"] * len(WORDS) + ["tags"] * len(TAGS), WORDS + TAGS, counts, np.ceil(counts).astype(int).tolist()]
    modalities = (Modality("text", 0, len(WORDS)), Modality("tags", len(WORDS), len(phi), 0.1))
    pipeline = Pipeline(pa.table(columns, TALLY.names).cast(TALLY), modalities, running_text=True)
    top = _level(pipeline, 1, ["drinks", "transport"], phi @ PSI, np.full((2, 1), 0.5), np.full(2, 0.5))
    record = TrainingRecord(read={"documents": len(rows())}, warnings=["a <b>warning</b>"])
    return Hierarchy(pipeline, [top, _level(pipeline, 2, list(LEAVES), phi, PSI, shares)], READING, record)


def rows():
    """Drinks are written about in 2001, and transport in 2002."""
    found = [
        {"id": f"{words[0]}-{n}", "title": f"On {words[0]} {n}", "text": " ".join(words * n), "tags": [tag]}
        | {"date": "2001" if leaf < 3 else "2002", "shelf": f"shelf {leaf}"}
        for leaf, (words, tag) in enumerate(LEAVES.values())
        for n in (1, 2, 3, 4)
    ]
    mixed = {"id": "007", "text": "coffee beans espresso bus"}
    return [
        *found,
        {"id": MARKUP_ID, "title": "<i>T</i>\x1b[2J", "text": MARKUP_TEXT},
        mixed,
        {"id": "blank", "text": ""},
    ]


def labelled(model, given, **settings):
    private = not settings.get("keep_text", True)
    batches = in_memory.from_documents(
        given, parse_settings(READING, {"keep_columns": ["shelf"]}, settings), ["title", "date", "tags", "shelf"]
    )
    return pa.concat_tables(map(documents.labeller(model, batches[0].columns.schema, private=private).label, batches))


def write_table(table, folder, parts=1, model=None):
    """With a `model`, the table says that this one labelled it, as one from `transform` does."""
    folder.mkdir()
    for part in range(parts):
        pq.write_table(table.take(np.arange(part, len(table), parts)), folder / f"part-{part}.parquet")
    if model:
        write_table_manifest(on_local_disk(folder), model.version, folder / TABLE_MANIFEST)
    return folder


def write(folder, model=None, given=None):
    model = model or hierarchy()
    folder.mkdir()
    storage.write_model(model, folder)
    write_table(labelled(model, given or rows()), folder / storage.DOCUMENTS, 3)
    return folder


def with_topics(model, changes):
    """`changes` has new fields by topic id."""
    return model.with_levels(
        lambda level: replace(level, topics=[replace(topic, **changes.get(topic.id, {})) for topic in level.topics])
    )


def with_background(model):
    """One more topic on the top level, which holds only the common word."""
    top = model.levels[0]
    phi = np.column_stack([top.inference.phi, np.arange(len(top.n_wt)) == 0]).astype(np.float32)
    topics = [*top.topics, Topic("L1B1", 1, "background", "common", 0.1, {"text": ["common"], "tags": []})]
    inference = replace(top.inference, phi=phi, prior=np.zeros(3, np.float32))
    return replace(model, levels=[replace(top, topics=topics, inference=inference, n_wt=phi), model.levels[1]])


def with_weak_topics(model):
    """The last topic becomes a tiny copy of the one before, and a faint edge passes the threshold."""
    top, level = model.levels
    inference = replace(level.inference, phi=level.inference.phi[:, [0, 1, 2, 3, 3]])
    topics = [*level.topics[:4], replace(level.topics[4], share=0.001)]
    return replace(model, levels=[top, replace(level, topics=topics, inference=inference, edge_threshold=0.01)])


def _level(pipeline, number, names, phi, psi, shares):
    def top(column, tokens):
        return [
            tokens[row] for row in np.argsort(-column, kind="stable") if column[row] > 0 and tokens[row] != "common"
        ]

    phi = phi.astype(np.float32)
    tops = [{"text": top(column[: len(WORDS)], WORDS), "tags": top(column[len(WORDS) :], TAGS)} for column in phi.T]
    topics = [Topic(f"L{number}T{t + 1}", number, "subject", names[t], shares[t], tops[t]) for t in range(len(names))]
    inference = Inference(phi, pipeline.kappa, np.zeros(len(names), np.float32), 20, 0.0)
    history = [{"seconds": 1.0, "perplexity": value, "held_out_perplexity": None} for value in (9.0, 7.0, 6.5)]
    return LevelState(topics, inference, phi, psi, psi / psi.sum(1, keepdims=True), THRESHOLD, history)
