"""A topic model, as Python users see it. Each method only calls a workflow."""

import logging
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from hartm_spark.analysis.documents import prediction
from hartm_spark.analysis.documents.judging import mixtures_of
from hartm_spark.analysis.documents.named import named_paths, named_paths_and_fit
from hartm_spark.analysis.queries import all_rows
from hartm_spark.api.arguments import Path, as_uri, pandas_index
from hartm_spark.api.base import BaseModel, stacked
from hartm_spark.api.level import Level
from hartm_spark.errors import InputError, Message, Option, listing
from hartm_spark.model.edits import Edit
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.runtime import in_threads
from hartm_spark.training.updating import UpdateLimits
from hartm_spark.tree.tables import edges_table, topics_table
from hartm_spark.views.notebook import html_tree
from hartm_spark.views.progress import watched_progress
from hartm_spark.workflows import browse, edit, evaluate, train
from hartm_spark.workflows.documents import label
from hartm_spark.workflows.names import renamed
from hartm_spark.workflows.request import Request
from hartm_spark.workflows.training_run import Target

if TYPE_CHECKING:
    import pandas

log = logging.getLogger(__name__)


class Model(BaseModel):
    """A trained topic model. Get one from `load` or `fit`. No method changes it.

    Where a method takes `documents`, they are anything that `fit` takes, and a matrix's columns follow `tokens()`.
    Keywords such as `text_column` say how to read them; the default is the way that the model's own were read.
    """

    @property
    def _hierarchy(self) -> Hierarchy:
        return self._opened.model.with_topics("Model")

    @property
    def levels(self) -> list[Level]:
        """From the top down."""
        return [Level(state, self._hierarchy.pipeline) for state in self._hierarchy.levels]

    def label(self, documents: Any = None, **settings: Any) -> "pandas.DataFrame":
        """Each document's path down the tree, by name. With no `documents`, the model's own are labelled.

        The columns are `id`, `status`, then `topic_1`, `name_1`, `probability_1`, `topic_2` and so on, and `fit`.
        If the documents came from pandas, the result has their index, so it can be joined to them.
        """
        if documents is None:
            labels = named_paths_and_fit(self._hierarchy, self._documents())
            return _indexed(labels.to_pandas(), self._index, self._opened.given_rows)
        request = self._request(documents, settings)
        return _indexed(label(self._hierarchy, request).to_pandas(), pandas_index(request))

    def transform(self, documents: Any, **settings: Any) -> list[np.ndarray]:
        """One documents x topics array per level. A document with no known token gets the topics' shares."""
        model = self._hierarchy
        found = in_threads(lambda batch: mixtures_of(model, batch), self._tokenised(documents, settings))
        return stacked(found, [len(level.psi) for level in model.levels])

    def predict(self, documents: Any, modality: str, **settings: Any) -> np.ndarray:
        """Documents x `tokens(modality)`: p(token | document), from the documents' other modalities."""
        model = self._hierarchy
        chosen = model.pipeline.modality(modality)
        width = chosen.stop - chosen.start
        (found,) = self._stacked(
            documents, settings, lambda batch: [prediction.predict(model, batch, chosen)[0]], [width]
        )
        return found

    def table(self, name: str) -> "pandas.DataFrame":
        """A table of the model folder: "topics", "edges", "vocabulary", "documents" or "passages", read whole."""
        model = self._hierarchy
        tables = {
            "topics": lambda: topics_table(model),
            "edges": lambda: edges_table(model),
            "vocabulary": lambda: model.pipeline.vocabulary,
            "documents": self._documents,
            "passages": self._passages,
        }
        if name not in tables:
            raise InputError(f"no table {name!r}; there are {listing(tables)}")
        frame = tables[name]().to_pandas(maps_as_pydicts="strict")
        return _indexed(frame, self._index if name == "documents" else None, self._opened.given_rows)

    def compare(
        self,
        by: str = "date",
        level: int | None = None,
        *,
        period: str | None = None,
        adjust: str | Sequence[str] | None = None,
        cluster: str | None = None,
        outcome: str | None = None,
    ) -> "pandas.DataFrame":
        """Each topic's share of the model's documents in each period, or for each value of a kept column or tag.

        The columns are `topic`, `name`, `group`, `documents` (of the group, that count for the topic), `share`, and its
        95% interval, `low` and `high`. `level` None means all levels. `attrs` has the lists `rising`, `falling`,
        `peaks` and `distinctive`. `period` is "day", "week", "month", "quarter", "year" or the like of "5 years";
        None chooses by the dates.

        `adjust` names columns to hold fixed. Documents that share a value of `cluster`, such as an author, are not
        taken to be independent. With an `outcome`, a number or a yes/no, there is instead a row for each topic, with
        its `effect`, `low` and `high`; ``attrs["meaning"]`` says what the effect is.
        """
        self._own_documents()
        held = [adjust] if isinstance(adjust, str) else [] if adjust is None else list(adjust)
        found = browse.compare(self._opened, by, level, period, adjust=held, cluster=cluster, outcome=outcome)
        frame = found.as_table().to_pandas()
        frame.attrs = found.findings()
        return frame

    def evaluate(self, documents: Any, label_column: str | None = None, **settings: Any) -> dict[str, Any]:
        """The scores that `hartm evaluate --json` prints. A `label_column` adds `accuracy` and `confusion`."""
        return evaluate.evaluate(self._hierarchy, self._request(documents, settings), label_column)

    def update(
        self,
        documents: Any,
        *,
        fade: float = UpdateLimits.fade,
        new_topics: int = UpdateLimits.new_topics,
        **settings: Any,
    ) -> "Model":
        """A new model that has learnt these documents too, with the same ids. Its table has all, these first.

        `fade` is the share of the old counts to forget each time the collection doubles, and `new_topics` the most
        topics that a level may gain.
        """
        request = self._request(documents, settings)
        target = Target(progress=watched_progress())
        opened = train.update(self._opened, request, UpdateLimits(fade, new_topics), target)
        return Model(opened, pandas_index(request))

    def edit(
        self,
        documents: Any = None,
        *,
        merge: Sequence[Sequence[str]] | None = None,
        split: Mapping[str, int] | None = None,
        hide: Sequence[str] | None = None,
        move: Mapping[str, str] | None = None,
        **settings: Any,
    ) -> "Model":
        """A new model with a corrected tree. The other topics keep their ids, names and words.

        For example ``merge=[["L2T3", "L2T9"]], split={"L2T4": 3}, hide=["L2T7"], move={"L2T5": "L1T2"}``.
        Only a split needs `documents`. If they are given, they are labelled afresh; the other rows stay.
        """
        step = Edit.parse({"merge": merge, "split": split, "hide": hide, "move": move})
        request = Request(layers=[settings]) if documents is None else self._request(documents, settings)
        opened = edit.edit(self._opened, request, [step], Target())
        return Model(opened, self._index if documents is None else pandas_index(request))

    def rename(self, names: Mapping[str, str]) -> "Model":
        """A new model with these names, by topic id: ``{"L2T17": "Gun control"}``."""
        if not hasattr(names, "items"):
            raise InputError('names must map topic ids to names, as in {"L2T17": "Gun control"}')
        return Model(renamed(self._opened, names), self._index)

    def report(self, path: Path, title: str | None = None) -> None:
        """Write the hierarchy browser: one HTML file that opens offline."""
        browse.write_report(self._opened, as_uri(path), title)

    def __repr__(self) -> str:
        return f"<hartm_spark.Model levels={[len(level.psi) for level in self._hierarchy.levels]}>"

    def _repr_html_(self) -> str:
        return html_tree(self._hierarchy)

    def _named(self, rows: pa.Table) -> pa.Table:
        return named_paths(self._hierarchy, rows)

    def _passages(self) -> pa.Table:
        if not (table := self._opened.passages()):
            raise InputError(
                "this model has no table of passages", cure=Message("train with ", Option("passage_length"))
            )
        return all_rows(table)

    def _documents(self) -> pa.Table:
        return all_rows(self._own_documents("`label` gives the topics of any documents"))


def _indexed(frame: "pandas.DataFrame", index: Any, given: int | None = None) -> "pandas.DataFrame":
    """pandas aligns rows by index, so a fresh one would pair a filtered table with other documents' topics.

    Only the first `given` rows are the index's. Those of earlier runs follow.
    """
    if index is None:
        return frame
    if len(index) != (len(frame) if given is None else given):
        log.warning("Some records were skipped, so the result does not have the documents' index; match them by id")
        return frame
    if len(index) < len(frame):
        import pandas

        # Each needs a label of its own, or pandas would refuse to align the others.
        earlier = [f"earlier {number}" for number in range(1, len(frame) - len(index) + 1)]
        labels = (
            pandas.MultiIndex.from_arrays([earlier] * index.nlevels) if index.nlevels > 1 else pandas.Index(earlier)
        )
        index = index.append(labels).set_names(index.names)
    # pandas refuses to merge or group on a name that both the index and a column have.
    frame.index = index.set_names([None if name in frame.columns else name for name in index.names])
    return frame
