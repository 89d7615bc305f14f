"""Vowpal Wabbit as BigARTM spells it: ``id token:count |modality token ...``."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.readers.records import MAX_COUNT, MAX_TOKEN, Parsed, Record, Reject
from hartm_spark.readers.rows import composed
from hartm_spark.settings import Settings
from hartm_spark.text.tokens import DEFAULT_CLASS, Field, TokenBatch, compact

_NUMBER = r"(?i)^[+-]?(\d+\.?\d*(e[+-]?\d+)?|\.\d+(e[+-]?\d+)?|nan|inf|infinity)$"


def parse(records: list[Record], settings: Settings) -> Parsed:
    """Arrow splits the lines and numbers their distinct fields; only those are parsed."""
    if long := [record for record in records if record.value is not None]:
        return _without(records, {id(record): record.value for record in long}, settings)
    split = pc.ascii_split_whitespace(pa.array([record.text.strip(" \t\v\f") for record in records], pa.large_string()))
    starts, flat = split.offsets.to_numpy(), split.flatten()
    titles = flat.take(starts[:-1]).to_pylist()
    untitled = np.array([title.startswith("|") for title in titles])
    fields = pc.dictionary_encode(flat)
    spellings, ids = fields.dictionary, fields.indices.to_numpy()
    is_bar = pc.starts_with(spellings, "|").to_numpy(zero_copy_only=False)
    tokens, counts = _split_counts(spellings)

    is_token = (~is_bar).take(ids)
    bars = np.flatnonzero(~is_token)
    is_token[starts[:-1]] = False
    too_long = pc.utf8_length(tokens).to_numpy() > MAX_TOKEN
    faulty = too_long | ~((counts >= 0) & (counts <= MAX_COUNT))
    transactions = pc.starts_with(spellings, "||").to_numpy(zero_copy_only=False)
    if faulty.any() or transactions.any():
        reasons: dict[int, object] = {}
        for at in np.flatnonzero((faulty[ids] & is_token) | transactions[ids]).tolist():
            row = int(np.searchsorted(starts, at, "right")) - 1
            reason = (
                "transactions (||) are not supported" if transactions[ids[at]]
                else f"a token is over the limit of {MAX_TOKEN:,} characters" if too_long[ids[at]]
                else f"{spellings[ids[at]].as_py()} needs a count from 0 to {MAX_COUNT:,.0f}"
            )  # fmt: skip
            reasons.setdefault(id(records[row]), f"in document {titles[row]}, {reason}")
        if reasons:
            return _without(records, reasons, settings)
    if not counts.all():
        is_token &= (counts != 0).take(ids)

    # A modality runs from its bar to the next bar or the line's end.
    names = {DEFAULT_CLASS: 0}
    opened = [names.setdefault(bar[1:] or DEFAULT_CLASS, len(names)) for bar in flat.take(bars).to_pylist()]
    edges = np.concatenate([starts[:-1], bars])
    order = np.argsort(edges, kind="stable")
    runs = np.concatenate([np.zeros(len(records), np.int32), np.array(opened, np.int32)])[order]
    modality = np.repeat(runs, np.diff(edges[order], append=len(ids)))
    found, counts = {}, compact(np.where(faulty, 0, counts).astype(np.float32))
    for name, number in names.items():
        if len(places := np.flatnonzero(is_token & (modality == number))):
            mine = ids[places]
            used = np.zeros(len(tokens), bool)
            used[mine] = True
            renumbered = (np.cumsum(used, dtype=np.int32) - 1).take(mine)
            found[name] = Field.of(
                tokens.filter(used), np.searchsorted(places, starts), renumbered, counts=counts.take(mine)
            )
    given = [
        record.derived_id if bare else title for record, title, bare in zip(records, titles, untitled, strict=True)
    ]
    return Parsed(TokenBatch.of(pa.table({"id": pa.array(given, pa.string())}), found))


def _split_counts(spellings: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """The count follows the last colon, if it is a number and something precedes it."""
    halves = pc.split_pattern(spellings, ":", max_splits=1, reverse=True)
    bounds = halves.offsets.to_numpy()
    head, tail = halves.values.take(bounds[:-1]), halves.values.take(bounds[1:] - 1)
    tails = pc.dictionary_encode(tail)
    numeric = pc.match_substring_regex(tails.dictionary, _NUMBER).to_pylist()
    values = np.array(
        [float(text) if ok else 1 for text, ok in zip(tails.dictionary.to_pylist(), numeric, strict=True)]
    )
    which = tails.indices.to_numpy()
    counted = np.array(numeric)[which] & (np.diff(bounds) == 2) & (pc.binary_length(head).to_numpy() > 0)
    return composed(pc.if_else(counted, head, spellings)), np.where(counted, values[which], 1)


def _without(records: list[Record], reasons: dict[int, object], settings: Settings) -> Parsed:
    sound = [record for record in records if id(record) not in reasons]
    parsed = parse(sound, settings) if sound else Parsed()
    parsed.rejects += [Reject.of(record, reasons[id(record)]) for record in records if id(record) in reasons]
    return parsed
