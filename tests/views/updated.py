"""The handmade model as two updates would have left it, and its table with rows of three versions."""

from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow as pa

from hartm_spark.analysis.review import with_review
from hartm_spark.engines.tables import MemoryTable
from hartm_spark.model.record import Birth, DocumentCounts, UpdateRecord
from hartm_spark.storage import model_folder
from tests.views import handmade

NAMES = list(handmade.LEAVES)


def _change(kind, topic, name, **more):
    return {"change": kind, "topic": topic, "level": 2, "name": name, "words": ["bus", "<i>route</i>"]} | more


FIRST_CHANGES = [
    _change("appeared", "L2T5", "trains", parent="L1T2", split_from="L2T4"),
    _change("appeared", "L2T6", "<b>ferries</b>", parent="L1T3", split_from=None),
    _change("drifted", "L2T2", NAMES[1], distance=0.5, old_words=["cocoa"], name_kept=True),
]
SECOND_CHANGES = [
    _change("drifted", "L2T1", NAMES[0], distance=0.4, old_words=["<u>mate</u>"], name_kept=True),
    _change("drifted", "L2T3", NAMES[2], distance=0.3, old_words=["diner"], old_name="<s>diner</s>"),
    _change("moved", "L2T4", NAMES[3], parent="L1T2", old_parent="L1T1"),
    _change("died", "L2T6", "<b>ferries</b>"),
]


def batch(year, counts):
    """With no ids, so that every batch has the same derived ones."""
    leaves = np.repeat(range(len(counts)), counts)
    texts = [" ".join(handmade.LEAVES[NAMES[leaf]][0] * (1 + at)) for at, leaf in enumerate(leaves)]
    return [{"text": f"In {year}, part {at}: {text}", "date": str(year)} for at, text in enumerate(texts)]


def with_column(rows, name, values):
    return rows.set_column(rows.column_names.index(name), name, pa.array(values, rows.field(name).type))


@cache
def model_and_rows():
    model = handmade.hierarchy()
    rows = handmade.labelled(model, batch(2001, [30, 30, 10, 30]))
    paths = [["L1T1", "L2T4"] if "L2T4" in path else path for path in rows["path"].to_pylist()]  # It has moved since.
    rows = with_column(with_column(rows, "path", paths), "labelled_by", ["m-first"] * len(rows))
    for name in ("document_key", "document_tags", "fit", "shelf"):  # as in the rows of an older release
        rows = with_column(rows, name, [None] * len(rows))
    steps = [(2002, [10, 10, 3, 5, 5], FIRST_CHANGES), (2003, [3, 80, 10, 15, 15], SECOND_CHANGES)]
    for (year, counts, changes), versions in zip(steps, (["m-first"], ["m-first", "m-second"]), strict=True):
        new = handmade.labelled(model, batch(year, counts))
        documents = DocumentCounts(added=len(new), again=4, replaced=2, expired=1, total=len(rows) + len(new))
        update = UpdateRecord(documents=documents, fade=0.1, new_topics=1, words={"added": 3}, changes=changes)
        births = {"L2T5": Birth(since=1, origins={"L2T4": 1})}
        record = model.record.with_update_past().changed(update=update, earlier_versions=versions, births=births)
        table = MemoryTable(pa.concat_tables([rows, new]))
        model = with_review(replace(model, record=record), table, lambda some: np.ones(len(some), bool))
        if year == 2002:
            new = with_column(new, "labelled_by", ["m-second"] * len(new))
            review = model.record.update.review.model_copy(update={"version": "m-second"})
            model = replace(model, record=model.record.changed(update=update.changed(review=review)))
        rows = pa.concat_tables([rows, new])
    return model, rows


def write(folder):
    model, rows = model_and_rows()
    folder.mkdir()
    model_folder.write_model(model, folder)
    handmade.write_table(rows, folder / model_folder.DOCUMENTS, 3)
    return folder
