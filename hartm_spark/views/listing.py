"""How documents are put in order and what may be asked of a list, for the server's index and for the report alike."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.analysis.documents.fields import Field
from hartm_spark.analysis.queries import OK, UNCLEAR, TopicAxis
from hartm_spark.analysis.typical import fullness
from hartm_spark.errors import InputError, listing
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.numeric import scramble
from hartm_spark.text.tokens import are_copies, string_hashes
from hartm_spark.views.graph import subject

STATUSES = (OK, UNCLEAR, "empty", "no_known_words")
NO_DATE = np.iinfo(np.int32).min
_NUMBER = re.compile(r"\d+")
_SORTED_BY = 200  # characters
_NO_TEXT = 0.01  # the fullness of a document without any. It is over 0, so that its probability still orders it.
_ASKED = "{}"  # stands for what was asked for, in a refusal that the page fills in


def sort_key(text: str | None) -> str:
    """Letter case is ignored, and "part 2" comes before "part 10"."""
    return _NUMBER.sub(lambda number: number[0].zfill(20), (text or "").strip()[:_SORTED_BY].casefold())


def tie_breakers(rows: pa.Table, axis: TopicAxis, fields: Iterable[Field]) -> np.ndarray:
    """(rows,): orders the documents that share an id, wherever they stand in the table.

    It is a hash of what a report shows of them, so never of a kept column.
    """
    path, probabilities = axis.paths(rows)
    texts = (string_hashes(column(rows, name).fill_null("").combine_chunks()) for name in ("title", "snippet"))
    hashes = np.zeros(len(rows), np.uint64)
    for part in (*texts, days(rows), statuses(rows), are_copies(rows), *path.T, *basis_points(probabilities).T):
        hashes = scramble(hashes + part.astype(np.uint64))
    for field in fields:
        if field.kind == "tag":
            numbers, values = field.values(rows)
            hashes = scramble(hashes)
            np.add.at(hashes, numbers, string_hashes(values))
    return hashes.view(np.int64)


def statuses(rows: pa.Table) -> np.ndarray:
    """(rows,): places in STATUSES."""
    return pc.index_in(rows["status"], pa.array(STATUSES)).fill_null(len(STATUSES) - 1).to_numpy()


def days(rows: pa.Table) -> np.ndarray:
    """(rows,): days since 1970, or NO_DATE."""
    return column(rows, "date", pa.date32()).cast(pa.int32()).fill_null(NO_DATE).to_numpy()


def fullness_percent(rows: pa.Table) -> np.ndarray:
    """(rows,): from 0 for a copy to 100 for a full snippet. A document without a text is judged by its title."""
    texts = pc.coalesce(column(rows, "snippet"), column(rows, "title"))
    return np.rint(100 * fullness(texts, without=_NO_TEXT)).astype(np.int32) * ~are_copies(rows)


def basis_points(probabilities: np.ndarray) -> np.ndarray:
    """Whole hundredths of a percent, which Python and JavaScript multiply and compare alike."""
    return np.rint(10_000 * probabilities.astype(np.float64)).astype(np.int32)


def column(rows: pa.Table, name: str, kind: pa.DataType | None = None) -> pa.ChunkedArray:
    """A column as strings, or as `kind`. One that the table lacks is all nulls."""
    kind = kind or pa.large_string()
    return rows[name].cast(kind) if name in rows.column_names else pa.chunked_array([pa.nulls(len(rows), kind)])


def no_status(status: str) -> InputError:
    return InputError(f"no status {status!r}; there are {listing(STATUSES)}")


def no_field(text: str, fields: Iterable[str], cure: str | None = None) -> InputError:
    cause = f"the filter {text!r} is not FIELD:VALUE with a known field; the fields are {listing(fields)}"
    return InputError(cause, cure=cure)


def refusals(model: Hierarchy, tags: Iterable[str], has_kept_columns: bool) -> dict[str, Any]:
    """The server's own words, for assets/selection.js. `topics` has the ids with a reason of their own."""

    def of_topic(topic_id: str) -> str | None:
        try:
            subject(model, topic_id)
        except InputError as error:
            return str(error).replace(repr(topic_id), repr(_ASKED))
        return None

    edited = [one for edit in model.record.edits for ids in (*edit.merge, edit.split) for one in ids]
    outside = [topic.id for topic in model.topics if topic.role != "subject"]
    cure = "kept columns never enter this file, so run hartm serve to filter by one" if has_kept_columns else None
    return {
        "topic": of_topic(_ASKED),
        "topics": [(one, reason) for one in (*edited, *outside) if (reason := of_topic(one))],
        "status": str(no_status(_ASKED)),
        "filter": str(no_field(_ASKED, tags, cure)),
    }
