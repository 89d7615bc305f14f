"""Write a collection's counts in BigARTM's formats. Each is one file, so the driver writes it, part by part."""

import logging
from pathlib import Path

import pyarrow as pa

from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.corpus.vocabulary import fit_pipeline
from hartm_spark.engines.spark import outputs
from hartm_spark.engines.spark.collection import SparkCollection
from hartm_spark.engines.spark.sharing import broadcast
from hartm_spark.errors import InputError
from hartm_spark.storage import count_files as writers
from hartm_spark.storage.model_folder import write_json
from hartm_spark.workflows.runs import Request, output_at, reading

log = logging.getLogger(__name__)

_MANIFEST = "_converted"  # JSON, under a name that no reader takes for input


def convert(request: Request, to: str, out: str, overwrite: bool) -> None:
    if to not in ("vw", "uci"):
        raise InputError(f"--to takes vw or uci, not {to!r}")
    output = output_at(request, out, _MANIFEST, overwrite)
    with reading(request, output=output) as (collection, settings), output.staged() as (_, local):
        pipeline = fit_pipeline(collection, settings)
        tokens = writers.spellings(pipeline)
        if changed := sum(
            new != old for new, old in zip(tokens, pipeline.vocabulary["token"].to_pylist(), strict=True)
        ):
            log.info("%s tokens have _ in place of a space, a colon or a leading bar", f"{changed:,}")
        _write(collection, pipeline, tokens, to, local)
        outputs.write_rejects(collection, local, "_rejects.jsonl")
        write_json({"read": outputs.what_was_read(collection)}, local / _MANIFEST)
    log.info("Wrote %s", out)


def _write(collection: SparkCollection, pipeline: Pipeline, tokens: list[str], to: str, local: Path) -> None:
    with broadcast(collection.context, pipeline) as shared:
        parts = collection.batches.map(lambda batch: (shared.value.count(batch), batch.columns["id"].to_pylist()))
        if to == "vw":
            with (local / "corpus.vw").open("w", encoding="utf-8") as file:
                spelled = pa.array(tokens, pa.string())
                file.writelines(writers.vw_lines(*part, pipeline, spelled) for part in parts.toLocalIterator())
            return
        modalities = map(writers.safe, pipeline.vocabulary["modality"].to_pylist())
        lines = (f"{token} {modality}\n" for token, modality in zip(tokens, modalities, strict=True))
        (local / "vocab.corpus.txt").write_text("".join(lines), encoding="utf-8")
        with (local / "docword.corpus.txt").open("w") as file, (local / "_ids").open("w", encoding="utf-8") as names:
            file.write(f"{collection.census.documents}\n{len(tokens)}\n{parts.map(lambda part: part[0].nnz).sum()}\n")
            first = 1
            for counts, ids in parts.toLocalIterator():
                file.write(writers.uci_lines(counts, first))
                names.writelines(" ".join(name.splitlines()) + "\n" for name in ids)
                first += len(ids)
