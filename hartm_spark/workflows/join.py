"""The workflow that gives back the user's own rows and columns, with the topics added."""

import logging
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.analysis.documents.recognising import BYTES_A_ROW
from hartm_spark.analysis.queries import count_rows
from hartm_spark.engines.base import StoredTable
from hartm_spark.errors import InputError, Message, NoDocumentsError, Option, listing
from hartm_spark.inputs.finding.find import find_inputs
from hartm_spark.inputs.opening.decoding import EncodingError
from hartm_spark.inputs.own_rows import check_has_rows, own_chunks
from hartm_spark.inputs.records import Source
from hartm_spark.inputs.registry import format_of
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.paths import Location
from hartm_spark.runtime import machine_memory
from hartm_spark.settings import Settings, parse_settings
from hartm_spark.storage.outputs import ANOTHER_OUT
from hartm_spark.storage.receipts import check_replaceable, replacing_own
from hartm_spark.text.tokens import KEY, LANGUAGE
from hartm_spark.views.documents import is_within
from hartm_spark.views.graph import lowest_level, subject
from hartm_spark.views.joined.columns import OwnColumns
from hartm_spark.views.joined.files import WRITERS, Joined, Part
from hartm_spark.workflows import embeddings
from hartm_spark.workflows.browse import writable
from hartm_spark.workflows.models import OpenModel
from hartm_spark.workflows.request import optional_columns
from hartm_spark.workflows.row_topics import RowTopics

log = logging.getLogger(__name__)

_SOURCE = "source"
_ON_SPARK = Message("label it with hartm transform ", Option("out_table"), ", and join the tables by id in Spark")


def join(
    opened: OpenModel, inputs: Sequence[str], out: str, branch: str | None = None, depth: int | None = None
) -> None:
    """Write every row of the inputs, in order. They are read twice: for their columns, and then to be written."""
    model = opened.model.with_topics(Option("join"))
    levels = lowest_level(model, branch, depth)
    top = None if branch is None else subject(model, branch)
    format = out.lower().rpartition(".")[2]
    if format not in WRITERS:
        cure = f"end its name in one of {listing(f'.{ending}' for ending in WRITERS)}"
        raise InputError(Message(Option("join"), f" cannot write {out}"), cure=cure)
    settings = _settings(opened, model, inputs)
    sources = _sources(opened, inputs, settings)
    file = _target(opened, out, inputs, sources)
    table = _table(opened)
    own, settings = _own_columns(sources, settings, format, _training_encoding(opened, model))
    topics = RowTopics(model, table, settings)
    added = _added_columns(topics.schema, own, settings, levels)

    def parts() -> Iterator[Part]:
        for chunk in own_chunks(sources, settings):
            rows = topics.of(chunk).append_column(_SOURCE, pa.array(chunk.origins, pa.string()))
            part = Part(list(own.cells(chunk)), rows.select(added.names))
            yield _only(part, pc.equal(rows[f"topic_{top.level}"], top.id)) if top else part
        topics.check(optional_columns(settings, opened.request.settings))

    with replacing_own(file) as local, local.open("wb") as stream:
        named = own.beside(added)
        WRITERS[format](Joined(own, named, parts()), stream)
    if renamed := [name for name in named.names if name not in added.names]:
        log.info("Your columns keep their names, so ours are called %s", listing(renamed))
    topics.tell()
    log.info("Wrote %s%s", out, f", with only the rows of {top.id}" if top else "")


def _settings(opened: OpenModel, model: Hierarchy, inputs: Sequence[str]) -> Settings:
    """The user's, over the model's. Also what training was told of its files, where a file cannot show it."""
    trained = model.record.settings
    told: dict[str, Any] = {key: False for key in ("header", "quoting") if trained.get(key) is False}
    if trained.get("format") not in (None, "table") and all(format_of(name) in (None, "text") for name in inputs):
        told["format"] = trained["format"]
    settings = parse_settings(model.reading, told, *opened.request.layers)
    embeddings.check_wanted(opened.request.settings, model.reading)
    return embeddings.with_encoder(settings, [model.reading])


def _training_encoding(opened: OpenModel, model: Hierarchy) -> str | None:
    return None if "encoding" in opened.request.settings.model_fields_set else model.record.settings.get("encoding")


def _sources(opened: OpenModel, inputs: Sequence[str], settings: Settings) -> list[Source]:
    """Several inputs stay in the order in which they were named."""
    locate = opened.request.locate
    found = find_inputs(locate, list(inputs), settings)
    if found.corpora:
        raise InputError("a prepared corpus has no rows", place=found.corpora[0][0], cure="give the files it came from")
    if reason := found.why_spark():
        raise InputError(Message(Option("join"), f" reads local files, and {reason}"), cure=_ON_SPARK)
    check_has_rows(found.sources)
    places = [locate(name).path for name in inputs]

    def place_of(source: Source) -> int:
        return next((at for at, path in enumerate(places) if f"{source.path}/".startswith(f"{path}/")), len(places))

    return sorted(found.sources, key=place_of)


def _target(opened: OpenModel, out: str, inputs: Sequence[str], sources: list[Source]) -> Location:
    file = writable(opened, out)
    if any(opened.request.locate(name).holds(file) for name in {*inputs, *(source.file for source in sources)}):
        raise InputError(f"{file} is the input, or would become a part of it", cure=ANOTHER_OUT)
    if opened.folder and opened.folder.holds(file) and not opened.model.reading.get("keep_text", True):
        raise InputError(f"{file} would put your texts into a private model's folder", cure=ANOTHER_OUT)
    check_replaceable(file)
    return file


def _table(opened: OpenModel) -> StoredTable | None:
    """None if there is none whose rows can be known again. Those from before version 0.4.0 have no keys."""
    table = opened.documents()
    if not table or KEY not in table.columns:
        return None
    most = machine_memory() // (2 * BYTES_A_ROW)
    if (rows := count_rows(table)) > most:
        cause = f"the table has {rows:,} documents, and this machine's memory allows {most:,} for "
        raise InputError(Message(cause, Option("join")), cure=_ON_SPARK)
    return table


def _own_columns(
    sources: list[Source], settings: Settings, format: str, other_encoding: str | None
) -> tuple[OwnColumns, Settings]:
    """UTF-8 is tried before training's encoding: a file may have been saved again, and cp1251 reads any bytes."""
    try:
        own = OwnColumns.of(own_chunks(sources, settings), format)
    except EncodingError:
        if other_encoding in (None, settings.encoding):
            raise
        return _own_columns(sources, settings.model_copy(update={"encoding": other_encoding}), format, None)
    if not own.origins:
        raise NoDocumentsError("the input holds no rows")
    return own, settings


def _added_columns(found: pa.Schema, own: OwnColumns, settings: Settings, levels: int) -> pa.Schema:
    """Those of the documents export that the user's rows do not have already."""
    has_ids = own.has("id") if settings.id_column is None else own.has(settings.id_column) or "." in settings.id_column
    known = {"id": has_ids, LANGUAGE: own.has(LANGUAGE)}
    columns = [column for column in found if is_within(column.name, levels) and not known.get(column.name)]
    return pa.schema(columns + [pa.field(_SOURCE, pa.string())] * (len(own.origins) > 1))


def _only(part: Part, wanted: pa.ChunkedArray) -> Part:
    mask = wanted.fill_null(False).to_numpy()
    own = [list(compress(cells, mask)) if isinstance(cells, list) else cells.filter(mask) for cells in part.own]
    return Part(own, part.added.filter(mask))
