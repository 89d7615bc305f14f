"""Which graphics card this process may use, and a check of its results. Nothing here imports a GPU library."""

from dataclasses import replace

import numpy as np

from hartm_spark.corpus.batch import Batch
from hartm_spark.corpus.sums import SharedMatrix
from hartm_spark.em.kernels import kernel_class
from hartm_spark.em.kernels.base import Kernel, ThetaUpdate
from hartm_spark.errors import InputError, Message, Option

_CHECKED_DOCUMENTS = 32  # A wrong kernel shows on a few, and the check must be quick.
_CHECKED_PASSES = 5  # enough that an error in the iteration shows
_AGREEMENT = 1e-3  # Rounding stays below 1e-5, so a larger difference is a fault.
_SCALE = 2.0**20  # Rounding to whole units then stays under the check's tolerance.
USE_THE_CPU = Message("use ", Option("device", "cpu"))

_assigned = "0"


def assign(address: str) -> None:
    """An engine calls this with the address of the card that its scheduler gave to the task."""
    global _assigned
    _assigned = address


def assigned() -> str:
    return _assigned


def check_available() -> None:
    """Raise at once if this process lacks the gpu extra or a card."""
    kernel_class("cuda")(np.ones((1, 1), np.float32), np.ones(1, np.float32))


def check_against_cpu(kernel: type[Kernel], phi: np.ndarray, kappa: np.ndarray, batch: Batch) -> None:
    """Run a batch's first documents through `kernel` and the dense kernel, and raise if Θ, Z or n_wt differ."""
    batch = batch.take(np.flatnonzero(np.diff(batch.indptr))[:_CHECKED_DOCUMENTS])
    used, renumbered = np.unique(batch.words, return_inverse=True)
    batch = replace(batch, words=renumbered)
    on_card = _results(kernel, phi[used], kappa[used], batch)
    on_cpu = _results(kernel_class("dense"), phi[used], kappa[used], batch)
    for name, expected in on_cpu.items():
        errors = np.nan_to_num(np.abs(on_card[name] - expected), nan=np.inf)
        if errors.max() > _AGREEMENT * expected.max():
            worst = errors.argmax()
            raise InputError(
                f"device=cuda: the card and the CPU disagree on {name}: {on_card[name].flat[worst]:.6g} on the card, "
                f"{expected.flat[worst]:.6g} on the CPU",
                cure=USE_THE_CPU,
            )


def _results(kind: type[Kernel], phi: np.ndarray, kappa: np.ndarray, batch: Batch) -> dict[str, np.ndarray]:
    topics = phi.shape[1]
    kernel = kind(phi, kappa)
    n_wt = SharedMatrix(kernel.shape, threads=1)
    theta, z = kernel.learn(batch, ThetaUpdate(np.zeros(topics), _CHECKED_PASSES), None, _SCALE, n_wt)
    n_wt.finish()
    return {"θ": theta[:, :topics], "p(w|d)": z, "n_wt": n_wt.values[:, :topics] / _SCALE}
