"""A checksum of documents, by which a scan proves that it saw those that were read."""

from dataclasses import dataclass

import numpy as np

from hartm_spark.errors import InputError
from hartm_spark.numeric import scramble


@dataclass(frozen=True)
class Fingerprint:
    """Identifies some documents whatever their order, so that a lost, doubled or changed one shows."""

    documents: int = 0
    hashes: int = 0  # their sum, modulo 2**64

    @classmethod
    def of(cls, keys: np.ndarray) -> "Fingerprint":
        # A key is linear in the counts. Unscrambled, the sum would miss a word that moved to another document.
        return cls(len(keys), int(scramble(keys).sum(dtype=np.uint64)))

    def __add__(self, other: "Fingerprint") -> "Fingerprint":
        return Fingerprint(self.documents + other.documents, (self.hashes + other.hashes) % 2**64)

    def check(self, read: "Fingerprint", stage: str) -> None:
        """Stop unless these are the documents that were read."""
        if self == read:
            return
        same_number = self.documents == read.documents
        seen = "other documents than the" if same_number else f"{self.documents:,} documents, not the"
        raise InputError(
            f"{stage} saw {seen} {read.documents:,} that were read. "
            "Spark reads lost data again, and the input gave other rows the second time",
            cure="leave the files alone during the run, "
            "and save a DataFrame that uses rand, sample or limit before training on it",
        )
