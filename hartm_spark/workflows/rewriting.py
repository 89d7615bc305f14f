"""Rewrite a model's tables for its next version, without reading their documents."""

import logging
from collections.abc import Callable
from dataclasses import replace

import pyarrow as pa

from hartm_spark.analysis.documents.carrying import count_estimated
from hartm_spark.analysis.queries import all_rows
from hartm_spark.engines.tables import MemoryTable
from hartm_spark.inputs.records import Reject
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.model.lsi import Lsi
from hartm_spark.storage.documents import write_rejects
from hartm_spark.storage.model_folder import DOCUMENTS, PASSAGES, REJECTS
from hartm_spark.storage.outputs import Output
from hartm_spark.workflows.models import OpenModel, as_allowed, in_folder, table_if_any, write_with_report
from hartm_spark.workflows.request import Request
from hartm_spark.workflows.summary import Summary, level_scores
from hartm_spark.workflows.training_run import logged_unclear

log = logging.getLogger(__name__)


def rewritten(
    source: OpenModel,
    model: Hierarchy | Lsi,
    change: Callable[[pa.Table], pa.Table],
    rejects: list[Reject],
    request: Request,
    output: Output | None,
    summary: Summary,
) -> OpenModel:
    """The model with what `change` makes of the source's documents and passages. With no `output`, in memory."""
    found = {DOCUMENTS: source.documents(), PASSAGES: source.passages()}
    tables = {name: as_allowed(table, model) for name, table in found.items() if table}
    if output is None:
        changed = {name: MemoryTable(change(all_rows(table))) for name, table in tables.items()}
        made = OpenModel(model, None, changed.get(DOCUMENTS), rejects, passage_table=changed.get(PASSAGES))
        if source.given_rows is None:
            return made
        return replace(made, given_rows=len(change(all_rows(tables[DOCUMENTS])[: source.given_rows])))
    with output.staged() as (staging, local):
        for name, table in tables.items():
            table.write(change, staging / name)
        write_rejects(rejects, local / REJECTS, private=not model.reading.get("keep_text", True))
        unclear = logged_unclear(table_if_any(model, staging / DOCUMENTS, request))
        summary.done("label")
        write_with_report(model, staging, local, request, output.folder.name)
        facts = {"read": model.record.read.model_dump(), "levels": level_scores(model, []), "unclear": unclear}
        summary.write(local, request.engine(output.folder), **facts, plan=None)
    log.info("Wrote the model to %s", output.folder)
    return in_folder(model, output.folder, request)


def logged_estimates(old: Hierarchy, made: OpenModel) -> OpenModel:
    """Say how many rows were dealt to the topics of a split or a new level. Returns the model that was `made`."""
    table = made.documents()
    if table and (count := count_estimated(table, old, made.model.with_topics("an estimate"))):
        log.warning(
            "%s documents were not given, so their new topics are only estimated, from those topics' shares. "
            "An update that is given them labels them by their words, and does not count them again",
            f"{count:,}",
        )
    return made
