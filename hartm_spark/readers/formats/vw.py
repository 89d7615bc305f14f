"""Vowpal Wabbit's lines: BigARTM's ``id token:count |modality token``, and VW's own ``label 'id|namespace token``."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.readers.records import MAX_COUNT, MAX_TOKEN, BadRecord, Parsed, Record, Reject, Source, lines
from hartm_spark.readers.rows import composed
from hartm_spark.settings import Settings
from hartm_spark.text.tokens import DEFAULT_CLASS, Field, TokenBatch, compact

_NUMBER = r"(?i)^[+-]?(\d+\.?\d*(e[+-]?\d+)?|\.\d+(e[+-]?\d+)?|nan|inf|infinity)$"

_VALUE = r"[+-]?(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d++)?"
_LABEL = rf"{_VALUE}(?:[:,]{_VALUE})*+"  # also several classes, or a class with its cost
# Before VW's first bar: labels and an importance, then a tag that starts with a quote or touches the bar.
_VW_HEAD = re.compile(rf"\s*+(?P<labels>(?:{_LABEL}\s++)*+)(?:'(?P<quoted>[^\s|]*+)\s*+|(?P<tag>[^\s|]*+))\|")
_SAMPLE_LINES = 1000


def records(stream: BinaryIO, source: Source, settings: Settings) -> Iterator[Record]:
    """A line in VW's own style gets its spelling in BigARTM's style as its value."""
    found = lines(stream, source, settings)
    sample = list(islice(found, _SAMPLE_LINES))
    labelled = _are_labelled([record.text for record in sample])
    for record in chain(sample, found):
        head = _VW_HEAD.match(record.text)
        if head and (labelled or _has_tag(head)):
            tag = head["quoted"] or head["tag"] or ""
            if labelled and not head["labels"] and not head["quoted"] and re.fullmatch(_LABEL, tag):
                tag = ""  # 1|text has a label, not a tag
            yield record._replace(value=f"{tag} |{record.text[head.end() :].replace('|', ' |')}")
        else:
            yield record


def _has_tag(head: re.Match[str]) -> bool:
    if head["labels"]:
        return bool(head["quoted"] or head["tag"])
    # In `gi|123 |text`, the first bar is part of an id.
    following = head.string[head.start() :].split(None, 2)[1:2]
    return bool(head["quoted"] or (head["tag"] and following and not following[0].startswith("|")))


def _are_labelled(texts: list[str]) -> bool:
    """Whether the numbers that start these lines are labels. Unlike ids, labels repeat, or have more beside them."""
    heads = [head for text in texts if (head := _VW_HEAD.match(text))]
    if len(heads) < len(texts):
        return False
    fields = [text.partition("|")[0].split() for text in texts]
    labels = [found[0] for found in fields if found and re.fullmatch(_LABEL, found[0])]
    if not labels:
        return False
    if any(head["labels"] and (head["quoted"] or head["tag"]) for head in heads):
        return True
    if max(map(len, fields)) > 3:  # more than a label, an importance and a base: tokens that are numbers
        return all(":" in label for label in labels)
    has_importance = any("." in found[1] and ":" not in found[1] for found in fields if len(found) > 1)
    return has_importance or bool({"-1", "+1"} & set(labels)) or 1.5 * len(set(labels)) <= len(labels)


def parse(records: list[Record], settings: Settings) -> Parsed:
    """Arrow splits the lines and numbers their distinct fields; only those are parsed."""
    if not records:
        return Parsed()
    if long := [record for record in records if isinstance(record.value, BadRecord)]:
        return _without(records, {id(record): record.value for record in long}, settings)
    texts = [(record.value or record.text).strip(" \t\v\f") for record in records]
    split = pc.ascii_split_whitespace(pa.array(texts, pa.large_string()))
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
        for at in np.flatnonzero((faulty[ids] & (is_token | is_bar[ids])) | transactions[ids]).tolist():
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
    opened = [names.setdefault(bar[1:] or DEFAULT_CLASS, len(names)) for bar in tokens.take(ids[bars]).to_pylist()]
    edges = np.concatenate([starts[:-1], bars])
    order = np.argsort(edges, kind="stable")
    runs = np.concatenate([np.zeros(len(records), np.int32), np.array(opened, np.int32)])[order]
    lengths = np.diff(edges[order], append=len(ids))
    modality = np.repeat(runs, lengths)
    scales = counts[ids[bars]]  # |name:2 doubles the counts that follow it
    entry_counts = compact(np.where(faulty, 0, counts).astype(np.float32)).take(ids)
    if (scales != 1).any():
        scaled = entry_counts * np.repeat(np.concatenate([np.ones(len(records)), scales])[order], lengths)
        entry_counts = compact(np.minimum(scaled, MAX_COUNT).astype(np.float32))
        is_token &= entry_counts != 0
    found = {}
    for name, number in names.items():
        if len(places := np.flatnonzero(is_token & (modality == number))):
            mine = ids[places]
            used = np.zeros(len(tokens), bool)
            used[mine] = True
            renumbered = (np.cumsum(used, dtype=np.int32) - 1).take(mine)
            found[name] = Field.of(
                tokens.filter(used), np.searchsorted(places, starts), renumbered, counts=entry_counts.take(places)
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
    parsed = parse(sound, settings)
    parsed.rejects += [Reject.of(record, reasons[id(record)]) for record in records if id(record) in reasons]
    return parsed
