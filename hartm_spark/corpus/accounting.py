"""Say how much of a collection a vocabulary keeps."""

import logging
import textwrap
from typing import Any

import pyarrow.compute as pc

from hartm_spark.corpus.census import Census
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.errors import Option

log = logging.getLogger(__name__)

_LOGGED_PASSAGES = 5


def what_was_read(census: Census, pipeline: Pipeline) -> dict[str, Any]:
    """Log each modality's words and tokens and the boilerplate, and return them for model.json."""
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
    passages = pipeline.boilerplate.passages
    if pipeline.boilerplate:
        log.info("Repeated passages are left out as boilerplate; to keep them, %s", Option("drop_boilerplate", False))
    for passage, documents in list(passages.items())[:_LOGGED_PASSAGES]:
        log.info("  in about %s documents: %s", f"{documents:,}", textwrap.shorten(passage, 90, placeholder=" ..."))
    return {"documents": census.documents, "empty": census.empty, "modalities": modalities, "boilerplate": passages}
