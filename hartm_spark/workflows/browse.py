"""The workflows that look into a model: one topic, one document, similar documents, comparisons and the report."""

import logging
from typing import Any, overload

import pyarrow as pa

from hartm_spark.analysis import comparison, neighbours, typical
from hartm_spark.analysis.queries import OK, UNCLEAR, TopicAxis, as_records
from hartm_spark.errors import InputError, Message, Option
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.paths import Location
from hartm_spark.storage.model_folder import DOCUMENTS, MANIFEST, PASSAGES, REJECTS
from hartm_spark.storage.outputs import ANOTHER_OUT, replacing
from hartm_spark.storage.receipts import replacing_own
from hartm_spark.text.tokens import KEY
from hartm_spark.views import details
from hartm_spark.views.graph import Graph, subject
from hartm_spark.views.report import REPORT, report
from hartm_spark.views.spreadsheets import Sheet, csv_chunks
from hartm_spark.workflows.models import REPORT_START, OpenModel

log = logging.getLogger(__name__)

_MOST_GROUPS = 1000  # A comparison has a row for each topic in each group, and a column may be as varied as an id.
_NOT_CSV = (".xlsx", ".xls", ".ods", ".json", ".jsonl", ".parquet", ".tsv", ".gz", ".html", ".svg", ".png", ".pdf")


def describe_topic(opened: OpenModel, topic_id: str, top: int) -> dict[str, Any]:
    """A topic with its `top` most typical documents."""
    model = opened.model.with_topics(Option("topic"))
    topic = model.topic(topic_id)
    table = opened.documents()
    found = typical.members(model, table, top, topic.id) if table and topic.role == "subject" else {}
    return details.topic_record(Graph.of(model), topic, found.get(topic.id))


def describe_document(opened: OpenModel, document_id: str) -> dict[str, Any]:
    model = opened.model.with_topics(Option("document"))
    row = _one_document(opened, document_id)
    TopicAxis.of(model).mixtures(row)  # Refuses another model's table.
    shown = row.select([name for name in row.column_names if name != KEY])
    return details.document_record(Graph.of(model), as_records(shown)[0])


def similar(
    opened: OpenModel,
    text: str | None,
    document: str | None,
    top: int,
    modality: str | None = None,
    topic: str | None = None,
) -> pa.Table:
    """The rows of the documents nearest to a text or to a document, with a column `neighbours.DISTANCE`."""
    if (text is None) == (document is None):
        raise InputError(Message("give either ", Option("text"), " or ", Option("document")))
    within = None if topic is None else subject(opened.model.with_topics(Option("topic")), topic).id
    table = opened.needed_documents()
    if document is None:
        row = neighbours.label_text(opened.model, _encodable(text or "", Option("text")), modality)
    else:
        row = _one_document(opened, document)
    if (status := row["status"][0].as_py()) == UNCLEAR:
        log.warning("It is unclear: no topic fits it, so the nearest documents may have little to do with it")
    elif status != OK:
        raise InputError(f"document {document!r} has no topics to compare: its status is {status}")
    found = neighbours.nearest(opened.model, table, row, top, within, document)
    if not found:
        log.warning("There are no other documents%s", f" in {within}" if within else "")
    return found


def neighbour_records(opened: OpenModel, rows: pa.Table) -> tuple[Graph | None, list[dict[str, Any]]]:
    """The rows from `similar` as records for JSON, and the graph that names their topics if there is one."""
    graph = Graph.of(opened.model) if isinstance(opened.model, Hierarchy) else None
    records = as_records(rows.drop_columns(neighbours.DISTANCE))
    records = [details.document_record(graph, record) for record in records] if graph else records
    distances = rows[neighbours.DISTANCE].to_pylist()
    return graph, [record | {"distance": distance} for record, distance in zip(records, distances, strict=True)]


def similar_words(
    opened: OpenModel, word: str, top: int, modality: str | None, topic: str | None
) -> list[dict[str, Any]]:
    if isinstance(opened.model, Hierarchy):
        raise InputError(Message(Option("word"), " goes with an LSI model"), cure=Message("here, use ", Option("text")))
    if topic is not None:
        opened.model.with_topics(Option("topic"))
    return [{"word": other, "cosine": cosine} for other, cosine in opened.model.similar_words(word, top, modality)]


def write_report(opened: OpenModel, out: str | None, title: str | None = None) -> None:
    """With no `out`, the report goes into the model's folder."""
    model = opened.model.with_topics("a report")
    file = opened.source() / REPORT if out is None else writable(opened, out)
    page = report(model, opened.documents(), title, opened.folder.name if opened.folder else None)
    # A model's own report is written again whenever its names change, so it has no receipt.
    is_own = out is None or (opened.folder and file == opened.folder / REPORT)
    with replacing(file) if is_own else replacing_own(file, REPORT_START) as local:
        local.write_bytes(page)
    log.info("Wrote the report to %s", file)


@overload
def compare(opened: OpenModel, by: str, level: int | None) -> comparison.Comparison: ...
@overload
def compare(
    opened: OpenModel, by: str, level: int | None, unit: str | None = None, out: str | None = None, **options: Any
) -> comparison.Comparison | comparison.Outcome: ...
def compare(
    opened: OpenModel,
    by: str,
    level: int | None,
    unit: str | None = None,
    out: str | None = None,
    **options: Any,
) -> comparison.Comparison | comparison.Outcome:
    """The arguments are those of a `Question`. The result's table is also written to `out`, as CSV, if given."""
    model = opened.model.with_topics("compare")
    if out and out.lower().endswith(_NOT_CSV):
        cause = Message(Option("out"), f" writes CSV, which {out} does not look like")
        raise InputError(cause, cure=Message("end the name in .csv, or use ", Option("json")))
    file = writable(opened, out) if out else None
    question = comparison.Question(by, level, unit, **options)
    found = question.answer(model, opened.needed_documents(), _MOST_GROUPS)
    if isinstance(found, comparison.Comparison) and found.other_groups:
        log.warning("Only the %d largest groups are compared; %d more are left out", _MOST_GROUPS, found.other_groups)
    if file:
        table = found.as_table()
        with replacing_own(file) as local, local.open("wb") as stream:
            stream.writelines(csv_chunks(Sheet("comparison", table.column_names, [table])))
        log.info("Wrote %s", out)
    return found


def writable(opened: OpenModel, out: str) -> Location:
    """Where a file may be written: not over a part of the model."""
    file = opened.request.locate(out)
    file = file.resolved() if file.resolved().exists() or not file.exists() else file  # /dev/stdout may be a pipe.
    if opened.folder and opened.folder != file and opened.folder.holds(file):
        top = file.path.removeprefix(f"{opened.folder}/").partition("/")[0]
        if top in (MANIFEST, DOCUMENTS, PASSAGES, REJECTS, "parameters") or file.name.endswith(".parquet"):
            raise InputError(f"writing {file} would change the model's own files", cure=ANOTHER_OUT)
    return file


def _one_document(opened: OpenModel, document_id: str) -> pa.Table:
    rows = neighbours.find_document(opened.needed_documents(), _encodable(document_id, Option("document")))
    if len(rows) > 1:
        log.warning("Several documents have the id %r; this is one of them", document_id)
    return rows[:1]


def _encodable(text: str, option: Option) -> str:
    try:
        return text.encode().decode()
    except UnicodeError:
        raise InputError(Message(option, " is not valid UTF-8")) from None
