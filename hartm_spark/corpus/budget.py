"""How much memory a model needs, worked out before any training."""

from dataclasses import dataclass

from hartm_spark.errors import InputError

_BASE = 0.4e9  # the interpreter, the libraries, and the batches in flight


@dataclass(frozen=True)
class MemoryEstimate:
    """Bytes of Python memory, outside the JVM's heap."""

    words: int
    sizes: list[int]  # each level's topics
    start: float = 0  # what the seeded start needs on the driver while it runs

    @property
    def driver(self) -> float:
        """Φ and n_wt of every level, three working copies for the largest, and the start."""
        return _BASE + 4 * self.words * (2 * sum(self.sizes) + 3 * max(self.sizes)) + self.start

    @property
    def task(self) -> float:
        """Φ as received and as padded, with a float64 n_wt; or, when labelling, both forms of every level's Φ."""
        return _BASE + 4 * self.words * max(4 * (max(self.sizes) + 16), 2 * sum(self.sizes))

    def check(self, where: str, needed: float, available: float, otherwise: str) -> None:
        if needed > available:
            start = self.start if needed >= self.driver else 0  # Fewer words would not make it smaller.
            words = int(self.words * max(available - start - 2 * _BASE, 0) / (needed - start) * 0.9)
            cures = [f"--max-words {words}"] * bool(words) + ["fewer topics in --levels"]
            if start > needed / 10:
                cures.append(f"--set init=random (the seeded start takes {start / 1e9:.1f} GB)")
            raise InputError(
                f"{self.words:,} words at {max(self.sizes):,} topics need about {needed / 1e9:.1f} GB {where}, "
                f"which has {available / 1e9:.1f} GB. "
                f"Use {', '.join(cures)}, or {otherwise}."
            )
