"""Move models from BigARTM, and documents to it."""

import logging
import operator
from functools import partial
from pathlib import Path

import pyarrow as pa
import scipy.sparse as sp

from hartm_spark.analysis.naming import with_names
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.corpus.vocabulary import fit_pipeline
from hartm_spark.engines.base import Documents
from hartm_spark.errors import InputError, Message, Option
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.storage import count_files as writers
from hartm_spark.storage.bigartm import import_model
from hartm_spark.storage.outputs import FolderKind
from hartm_spark.storage.schema import write_json
from hartm_spark.text.tokens import TokenBatch
from hartm_spark.workflows.models import OpenModel, model_output, save
from hartm_spark.workflows.request import Request, reading

log = logging.getLogger(__name__)

# The marker is JSON, under a name that no reader takes for input.
_CONVERTED = FolderKind("_converted", ("read",), r"corpus\.vw|(vocab|docword)\.corpus\.txt|_ids|_rejects\.jsonl")


def from_bigartm(saved: Path, dictionary: Path | None, request: Request, out: str, overwrite: bool) -> Hierarchy:
    output = model_output(request, out, overwrite)
    model = with_names(import_model(saved, dictionary, request.settings))
    save(OpenModel(model), output)
    return model


def convert(request: Request, to: str, out: str, overwrite: bool) -> None:
    """Write the counts that training would see. Each format is one file, so this process writes it, part by part."""
    if to not in ("vw", "uci"):
        raise InputError(Message(Option("to"), f" takes vw or uci, not {to!r}"))
    output = request.output(out, _CONVERTED, overwrite)
    with reading(request, output=output, name="convert") as read, output.staged() as (_, local):
        pipeline = fit_pipeline(read.documents, read.settings)
        tokens = writers.spellings(pipeline)
        if changed := sum(
            new != old for new, old in zip(tokens, pipeline.vocabulary["token"].to_pylist(), strict=True)
        ):
            log.info("%s tokens have _ in place of a space, a colon or a leading bar", f"{changed:,}")
        (_write_vw if to == "vw" else _write_uci)(read.documents, pipeline, tokens, local)
        read.write_rejects(local / "_rejects.jsonl")
        write_json({"read": read.counts()}, local / _CONVERTED.marker)
    log.info("Wrote %s", out)


def _write_vw(documents: Documents, pipeline: Pipeline, tokens: list[str], local: Path) -> None:
    spelled = pa.array(tokens, pa.string())
    with (local / "corpus.vw").open("w", encoding="utf-8") as file:
        for counts, ids in documents.stream(partial(_counted, pipeline)):
            file.write(writers.vw_lines(counts, ids, pipeline, spelled))


def _write_uci(documents: Documents, pipeline: Pipeline, tokens: list[str], local: Path) -> None:
    modalities = map(writers.safe, pipeline.vocabulary["modality"].to_pylist())
    lines = (f"{token} {modality}\n" for token, modality in zip(tokens, modalities, strict=True))
    (local / "vocab.corpus.txt").write_text("".join(lines), encoding="utf-8")
    entries = documents.reduce(partial(_entries, pipeline), operator.add)
    with (local / "docword.corpus.txt").open("w") as file, (local / "_ids").open("w", encoding="utf-8") as names:
        file.write(f"{documents.census.documents}\n{len(tokens)}\n{entries}\n")
        first = 1
        for counts, ids in documents.stream(partial(_counted, pipeline)):
            file.write(writers.uci_lines(counts, first))
            names.writelines(" ".join(name.splitlines()) + "\n" for name in ids)
            first += len(ids)


def _counted(pipeline: Pipeline, batch: TokenBatch) -> tuple[sp.csr_array, list[str]]:
    return pipeline.count(batch), batch.columns["id"].to_pylist()


def _entries(pipeline: Pipeline, batch: TokenBatch) -> int:
    return pipeline.count(batch).nnz
