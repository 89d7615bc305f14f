"""The two ways to get a model in Python."""

from collections.abc import Mapping, Sequence
from typing import Any

from hartm_spark.api.arguments import Path, as_uri, pandas_index, request_for
from hartm_spark.api.lsi import LSIModel
from hartm_spark.api.model import Model
from hartm_spark.views.progress import watched_progress
from hartm_spark.workflows import train
from hartm_spark.workflows.models import OpenModel, open_model
from hartm_spark.workflows.training_run import Target


def load(path: Path) -> Model | Any:
    """Open a model folder: a `Model`, or an `LSIModel` if it holds LSI. A local path needs no JVM."""
    return wrapped(open_model(as_uri(path)))


def fit(
    documents: Any,
    levels: int | Sequence[int | Mapping[str, Any]] | None = None,
    *,
    tokens: Sequence[str] | None = None,
    **settings: Any,
) -> Model | Any:
    """Train a `Model`, or an `LSIModel` for ``model="lsi"``, and label its documents.

    Args:
        documents: Texts, lists of tokens or dicts of columns; a pandas, Polars, Arrow or Spark table; a
            `pathlib.Path` or a list of them; or a SciPy or NumPy matrix of documents x words.
        levels: The number of topics on each level, from the top, such as ``[10, 50]``. By default the data decides.
        tokens: The names of a matrix's columns.
        **settings: Any key of docs/settings.md, such as ``text_column="abstract"`` or ``language="ru"``.

    Raises:
        InputError: The documents or the settings are at fault; the message says how.
    """
    request = request_for(documents, {**settings, "levels": () if levels is None else levels}, tokens)
    opened = train.train(request, Target(progress=watched_progress()))
    return wrapped(opened, pandas_index(request))


def wrapped(opened: OpenModel, index: Any = None) -> Model | LSIModel:
    return LSIModel(opened) if opened.model.kind == "lsi" else Model(opened, index)
