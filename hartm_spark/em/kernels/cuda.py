"""The E-step of equation (3) on an NVIDIA card, in Triton. Experimental: see docs/gpu.md.

`infer_documents` runs a program per document. `add_words` runs a program per run of one word's entries, and adds
whole numbers into an int64 n_wt, so the order of the programs cannot change the sum.
With TRITON_INTERPRET=1 both run in Triton's interpreter on the CPU, which is how the tests check them.
"""

import logging
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from hartm_spark.corpus.batch import Batch, writable
from hartm_spark.corpus.sums import SharedMatrix
from hartm_spark.em.kernels import base, cards
from hartm_spark.em.kernels.base import Evidence, ThetaUpdate
from hartm_spark.errors import InputError, Message, Option

try:
    import torch
    import triton
    import triton.language as tl
except ImportError as error:
    raise InputError(f"device=cuda needs the gpu extra: pip install 'hartm-spark[gpu]' ({error})") from None

log = logging.getLogger(__name__)

_TILE = 4096  # entries x topics that one program holds in registers, and so the most topics
_RUN = 512  # the most entries of one word that one program adds
_LEAST_Z = tl.constexpr(base.LEAST_Z)
_TINY = tl.constexpr(base.TINY)
_RULED_OUT_TOKENS = tl.constexpr(base.RULED_OUT_TOKENS)

_launching = threading.Lock()  # Neither Triton's compiler nor its interpreter may run in two threads.
_kept: dict[tuple[Any, ...], "_Entries"] = {}  # the batches that stay on a card while their host arrays live
_checked: set[Any] = set()  # the cards that have agreed with the CPU in this process


class CudaKernel(base.TwoStepKernel):
    """See `base.Kernel`. Θ and Z return to the host after each batch; Φ and n_wt stay on the card."""

    def __init__(self, phi: np.ndarray, kappa: np.ndarray) -> None:
        if phi.shape[1] > _TILE:
            raise InputError(f"device=cuda takes at most {_TILE:,} topics in a level, not {phi.shape[1]:,}")
        self.shape = phi.shape
        self._phi = phi
        self._kappa = kappa
        self._copies: dict[Any, tuple[Any, Any]] = {}  # Φ and κ by card: a worker's next task may get another card
        self._sums: weakref.WeakKeyDictionary[SharedMatrix, Any] = weakref.WeakKeyDictionary()
        self._lock = threading.Lock()
        with self._on_card() as card:
            self._parameters(card)

    def load(self, batch: Batch) -> Batch:
        """Keep the batch on the card for later calls and passes, if there is room."""
        with self._on_card() as card:
            if (key := _key(batch, card)) not in _kept and len(batch.words) and _has_room(card):
                _kept[key] = _Entries.of(batch, card)
                for array in (batch.words, batch.counts):
                    weakref.finalize(_owner(array), _kept.pop, key, None)
        return batch

    def infer(
        self, batch: Batch, start: np.ndarray | None, update: ThetaUpdate, evidence: Evidence | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        topics = self.shape[1]
        with self._on_card() as card:
            self._check_once(card, batch)
            entries = _entries(batch, card)
            theta = torch.full((len(batch), topics), 1 / topics, dtype=torch.float32, device=card)
            if start is not None:
                theta[:] = _tensor(start, card)
            z = torch.empty(len(batch.words), dtype=torch.float32, device=card)
            prior = _tensor(update.prior, card)
            gain = torch.ones_like(prior) if update.gain is None else _tensor(update.gain, card)
            extra = (None, None)
            if evidence is not None:
                extra = _tensor(evidence.rows[:, :topics], card), _tensor(evidence.counts, card)
            arrays = entries.indptr, entries.words, entries.counts, *self._parameters(card), prior, gain, *extra
            _launch(infer_documents, len(batch), topics, *arrays, theta, z, update.passes, float(update.tolerance))
            return theta.cpu().numpy(), z.cpu().numpy()

    def add_counts(self, batch: Batch, theta: np.ndarray, z: np.ndarray, scale: float, n_wt: SharedMatrix) -> None:
        with self._on_card() as card:
            entries = _entries(batch, card)
            order, documents, run_starts, run_words = entries.by_word
            z_dw = _tensor(z, card)[order]
            counts = entries.counts[order] * _tensor(batch.weights, card)[documents]
            ratios = torch.where(z_dw > base.LEAST_Z, counts / z_dw, 0)
            phi = self._parameters(card)[0]
            arrays = run_starts, run_words, documents, ratios, phi, _tensor(theta, card), self._sum_for(n_wt, card)
            _launch(add_words, len(run_words), self.shape[1], *arrays, float(scale))

    def _parameters(self, card: Any) -> tuple[Any, Any]:
        """Φ, (words, topics), and κ, (words,), on a card."""
        with self._lock:
            if card not in self._copies:
                if not _has_room(card, 3 * 4 * self._phi.size):  # Φ in float32 and n_wt in int64
                    _kept.clear()
                self._copies[card] = _tensor(self._phi, card), _tensor(self._kappa, card)
            return self._copies[card]

    def _sum_for(self, n_wt: SharedMatrix, card: Any) -> Any:
        """The card's own int64 n_wt, which is added to the host's once, when the task ends."""
        with self._lock:
            if n_wt not in self._sums:
                sums = self._sums[n_wt] = torch.zeros(self.shape, dtype=torch.int64, device=card)
                n_wt.add_at_finish(lambda: sums.cpu().numpy())
            return self._sums[n_wt]

    def _check_once(self, card: Any, batch: Batch) -> None:
        if card not in _checked and len(batch.words):
            _checked.add(card)  # First, because the check calls this class.
            try:
                cards.check_against_cpu(CudaKernel, self._phi, self._kappa, batch)
            except BaseException:
                _checked.discard(card)
                raise

    @contextmanager
    def _on_card(self) -> Iterator[Any]:
        card = find_card(cards.assigned())
        try:
            with torch.cuda.device(card) if card.type == "cuda" else nullcontext():
                yield card
        except torch.OutOfMemoryError:
            words, topics = self.shape
            raise InputError(
                f"device=cuda: the card has too little free memory. {words:,} words x {topics:,} topics take "
                f"{12 * words * topics / 2**30:.1f} GiB before any document",
                cure=Message("lower ", Option("max_words"), " or ", cards.USE_THE_CPU),
            ) from None


@cache
def find_card(address: str) -> Any:
    """The torch device of a card, or the CPU in Triton's interpreter."""
    if triton.knobs.runtime.interpret:
        log.warning("TRITON_INTERPRET is set, so device=cuda runs in Triton's slow interpreter on the CPU")
        return torch.device("cpu")
    if not address.isdecimal() or int(address) >= torch.cuda.device_count():
        cause = f"device=cuda: PyTorch {torch.__version__} finds no NVIDIA card {address}"
        raise InputError(cause, cure=cards.USE_THE_CPU)
    return torch.device("cuda", int(address))


def block_sizes(topics: int) -> dict[str, int]:
    """The shape of a program's tile: ROWS entries by WIDTH topics, both powers of two."""
    width = max(16, triton.next_power_of_2(topics))
    return {"ROWS": min(64, _TILE // width), "WIDTH": width}


def _launch(program: Any, count: int, topics: int, *arguments: Any) -> None:
    if count:
        with _launching:
            program[(count,)](topics, *arguments, **block_sizes(topics))


@dataclass
class _Entries:
    """A batch's CSR arrays on a card."""

    indptr: Any
    words: Any
    counts: Any

    @classmethod
    def of(cls, batch: Batch, card: Any) -> "_Entries":
        indptr = _tensor(batch.indptr, card, np.int64)
        return cls(indptr, _tensor(batch.words, card, np.int32), _tensor(batch.counts, card))

    @cached_property
    def by_word(self) -> tuple[Any, Any, Any, Any]:
        """The entries sorted by word, and cut into runs of one word.

        Returns:
            Each sorted entry's place in the batch, and its document; where each run starts, (runs + 1,); its word.
        """
        words, order = torch.sort(self.words)
        documents = torch.repeat_interleave(self.indptr.diff())[order]
        starts_run = torch.ones(len(words) + 1, dtype=torch.bool, device=words.device)
        starts_run[1:-1] = words[1:] != words[:-1]
        starts_run[::_RUN] = True
        run_starts = starts_run.nonzero().ravel()
        return order.int(), documents.int(), run_starts, words[run_starts[:-1]]


def _entries(batch: Batch, card: Any) -> _Entries:
    return _kept.get(_key(batch, card)) or _Entries.of(batch, card)


def _key(batch: Batch, card: Any) -> tuple[Any, ...]:
    """Every pass cuts new views from the same arrays, so a batch is known by where its entries lie."""
    return card, batch.words.ctypes.data, batch.counts.ctypes.data, hash(batch.indptr.tobytes())


def _owner(array: np.ndarray) -> np.ndarray:
    return _owner(array.base) if isinstance(array.base, np.ndarray) else array


def _has_room(card: Any, size: int = 0) -> bool:
    """Whether `size` more bytes would leave a quarter of the card free, for the batches at work."""
    if card.type != "cuda":
        return True
    free, total = torch.cuda.mem_get_info(card)
    reusable = torch.cuda.memory_reserved(card) - torch.cuda.memory_allocated(card)
    return free + reusable - size > total / 4


def _tensor(array: np.ndarray, card: Any, kind: type = np.float32) -> Any:
    return torch.from_numpy(writable(array, kind)).to(card, copy=True)


@triton.jit
def _tile(
    topics: tl.tensor, numbers: tl.tensor, matrix: tl.tensor, entries: tl.tensor, last: tl.tensor, t: tl.tensor
) -> tl.tuple:
    """The row numbers that some entries hold, and those rows of a matrix. From entry `last` on, both are zero."""
    number = tl.load(numbers + entries, mask=entries < last, other=0).to(tl.int64)
    inside = (entries < last)[:, None] & (t < topics)[None, :]
    return number, tl.load(matrix + number[:, None] * topics + t[None, :], mask=inside, other=0.0)


@triton.jit
def _ratio(n: tl.tensor, z: tl.tensor) -> tl.tensor:
    return tl.where(z > _LEAST_Z, n / tl.maximum(z, _LEAST_Z), 0.0)


@triton.jit(do_not_specialize=["topics", "passes"])
def infer_documents(
    topics: tl.int32,
    indptr: tl.tensor,
    words: tl.tensor,
    counts: tl.tensor,
    phi: tl.tensor,
    kappa: tl.tensor,
    priors: tl.tensor,
    gains: tl.tensor,
    evidence_rows: tl.tensor,
    evidence_counts: tl.tensor,
    thetas: tl.tensor,
    zs: tl.tensor,
    passes: tl.int32,
    tolerance: tl.float32,
    ROWS: tl.constexpr,
    WIDTH: tl.constexpr,
) -> None:
    """Iterate one document's θ in `thetas`, (documents, topics), and write its Z_dw to `zs`, (entries,).

    It stops, and drops topics, by the same rules as `dense.infer`. The evidence arrays may be None.
    """
    d = tl.program_id(0).to(tl.int64)
    first = tl.load(indptr + d)
    last = tl.load(indptr + d + 1)
    row = tl.arange(0, ROWS)
    t = tl.arange(0, WIDTH)
    theta = tl.load(thetas + d * topics + t, mask=t < topics, other=0.0)
    prior = tl.load(priors + t, mask=t < topics, other=0.0)
    gain = tl.load(gains + t, mask=t < topics, other=0.0)

    masses = tl.full([ROWS], 0, tl.float32)
    for i in range(first, last, ROWS):
        word = tl.load(words + i + row, mask=i + row < last, other=0)
        masses += tl.load(counts + i + row, mask=i + row < last, other=0.0) * tl.load(kappa + word)
    mass = tl.sum(masses)
    if evidence_rows is not None:
        evidence = tl.load(evidence_rows + d * topics + t, mask=t < topics, other=0.0)
        evidence_count = tl.load(evidence_counts + d)
        mass += evidence_count
    faint = tl.minimum(10 * tolerance * mass / topics, _RULED_OUT_TOKENS)

    live = t < topics
    remaining = tl.where(mass > 0, passes, 0)
    while remaining > 0:
        terms = tl.full([ROWS, WIDTH], 0, tl.float32)
        for i in range(first, last, ROWS):
            word_rows, rows = _tile(topics, words, phi, i + row, last, t)
            n = tl.load(counts + i + row, mask=i + row < last, other=0.0) * tl.load(kappa + word_rows)
            terms += rows * _ratio(n, tl.sum(rows * theta[None, :], 1))[:, None]
        dots = tl.sum(terms, 0)
        if evidence_rows is not None:
            dots += evidence * _ratio(evidence_count, tl.sum(evidence * theta))
        n_td = tl.where(live, dots * theta, -1.0)
        new = n_td * gain + prior
        new = tl.where(live & (new > mass * _TINY), new, 0.0)
        total = tl.sum(new)
        remaining -= 1
        if total == 0:  # Sparsing left nothing: the document goes wholly to the topic with the largest n_td.
            theta = (t == tl.argmax(n_td, 0)).to(tl.float32)
            remaining *= 0
        else:
            if tolerance > 0:
                before = tl.where(live, theta * total, 0.0)
                live &= (new >= faint) | (new >= before) | (prior > 0)
                remaining = tl.where(tl.sum(tl.abs(new - before)) < tolerance * total, 0, remaining)
            theta = new / total

    if tolerance > 0:  # θ still holds the topics that were dropped last.
        theta = tl.where(live, theta, 0.0)
        theta /= tl.sum(theta)
    tl.debug_barrier()  # Every thread has read the start of θ before any overwrites it.
    tl.store(thetas + d * topics + t, theta, mask=t < topics)
    for i in range(first, last, ROWS):
        rows = _tile(topics, words, phi, i + row, last, t)[1]
        tl.store(zs + i + row, tl.sum(rows * theta[None, :], 1), mask=i + row < last)


@triton.jit(do_not_specialize=["topics"])
def add_words(
    topics: tl.int32,
    run_starts: tl.tensor,
    run_words: tl.tensor,
    documents: tl.tensor,
    ratios: tl.tensor,
    phi: tl.tensor,
    thetas: tl.tensor,
    n_wt: tl.tensor,
    scale: tl.float32,
    ROWS: tl.constexpr,
    WIDTH: tl.constexpr,
) -> None:
    """n_wt += n_dw φ_wt θ_td / Z_dw for one run, in whole units of 1 / `scale`. `ratios` holds n_dw / Z_dw."""
    run = tl.program_id(0)
    last = tl.load(run_starts + run + 1)
    row = tl.arange(0, ROWS)
    t = tl.arange(0, WIDTH)
    cells = tl.load(run_words + run).to(tl.int64) * topics + t
    units = tl.load(phi + cells, mask=t < topics, other=0.0) * scale
    sums = tl.full([WIDTH], 0, tl.int64)
    for i in range(tl.load(run_starts + run), last, ROWS):
        theta = _tile(topics, documents, thetas, i + row, last, t)[1]
        ratio = tl.load(ratios + i + row, mask=i + row < last, other=0.0)
        sums += tl.sum(tl.floor(theta * ratio[:, None] * units[None, :] + 0.5).to(tl.int64), 0)
    tl.atomic_add(n_wt + cells, sums, mask=sums != 0, sem="relaxed")
