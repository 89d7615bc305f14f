"""Vowpal Wabbit's lines: BigARTM's ``id token:count |modality token``, and VW's own ``label 'id|namespace token``."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.errors import Words
from hartm_spark.inputs.documents import composed
from hartm_spark.inputs.formats.vw_fields import Fields, split_fields
from hartm_spark.inputs.records import MAX_COUNT, MAX_TOKEN, BadRecord, Parsed, Reader, Record, Reject, Source, lines
from hartm_spark.numeric import compact
from hartm_spark.settings import Settings
from hartm_spark.text.tokens import DEFAULT_CLASS, Field, TokenBatch

_NUMBER = r"(?i)^[+-]?(\d+\.?\d*(e[+-]?\d+)?|\.\d+(e[+-]?\d+)?|nan|inf|infinity)$"

_VALUE = r"[+-]?(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d++)?"
_LABEL = rf"{_VALUE}(?:[:,]{_VALUE})*+"  # also several classes, or a class with its cost
# Before VW's first bar: labels and an importance, then a tag that starts with a quote or touches the bar.
_VW_HEAD = re.compile(rf"\s*+(?P<labels>(?:{_LABEL}\s++)*+)(?:'(?P<quoted>[^\s|]*+)\s*+|(?P<tag>[^\s|]*+))\|")
_FIRST_FIELD = re.compile(r"^\S*", re.ASCII)
_SAMPLE_LINES = 1000  # that show whether a leading number is a label or an id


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
    """The lines are split and their distinct fields numbered; only those are parsed."""
    if not records:
        return Parsed()
    if long := [record for record in records if isinstance(record.value, BadRecord)]:
        return _without(records, {id(record): record.value.reason for record in long}, settings)
    texts = [(record.value or record.text).strip(" \t\v\f") for record in records]
    fields = split_fields(pa.array(texts, pa.large_string()))
    tokens, counts = _tokens_and_counts(fields.spellings)
    titles = [_title(text, length) for text, length in zip(texts, fields.title_lengths.tolist(), strict=True)]
    if faults := _faults(fields, tokens, counts):
        reasons: dict[int, Words] = {
            id(records[line]): f"in document {titles[line] or _FIRST_FIELD.findall(texts[line])[0]}, {reason}"
            for line, reason in faults.items()
        }
        return _without(records, reasons, settings)
    given = [title or record.derived_id for record, title in zip(records, titles, strict=True)]
    columns = pa.table({"id": pa.array(given, pa.string())})
    return Parsed(TokenBatch.of(columns, _modalities(fields, tokens, counts), np.array([*map(bool, titles)])))


VW = Reader(records, parse, names=r".*\.vw(\.txt)?|vw\..*txt", by_line=True, has_rows=False)


def _title(line: str, length: int) -> str:
    """The first `length` bytes."""
    return line[:length].encode()[:length].decode()


def _faults(fields: Fields, tokens: pa.Array, counts: np.ndarray) -> dict[int, str]:
    """The first fault of each line that has one. `tokens` and `counts` are those of each spelling."""
    too_long = pc.utf8_length(tokens).to_numpy() > MAX_TOKEN
    transactions = pc.starts_with(fields.spellings, "||").to_numpy(zero_copy_only=False)
    faulty = too_long | transactions | ~((counts >= 0) & (counts <= MAX_COUNT))
    if not faulty.any():
        return {}
    runs = np.flatnonzero((fields.run_bars >= 0) & faulty[fields.run_bars])
    entries = np.flatnonzero(faulty[fields.ids])
    lines = np.concatenate([fields.run_lines[runs], fields.offsets.searchsorted(entries, "right") - 1])
    spellings = np.concatenate([fields.run_bars[runs], fields.ids[entries]])
    order = np.argsort(np.concatenate([fields.run_starts[runs], entries]), kind="stable")
    faults: dict[int, str] = {}
    for line, at in zip(lines[order].tolist(), spellings[order].tolist(), strict=True):
        reason = (
            "transactions (||) are not supported" if transactions[at]
            else f"a token is over the limit of {MAX_TOKEN:,} characters" if too_long[at]
            else f"{fields.spellings[at].as_py()} needs a count from 0 to {MAX_COUNT:,.0f}"
        )  # fmt: skip
        faults.setdefault(line, reason)
    return faults


def _modalities(fields: Fields, tokens: pa.Array, counts: np.ndarray) -> dict[str, Field]:
    """A modality runs from its bar to the next bar or the line's end."""
    lengths = np.diff(fields.run_starts, append=len(fields.ids))
    barred = fields.run_bars >= 0
    bars = fields.run_bars[barred]
    names = {DEFAULT_CLASS: 0}
    opened = np.zeros(len(lengths), np.int32)
    opened[barred] = [names.setdefault(bar[1:] or DEFAULT_CLASS, len(names)) for bar in tokens.take(bars).to_pylist()]

    entry_counts = fields.repeats
    if (counts != 1).any():
        scales = np.ones(len(lengths))
        scales[barred] = counts[bars]  # |name:2 doubles the counts that follow it
        scaled = counts.astype(np.float32).take(fields.ids) * entry_counts * scales.repeat(lengths)
        entry_counts = compact(np.minimum(scaled, MAX_COUNT).astype(np.float32))

    found = {}
    for name, number in names.items():
        runs = (opened == number) & (lengths > 0)
        if not runs.any():
            continue
        mine = runs.repeat(lengths) & (entry_counts != 0)
        places: slice | np.ndarray = slice(None) if mine.all() else np.flatnonzero(mine)
        if len(ids := fields.ids[places]):
            offsets = fields.offsets if isinstance(places, slice) else places.searchsorted(fields.offsets)
            found[name] = _field(tokens, offsets, ids, entry_counts[places].copy())
    return found


def _field(tokens: pa.Array, offsets: np.ndarray, ids: np.ndarray, counts: np.ndarray) -> Field:
    """With only the tokens that it uses."""
    used = np.zeros(len(tokens), bool)
    used[ids] = True
    field = Field.of(tokens.filter(used), offsets, np.cumsum(used) - 1, counts=counts)  # an entry for each spelling
    return replace(field, ids=field.ids.take(ids))


def _tokens_and_counts(spellings: pa.Array) -> tuple[pa.Array, np.ndarray]:
    counts = np.ones(len(spellings))
    has_colon = pc.match_substring(spellings, ":")
    if has_colon.true_count:
        tokens, counts[has_colon.to_numpy(zero_copy_only=False)] = _split_counts(spellings.filter(has_colon))
        spellings = pc.replace_with_mask(spellings, has_colon, tokens)
    return composed(spellings), counts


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
    return pc.if_else(counted, head, spellings), np.where(counted, values[which], 1)


def _without(records: list[Record], reasons: dict[int, Words], settings: Settings) -> Parsed:
    sound = [record for record in records if id(record) not in reasons]
    parsed = parse(sound, settings)
    parsed.rejects += [Reject.of(record, reasons[id(record)]) for record in records if id(record) in reasons]
    return parsed
