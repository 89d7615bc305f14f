"""The Python interface. docs/python.md describes it; use it through the names in ``hartm_spark.__all__``."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import scipy.sparse as sp

from hartm_spark.analysis import prediction
from hartm_spark.analysis.queries import damaged
from hartm_spark.corpus.batch import Batch
from hartm_spark.corpus.collection import MemoryCollection
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.corpus.vocabulary import fit_pipeline, in_column_order
from hartm_spark.errors import InputError, listing
from hartm_spark.model import lsi
from hartm_spark.model.hierarchy import Hierarchy, LevelState
from hartm_spark.model.lsi import Lsi
from hartm_spark.readers import objects as in_memory
from hartm_spark.readers.rows import wanted_columns
from hartm_spark.runtime import in_threads
from hartm_spark.settings import parse_settings
from hartm_spark.storage import model_folder as storage
from hartm_spark.storage import outputs as folders
from hartm_spark.text.languages import check_languages
from hartm_spark.training import hierarchy as training
from hartm_spark.views.notebook import html_tree

if TYPE_CHECKING:
    import pandas


class Level:
    """One level of a model. Its arrays are read-only."""

    def __init__(self, state: LevelState, pipeline: Pipeline) -> None:
        self._state, self._pipeline = state, pipeline

    @property
    def topic_ids(self) -> list[str]:
        """In the order of the columns of `phi`."""
        return [topic.id for topic in self._state.subjects]

    @property
    def names(self) -> list[str]:
        return [topic.name for topic in self._state.subjects]

    def phi(self, modality: str | None = None) -> np.ndarray:
        """Words x topics: p(word | topic). None is the main modality."""
        return _view(self._state.inference.phi[self._pipeline.modality(modality).rows, : len(self._state.psi)])

    def background(self, modality: str | None = None) -> np.ndarray:
        """Words x background topics. There are none unless `background_topics` asked for them."""
        return _view(self._state.inference.phi[self._pipeline.modality(modality).rows, len(self._state.psi) :])

    @property
    def psi(self) -> np.ndarray:
        """Topics x parents: p(topic | parent). The top level has one parent, the whole collection."""
        return _view(self._state.psi)

    @property
    def parents(self) -> np.ndarray:
        """Topics x parents: p(parent | topic)."""
        return _view(self._state.parents)


class _AnyKind:
    """What topic models and LSI have in common."""

    def __init__(self, stored: Hierarchy | Lsi) -> None:
        self._stored = stored

    @property
    def kind(self) -> str:
        """The `model` setting that it was trained with."""
        return self._stored.kind

    @property
    def modalities(self) -> list[str]:
        """The main one first."""
        return [modality.name for modality in self._stored.pipeline.modalities]

    def tokens(self, modality: str | None = None) -> list[str]:
        """In the order of the rows of `phi` or `components`. None is the main modality."""
        pipeline = self._stored.pipeline
        return pipeline.tokens(pipeline.modality(modality)).to_pylist()

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the model folder, without a documents table: `hartm transform` makes one."""
        files, place = _locate(os.fspath(path))
        with folders.Output(files, place, storage.MANIFEST, overwrite).staged() as (_, local):
            storage.write_model(self._stored, local)

    def _stacked(
        self, documents: Any, work: Callable[[Batch], list[np.ndarray]], widths: list[int]
    ) -> list[np.ndarray]:
        model = self._stored
        if sp.issparse(documents):
            batches = in_memory.from_matrix(documents, self.tokens())
        else:
            columns = {"text_column": model.reading.get("text_column", self.modalities[0]), "date_column": None}
            settings = parse_settings(
                model.reading, columns, {"modalities": {name: {} for name in self.modalities[1:]}}
            )
            batches = in_memory.from_documents(documents, settings, optional=wanted_columns(settings))
        found = in_threads(work, [piece for batch in batches for piece in model.pipeline.encode(batch).cut(200_000)])
        empty = [np.zeros((0, width), np.float32) for width in widths]
        return [np.vstack(parts) for parts in zip(empty, *found, strict=True)]


class LSIModel(_AnyKind):
    """Latent semantic indexing. Its numbers are coordinates, not probabilities. Get one from `load` or `fit`."""

    def __init__(self, stored: Lsi) -> None:
        super().__init__(stored)
        self._lsi = stored

    @property
    def singular_values(self) -> np.ndarray:
        """The largest first."""
        return _view(self._lsi.singular_values)

    def components(self, modality: str | None = None) -> np.ndarray:
        """Words x components. None is the main modality."""
        return _view(self._lsi.components[self._lsi.pipeline.modality(modality).rows])

    def transform(self, documents: Any) -> np.ndarray:
        """Documents x components. A document with no known token gets zeros."""
        return self._stacked(documents, lambda batch: [self._lsi.project(batch)], [len(self.singular_values)])[0]

    def similar_words(self, word: str, count: int = 10, modality: str | None = None) -> list[tuple[str, float]]:
        """The nearest words, each with its cosine."""
        return self._lsi.similar_words(word, count, modality)

    def __repr__(self) -> str:
        return f"<hartm_spark.LSIModel components={len(self.singular_values)}>"


class Model(_AnyKind):
    """A trained topic model. Get one from `load` or `fit`."""

    def __init__(self, hierarchy: Hierarchy, folder: str | None = None) -> None:
        super().__init__(hierarchy)
        self._hierarchy, self._folder = hierarchy, folder

    @property
    def levels(self) -> list[Level]:
        """From the top down."""
        return [Level(state, self._hierarchy.pipeline) for state in self._hierarchy.levels]

    def transform(self, documents: Any) -> list[np.ndarray]:
        """One documents x topics array per level, for anything that `fit` takes.

        A matrix's columns follow `tokens()`. A document with no known token gets the topics' shares.
        """
        levels = self._hierarchy.levels
        sizes = [len(level.psi) for level in levels]
        return self._stacked(documents, lambda batch: [level.mixtures(batch)[0] for level in levels], sizes)

    def predict(self, documents: Any, modality: str) -> np.ndarray:
        """Documents x `tokens(modality)`: p(token | document), from the documents' other modalities."""
        model, chosen = self._hierarchy, self._hierarchy.pipeline.modality(modality)
        width = chosen.stop - chosen.start
        return self._stacked(documents, lambda batch: [prediction.predict(model, batch, chosen)[0]], [width])[0]

    def table(self, name: str) -> "pandas.DataFrame":
        """A table of the model folder: "topics", "edges", "vocabulary" or "documents", which is read whole."""
        model = self._hierarchy
        tables = {
            "topics": lambda: storage.topics_table(model),
            "edges": lambda: storage.edges_table(model),
            "vocabulary": lambda: model.pipeline.vocabulary,
            "documents": self._documents,
        }
        if name not in tables:
            raise InputError(f"no table {name!r}; there are {listing(tables)}")
        return tables[name]().to_pandas(maps_as_pydicts="strict")

    def __repr__(self) -> str:
        return f"<hartm_spark.Model levels={[len(level.psi) for level in self._hierarchy.levels]}>"

    def _repr_html_(self) -> str:
        return html_tree(self._hierarchy)

    def _documents(self) -> pa.Table:
        if self._folder:
            files, path = _locate(self._folder)
            if files.exists(path := f"{folders.current(files, path)}/{storage.DOCUMENTS}"):
                with files.downloaded(path, without="") as local:
                    try:
                        return pq.read_table(local)
                    except (OSError, pa.ArrowException) as error:
                        raise damaged(path, error) from None
        raise InputError("this model has no documents table; `transform` gives the topics of any documents")


def load(path: str | os.PathLike[str]) -> Model | Any:
    """Open a model folder: a `Model`, or an `LSIModel` if it holds LSI. A local path needs no JVM."""
    files, folder = _locate(os.fspath(path))
    stored = folders.open_any_kind(files, folder)
    return LSIModel(stored) if isinstance(stored, Lsi) else Model(stored, files.uri(folder))


def fit(
    documents: Iterable[Any] | Any,
    levels: int | Sequence[int | Mapping[str, Any]] | None = None,
    *,
    tokens: Sequence[str] | None = None,
    **settings: Any,
) -> Model | Any:
    """Train in memory, with no JVM. Gives a `Model`, or an `LSIModel` for ``model="lsi"``.

    `documents` are texts, lists of tokens, dicts of columns or a pandas DataFrame; or a SciPy sparse
    documents x words matrix, whose columns `tokens` names. Other keywords are the keys of docs/settings.md.
    """
    parsed = parse_settings({**settings, "levels": () if levels is None else levels})
    check_languages(parsed.languages)
    pipeline = None
    if sp.issparse(documents):
        names = [str(token) for token in (range(documents.shape[1]) if tokens is None else tokens)]  # type: ignore[union-attr]
        collection = MemoryCollection(in_memory.from_matrix(documents, names))
        pipeline = in_column_order(fit_pipeline(collection, parsed), names, parsed)
    elif tokens is not None:
        raise InputError("tokens names the columns of a sparse matrix, but the documents are not one")
    else:
        collection = MemoryCollection(in_memory.from_documents(documents, parsed))
    if parsed.model == "lsi":
        return LSIModel(lsi.train(collection, parsed, training.Progress(), pipeline))
    return Model(training.train(collection, parsed, training.Progress(), pipeline))


def _locate(path: str) -> tuple[folders.FileSystem, str]:
    if local := folders.local_path(path):
        return folders.LOCAL, os.path.realpath(local)
    from hartm_spark.engines.spark.hadoop import locate
    from hartm_spark.engines.spark.session import session

    return locate(session(), path)


def _view(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view
