"""Encode a collection once, for all the runs and systems that a benchmark compares."""

import hashlib
from pathlib import Path

import numpy as np

from hartm_spark.runtime import in_threads
from hartm_spark.text.encoder import find_encoder, load_encoder

MINILM = "Xenova/all-MiniLM-L6-v2"


def encoded(texts: list[str], encoder: str, work: Path) -> Path:
    """A .npy file of (texts, dimensions), as `embedding_model` would encode them. It is kept in `work`."""
    name = hashlib.sha256("\0".join([encoder, *texts]).encode()).hexdigest()[:16]
    file = work / f"vectors-{name}.npy"
    if not file.exists():
        work.mkdir(parents=True, exist_ok=True)
        np.save(file, in_threads(load_encoder(find_encoder(encoder)), texts))
    return file
