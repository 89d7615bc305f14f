"""Say how much of a collection a vocabulary keeps."""

import logging
from typing import Any

import pyarrow.compute as pc

from hartm_spark.corpus.census import Census
from hartm_spark.corpus.pipeline import Pipeline

log = logging.getLogger(__name__)


def what_was_read(census: Census, pipeline: Pipeline) -> dict[str, Any]:
    modalities = {}
    for modality in pipeline.modalities:
        rows = pipeline.vocabulary[modality.rows]
        is_main = modality is pipeline.main
        words = rows.filter(~pc.match_substring(pc.field("token"), " ")) if is_main and pipeline.phrases else rows
        total = census.named(pipeline.main.name)[modality.name]
        kept = pc.sum(words["count"]).as_py() or 0.0
        found = {"words": len(words), "phrases": len(rows) - len(words), "kept": kept, "dropped": max(total - kept, 0)}
        modalities[modality.name] = found
        log.info(
            "%s: %s words%s; %s tokens kept, %s dropped", modality.name, f"{len(words):,}",
            f" and {found['phrases']:,} phrases" * bool(found["phrases"]), f"{kept:,.0f}", f"{found['dropped']:,.0f}",
        )  # fmt: skip
    return {"documents": census.documents, "empty": census.empty, "modalities": modalities}
