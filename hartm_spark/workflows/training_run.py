"""What surrounds the learning in train, update, add-level and edit: reading before it, labelling and writing after.

With no `out`, the model and its documents table stay in memory.
"""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import pyarrow as pa

from hartm_spark.analysis.documents.calibrating import calibrated
from hartm_spark.analysis.documents.labelling import Labeller
from hartm_spark.analysis.queries import DocumentTable, count_unclear
from hartm_spark.analysis.review import with_review
from hartm_spark.corpus.advice import long_documents, unspaced_scripts
from hartm_spark.corpus.passages import cut, with_own_snippets
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.engines.base import Documents, Engine
from hartm_spark.engines.joined_table import Carry, JoinedTable
from hartm_spark.engines.tables import MemoryTable
from hartm_spark.errors import Words
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.model.lsi import Lsi
from hartm_spark.runtime import return_freed_memory
from hartm_spark.storage.checkpoints import StoredCheckpoints
from hartm_spark.storage.model_folder import DOCUMENTS, PASSAGES, REJECTS
from hartm_spark.storage.outputs import Output
from hartm_spark.text.tokens import TokenBatch
from hartm_spark.training.checkpoints import Checkpoints
from hartm_spark.training.plan import Plan
from hartm_spark.training.progress import Progress
from hartm_spark.training.taxonomy.teaching import with_new_examples
from hartm_spark.workflows.history import History
from hartm_spark.workflows.models import OpenModel, in_folder, model_output, table_if_any, write_with_report
from hartm_spark.workflows.request import Reading, Request, reading
from hartm_spark.workflows.summary import Summary, level_scores

log = logging.getLogger(__name__)

_INHERITED_KEYS = ("weight_column", "keep_columns", "seed", "holdout", "keep_years")  # by later versions


@dataclass(frozen=True)
class Target:
    """Where a new model goes, and who watches it being trained."""

    out: str | None = None
    overwrite: bool = False
    progress: Progress = field(default_factory=Progress)
    label: bool = True  # whether a model that stays in memory gets a documents table


@dataclass(frozen=True)
class TrainingRun:
    """Documents that have been read, and the place for the model that is made from them."""

    read: Reading
    documents: Documents  # to learn from: those that were read, or with `passage_length` their passages
    progress: Progress
    checkpoints: Checkpoints
    request: Request
    target: Target
    output: Output | None
    summary: Summary
    history: History | None  # of the model that the run starts from

    def with_copies(self, pipeline: Pipeline) -> "TrainingRun":
        """For a new model, whose vocabulary has just been chosen."""
        read = self.read.with_copies(pipeline)
        return self if read is self.read else replace(self, read=read, documents=to_learn_from(read))

    def finish(
        self,
        model: Hierarchy | Lsi,
        plan: Plan | None = None,
        warnings: Iterable[Words] = (),
        counted: bool = True,
        carry: Carry | None = None,
    ) -> OpenModel:
        """Label the documents and write the model. `counted` says whether they are among the model's counts.

        `carry` rewrites the topics of the old rows whose documents were not given.
        """
        read = self.read
        census = read.documents.census
        advice = [*unspaced_scripts(census, read.settings), *long_documents(census, read.settings)]
        record = model.record.changed(warnings=logged([*advice, *model.record.warnings, *warnings]))
        record = record.changed(read=record.read.changed(**read.counts()))
        if counted:
            record = record.changed(learnt=list(dict.fromkeys([*record.learnt, read.documents.survey.fingerprint])))
        if title := read.settings.report_title:  # An update keeps the old settings, but may give a new title.
            record = record.changed(settings=record.settings | {"report_title": title})
        if "keep_years" in read.settings.model_fields_set:
            record = record.changed(settings=record.settings | {"keep_years": read.settings.keep_years})
        model = replace(model, record=record)
        if isinstance(model, Hierarchy):
            model = self._calibrated(model)
        if self.history:
            model = self.history.remembered_in(model.with_topics("update"))
            model = with_new_examples(
                model, self.documents, read.settings.seed_column if counted else None, read.settings.seed
            )
        return self._written(model, plan, carry, self.output) if self.output else self._in_memory(model, carry)

    def _calibrated(self, model: Hierarchy) -> Hierarchy:
        """Topics that have not changed go on giving the answers that they gave."""
        if self.history and self.history.source.model.version == model.version:
            return model
        whole = self.read.documents
        with self.read.engine.phase("calibrate"):
            return calibrated(model, [whole] if self.documents is whole else [whole, self.documents])

    def _written(self, model: Hierarchy | Lsi, plan: Plan | None, carry: Carry | None, output: Output) -> OpenModel:
        read = self.read
        self.summary.done("train")
        return_freed_memory()
        with output.staged() as (staging, local):
            log.info("Labelling the documents")
            for name, documents, table in self._tables(model, carry):
                table.write(documents, read.engine, staging / name)
            written = table_if_any(model, staging / DOCUMENTS, self.request)
            unclear = logged_unclear(written)
            if model.record.update:
                model = self._reviewed(model, written)
            self.summary.done("label")
            read.write_rejects(local / REJECTS)
            write_with_report(model, staging, local, self.request, output.folder.name)
            found = {"read": model.record.read.model_dump(), "levels": level_scores(model, self.checkpoints.resumed)}
            self.summary.write(local, read.engine, **found, unclear=unclear, plan=plan and plan.as_json())
        self.checkpoints.clear()
        log.info("Wrote the model to %s", output.folder)
        return in_folder(model, output.folder, self.request)

    def _in_memory(self, model: Hierarchy | Lsi, carry: Carry | None) -> OpenModel:
        if not self.target.label:
            return OpenModel(model)
        tables, given = {}, {}
        for name, documents, table in self._tables(model, carry):
            rows = pa.concat_tables(documents.stream(table.labeller.label))
            tables[name] = MemoryTable(pa.concat_tables([rows, *table.old_rows()]))
            given[name] = len(rows)
        if model.record.update:
            model = self._reviewed(model, tables[DOCUMENTS])
        opened = OpenModel(model, table=tables[DOCUMENTS], rejects=list(self.read.documents.rejects()))
        return replace(opened, passage_table=tables.get(PASSAGES), given_rows=given[DOCUMENTS])

    def _reviewed(self, model: Hierarchy | Lsi, table: DocumentTable | None) -> Hierarchy:
        assert self.history
        assert table
        return with_review(model.with_topics("update"), table, self.history.matched.sieve.is_new)

    def _tables(self, model: Hierarchy | Lsi, carry: Carry | None) -> Iterator[tuple[str, Documents, JoinedTable]]:
        """Each table's name in the folder, the documents that it gains, and how it is made."""
        wanted = [(DOCUMENTS, self.read.documents, self.read.labeller(model))]
        if self.documents is not self.read.documents:
            wanted.append((PASSAGES, self.documents, self._passage_labeller(model)))
        for name, documents, labeller in wanted:
            if self.history and isinstance(model, Hierarchy):
                yield name, documents, self.history.table(name, labeller, model, carry)
            else:
                yield name, documents, JoinedTable(labeller)

    def _passage_labeller(self, model: Hierarchy | Lsi) -> Labeller:
        plain = self.read.labeller(model, self.documents)
        return plain._replace(label=partial(_label_passages, label=plain.label))


@contextmanager
def training_run(
    command: str, request: Request, target: Target, source: OpenModel | None = None
) -> Iterator[TrainingRun]:
    """Check the target and read the inputs. Until the run is finished, only checkpoints are written."""
    output = None if target.out is None else model_output(request, target.out, target.overwrite, source)
    old = source.model if source else None
    if old:
        stored = old.record.settings
        request = replace(request, defaults={key: stored[key] for key in _INHERITED_KEYS if key in stored})
    with (
        Summary(command, request.inputs) as summary,
        reading(request, old, output, command, once_each=bool(old)) as read,
    ):
        history = History.of(source, read, is_update=command == "update") if source else None
        if old and history:
            read = read.with_copies(old.pipeline, history.earlier_copies)
        summary.done("read")
        documents = to_learn_from(read)
        if documents is not read.documents:
            log.info("Cut the documents into %s passages", f"{documents.census.documents:,}")
        progress = _NamedPasses(read.engine, target.progress)
        checkpoints = StoredCheckpoints(output.folder) if output else Checkpoints()
        try:
            yield TrainingRun(read, documents, progress, checkpoints, request, target, output, summary, history)
        finally:
            checkpoints.clear(only_if_empty=True)


def to_learn_from(read: Reading) -> Documents:
    if not (length := read.settings.passage_length):
        return read.documents
    return read.documents.mapped(partial(cut, length=length))


def logged(warnings: Iterable[Words]) -> list[str]:
    """Log each warning once, for the face to spell. Returns them as text, for the model to keep."""
    by_text = {str(warning): warning for warning in warnings}
    for warning in by_text.values():
        log.warning("%s", warning)
    return list(by_text)


def logged_unclear(table: DocumentTable | None) -> int:
    """Say how many of a table's documents are unclear, and return their number."""
    if count := count_unclear(table) if table else 0:
        log.info("Unclear documents, which fit no topic and stay out of counts and comparisons: %s", f"{count:,}")
    return count


def _label_passages(batch: TokenBatch, label: Callable[[TokenBatch], pa.Table]) -> pa.Table:
    return label(with_own_snippets(batch))


class _NamedPasses(Progress):
    """Puts the level and the pass into the names of the engine's jobs, and tells another Progress."""

    def __init__(self, engine: Engine, shown: Progress) -> None:
        self._engine = engine
        self._shown = shown
        self._name = ExitStack()

    def level_started(self, number: int, levels: int, topics: int, passes: int) -> None:
        self._level = number
        self._pass = 0
        self._next_pass()
        self._shown.level_started(number, levels, topics, passes)

    def pass_done(self, record: dict[str, Any]) -> None:
        self._next_pass()
        self._shown.pass_done(record)

    def level_done(self) -> None:
        self._name.close()
        self._shown.level_done()

    def _next_pass(self) -> None:
        self._pass += 1
        self._name.close()
        self._name.enter_context(self._engine.phase(f"level {self._level}, pass {self._pass}"))
