"""Reviews with planted findings, over uneven dates, as a report and on a server."""

from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pyarrow as pa

from hartm_spark.analysis.documents.labelling import labeller
from hartm_spark.inputs.objects import from_documents
from hartm_spark.settings import parse_settings
from hartm_spark.storage import model_folder
from tests.serve.helpers import running
from tests.views import handmade
from tests.views.browser.reader import write_report

MONTHS = [f"{year}-{month:02}-01" for year in (2001, 2002, 2003) for month in range(1, 13)]
THIN, SKIPPED, GAP, SPIKE = MONTHS[5], MONTHS[9], MONTHS[21:27], MONTHS[14]
STRAY = "1800-01-01"  # So far off that a comparison leaves out the empty months between.
TEA, COFFEE, BUFFET, BUS, TRAIN = range(5)
COLUMNS = ["stars", "liked", "desk", "thread"]


def _leaves(month):
    """Buses rise as tea falls, coffee has one great month, and the buffet has a thin month to itself."""
    if month == SKIPPED or month in GAP:
        return []
    if month == THIN:
        return [BUFFET] * 3
    buses = 2 + MONTHS.index(month) // 2
    counts = [10, 34, 2, 2, 2] if month == SPIKE else [34 - buses, 4, 4, buses, 8]
    return np.repeat(range(5), counts).tolist()


def rows():
    """Trains get more stars, and are liked. The desk has more buses in the north."""
    random = np.random.default_rng(0)
    words = [own for own, _ in handmade.LEAVES.values()]
    dated = [(STRAY, TEA)] * 2 + [(month, leaf) for month in MONTHS for leaf in _leaves(month)]
    return [
        {"id": f"r{at}", "title": f"{words[leaf][0]} {month}", "text": " ".join(words[leaf] * 3), "date": month}
        | {"tags": [handmade.TAGS[leaf], f"tag {random.integers(25)}"], "thread": f"t{at % 97}"}
        | {"stars": int(random.integers(1, 9)) + 4 * (leaf == TRAIN)}
        | {"liked": "yes" if random.random() < (0.9 if leaf == TRAIN else 0.3) else "no"}
        | {"desk": "<i>north</i>" if random.random() < (0.8 if leaf == BUS else 0.4) else "south"}
        for at, (month, leaf) in enumerate(dated)
    ]


@contextmanager
def pages(folder):
    """The addresses of the report and of the served page."""
    model = handmade.hierarchy()
    model = replace(model, record=model.record.changed(settings={"report_title": "Reviews & <b>more</b>\x1b"}))
    settings = parse_settings(handmade.READING, {"keep_columns": COLUMNS})
    batches = from_documents(rows(), settings, ["title", "date", "tags", *COLUMNS])
    label = labeller(model, batches[0].columns.schema, private=False).label
    folder.mkdir()
    model_folder.write_model(model, folder)
    handmade.write_table(pa.concat_tables(map(label, batches)), folder / model_folder.DOCUMENTS)
    with running(folder, index_folder=folder.parent / "index") as served:
        yield {"report": write_report(folder), "served": served}
